/* JSON written with single quotes, for tests. Include after cmocka.h. */
#pragma once

#include <jansson.h>
#include <string.h>

#include "base/mem.h"

/* The caller frees it. */
static inline char *requoted(const char *text)
{
	char *copy = xstrdup(text);

	for (char *quote = copy; (quote = strchr(quote, '\''));)
		*quote = '"';
	return copy;
}

static inline json_t *json_of(const char *text)
{
	AUTO_FREE char *copy = requoted(text);
	json_t *value = json_loads(copy, JSON_DECODE_ANY, NULL);

	assert_non_null(value);
	return value;
}

static inline void assert_json_is(const json_t *value, const char *expected_text)
{
	size_t flags = JSON_SORT_KEYS | JSON_COMPACT | JSON_ENCODE_ANY;
	json_t *expected = json_of(expected_text);
	AUTO_FREE char *is = json_dumps(value, flags), *should_be = json_dumps(expected, flags);

	json_decref(expected);
	assert_string_equal(is ?: "nothing", should_be);
}
