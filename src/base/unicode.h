/* Text that comes from outside: its encoding, and the characters that must not reach a terminal. */
#pragma once

#include <stdio.h>

#include "base/buf.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

/* Whether the text starts with one of UTF-16's byte order marks, as PowerShell's ">" writes. */
bool is_utf16(struct str start);
/* Reads UTF-16 as UTF-8: first `start`, which must outlive the stream, and then `rest`, which may be NULL.
 * Reading fails with EILSEQ where it is not UTF-16. */
FILE *utf16_open(struct str start, FILE *rest);

/* The length of the well-formed UTF-8 character that terminated text starts with; 0 if there is none. */
size_t utf8_next(const char *text, uint32_t *ret_code);
/* A control character, or one that breaks a line or changes the direction of the text around it. */
bool unicode_steers(uint32_t code);
/* A character that looks like a space, or like nothing, and is not the space. NULL if it is none. */
const char *unicode_odd_space(uint32_t code);

/* Appends JSON or YAML text, with a \u escape for each character that steers, but for the line break. */
bool buf_add_escaped(struct buf *out, struct str terminated);
