/* Kubernetes quantities ("500m", "1.5Gi", "1e3"), held exactly. */
#pragma once

#include "base/err.h"
#include "base/jv.h"

enum quantity_style {
	QUANTITY_DECIMAL,  /* 1500m, 3k */
	QUANTITY_BINARY,   /* 1536Mi */
	QUANTITY_EXPONENT, /* 3e3 */
};

/* As in Kubernetes, a fraction of a nano rounds away from zero. The magnitude is capped at 2^63-1. */
struct quantity {
	__int128 nano;
	enum quantity_style style;
};

enum {
	QUANTITY_TEXT_SIZE = 48
};

int quantity_parse(struct str text, struct quantity *out, struct err *err);
/* A string, or a number that someone left unquoted. */
int quantity_from_jv(struct jv value, struct quantity *out, struct err *err);

/* Requests round up and offers down. Thousandths stick at the ends of the range. */
int64_t quantity_ceil(struct quantity q);
int64_t quantity_floor(struct quantity q);
int64_t quantity_milli_ceil(struct quantity q);
int64_t quantity_milli_floor(struct quantity q);

struct quantity quantity_of(int64_t units, enum quantity_style style);
struct quantity quantity_of_milli(int64_t milli);

/* The canonical spelling, as the API server would give it back. Returns `text`. */
const char *quantity_format(struct quantity q, char text[QUANTITY_TEXT_SIZE]);
/* For people: "512 B", "1.5 GiB". Returns `text`. */
const char *bytes_format(int64_t bytes, char text[QUANTITY_TEXT_SIZE]);
