/*
 * Protobuf messages, read where they lie. protobuf-c would copy every field, also those that the schema
 * leaves out, and a container runtime sends megabytes of which we want a few bytes.
 *
 * Reading a missing or malformed message gives missing fields, so lookups chain unchecked.
 */
#pragma once

#include "base/buf.h"

enum pb_type {
	PB_VARINT = 0,
	PB_FIXED64 = 1,
	PB_BYTES = 2,
	PB_FIXED32 = 5,
};

struct pb_field {
	uint64_t tag;   /* its number times 8, plus its type */
	uint64_t value; /* or the length of `bytes` */
	struct str bytes;
};

/* These take from the start of `rest`. False if nothing whole is there. */
bool pb_take_varint(struct str *rest, uint64_t *value);
bool pb_take_field(struct str *rest, struct pb_field *field);

/* A string, bytes or a nested message. Of several, the last. */
struct str pb_bytes(struct str message, int number);
/* An integer, enum or bool; 0 if it is missing. */
uint64_t pb_uint(struct str message, int number);
/* Takes the next element of a repeated string or message off `rest`. */
bool pb_next(struct str *rest, int number, struct str *element);
/* Looks a key up in a map from strings to strings. */
struct str pb_map_get(struct str message, int number, const char *key);
/* Whether it is a sequence of whole fields. It does not look inside them. */
bool pb_is_message(struct str message);

void pb_put_bytes(struct buf *out, int number, struct str bytes);
void pb_put_uint(struct buf *out, int number, uint64_t value);
/* Copies every field of `message` but those with this number. */
void pb_put_others(struct buf *out, struct str message, int number);
/* Makes a nested message of all that has been put since out->len was `start`. */
void pb_nest(struct buf *out, size_t start, int number);
