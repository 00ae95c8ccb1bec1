/* Reads a file of JSON objects and lists an item at a time, in bounded memory. Parsing is half of the work,
 * so in a large file two threads take turns: one reads and parses a batch while the other hands its batch
 * over. */
#pragma once

#include <stdio.h>

#include "base/arena.h"
#include "base/json_split.h"
#include "base/jv.h"

struct json_stream {
	FILE *in;
	struct str start; /* bytes that were already taken from `in` */
	const char *name;
	size_t max_item_bytes;
	/* Does what it can for a piece before its turn, while the other thread may be in `take`. What it
	 * returns lives in the arena, and `take` gets that or NULL. */
	void *(*prepare)(struct arena *arena, struct jv value);
	/* Gets the pieces in their order and one at a time, but not always on the caller's thread. */
	int (*take)(void *context, enum json_piece_type type, struct jv value, void *prepared,
	            struct err *err);
	void *context;
};

/* Errors, those of `take` too, read "NAME:LINE: cause". Input that is cut short is one. */
int json_stream_read(const struct json_stream *stream, struct err *err);
