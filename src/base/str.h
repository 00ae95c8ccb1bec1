/* Borrowed text as pointer plus length, and small bounded steps for parsing it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

struct str {
	const char *at;
	size_t len;
};

#define STR(literal) ((struct str){ "" literal, sizeof(literal) - 1 })
/* printf("%.*s", STR_ARG(s)) */
#define STR_ARG(s) (int)(s).len, (s).at ? (s).at : ""

/* NULL gives the empty string. */
static inline struct str str_of(const char *text)
{
	return text ? (struct str){ text, strlen(text) } : STR("");
}

static inline bool str_equal(struct str a, struct str b)
{
	return a.len == b.len && (a.len == 0 || memcmp(a.at, b.at, a.len) == 0);
}

static inline bool str_is(struct str s, const char *text)
{
	return str_equal(s, str_of(text));
}

int str_compare(struct str a, struct str b);
uint64_t str_hash(struct str s);
/* A terminated copy on the heap. */
char *str_dup(struct str s) __attribute__((malloc, returns_nonnull));
/* A terminated copy in `to`; false if it had to be cut. */
bool str_copy(char *to, size_t size, struct str s);

struct str str_trim(struct str s);
bool str_starts(struct str s, const char *prefix);
bool str_ends(struct str s, const char *suffix);
/* Drop the prefix or suffix if it is there, and say whether it was. */
bool str_skip(struct str *s, const char *prefix);
bool str_chop(struct str *s, const char *suffix);
/* Takes the text up to the next separator, or the end, off `rest`. False when nothing is left. */
bool str_next(struct str *rest, char separator, struct str *field);
/* Likewise for words between runs of white space. */
bool str_word(struct str *rest, struct str *word);

/* The whole of `s` as a decimal integer with an optional sign. False on anything else, or overflow. */
bool str_to_int(struct str s, int64_t *out);
/* The whole of `s` as a finite decimal number. */
bool str_to_double(struct str s, double *out);

/* The name that `typed` is most likely a misspelling of, or NULL. */
const char *str_closest(struct str typed, const char *const *names, size_t count);

/* Replaces control and direction characters with '?' in place, so that outside text cannot steer a terminal
 * or forge a line. */
void str_defuse(char *text);
