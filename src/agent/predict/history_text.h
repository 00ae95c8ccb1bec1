/*
 * The history as its file has it. Version 1 is lines of words:
 *
 *	gleaner-prediction 1
 *	saved UNIX-SECONDS
 *	most-offer BYTES
 *	curve NEWEST-QUARTER MIB...
 *	model NAME WATCHED-SECONDS
 *	cpu FIRST-BUCKET WEIGHT...
 *	memory FIRST-BUCKET WEIGHT...
 *	fnv1a CHECKSUM
 *
 * The three lines from `model` come once for each model. The checksum is of every byte before its line.
 */
#pragma once

#include "agent/predict/history.h"
#include "base/buf.h"

#define HISTORY_MAX_BYTES (16 << 20)

/* False if `out` overflowed. */
bool history_format(struct buf *out, const struct history *history, int64_t unix_s);
/* Appends the last line to a text that lacks it. */
bool history_seal(struct buf *text);

/* The caller frees *out, which is set only if all of the text is good. */
int history_parse(struct str text, int64_t unix_s, struct history **out, struct err *err);
