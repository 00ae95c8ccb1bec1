/*
 * Cuts a stream of JSON into pieces that can be parsed one at a time, so that memory follows the
 * largest item and not the stream. It finds boundaries only: the parser validates each piece.
 *
 *	json_split_feed(split, chunk, len);
 *	while ((rc = json_split_next(split, &piece, err)) > 0)
 *		use(&piece);
 *	...and, when the stream has ended, json_split_finish(split, err).
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/err.h"

/* This many bytes after every piece are readable, which lets simdjson parse it in place. */
#define JSON_SPLIT_PADDING 64

enum json_split_mode {
	JSON_SPLIT_OBJECTS, /* each top-level object whole, as in a watch */
	JSON_SPLIT_LISTS,   /* the same, but a top-level array or "items" array comes item by item */
};

enum json_piece_type {
	JSON_PIECE_OBJECT, /* a top-level object that is no list */
	JSON_PIECE_HEAD,   /* a list begins: its fields before "items", as a valid object */
	JSON_PIECE_ITEM,
	JSON_PIECE_LIST, /* a list has ended: all its own fields, with "items" empty */
};

struct json_piece {
	enum json_piece_type type;
	const char *text; /* not terminated; valid until the splitter is next fed or asked */
	size_t len;
};

struct json_split;

/* An item, an object or a list's own fields longer than max_bytes fail with -E2BIG. */
struct json_split *json_split_new(enum json_split_mode mode, size_t max_bytes);
void json_split_free(struct json_split *split);

void json_split_feed(struct json_split *split, const void *data, size_t len);
/* Feeding without a copy: write up to len bytes to the space, then commit those written. */
char *json_split_space(struct json_split *split, size_t len);
void json_split_commit(struct json_split *split, size_t len);

/* 1 with a piece, 0 when more input is needed, negative on input that is not JSON objects. */
int json_split_next(struct json_split *split, struct json_piece *ret, struct err *err);
/* Call once json_split_next has returned 0 for the last time. Fails if the stream was cut short. */
int json_split_finish(const struct json_split *split, struct err *err);

/* The line, from 1, on which the latest piece began or the splitter failed. */
uint64_t json_split_line(struct json_split *split);

static inline void json_split_drop(struct json_split **split)
{
	json_split_free(*split);
}
#define AUTO_JSON_SPLIT __attribute__((cleanup(json_split_drop)))
