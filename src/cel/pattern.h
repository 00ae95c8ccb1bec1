/* Regular expressions in RE2's syntax, on short ASCII text. */
#pragma once

#include "base/str.h"

enum {
	PATTERN_TEXT_MAX = 127 /* bytes; an attribute has at most 64 */
};

/*
 * 1 if the pattern matches anywhere in the text, else 0. It is -1 for a pattern that is invalid or not
 * supported, for longer text, and once `budget`, from which each step is taken, is negative.
 */
int pattern_search(struct str pattern, struct str text, int64_t *budget);
