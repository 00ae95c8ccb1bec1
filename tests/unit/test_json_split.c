#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/json_split.h"
#include "fit_support.h"

/* The pieces as lines that start with their type, then any error and its line. */
static char *split_text(struct str text, enum json_split_mode mode, size_t max_bytes, size_t chunk)
{
	AUTO_JSON_SPLIT struct json_split *split = json_split_new(mode, max_bytes);
	struct buf out = BUF(1 << 24);
	struct json_piece piece;
	struct err err;
	int rc = 0;

	buf_puts(&out, "");
	for (size_t at = 0; at < text.len && rc == 0; at += chunk) {
		char padding[JSON_SPLIT_PADDING];

		json_split_feed(split, text.at + at, MIN(chunk, text.len - at));
		while ((rc = json_split_next(split, &piece, &err)) > 0) {
			memcpy(padding, piece.text + piece.len, sizeof(padding));
			buf_printf(&out, "%c%.*s\n", "OHIL"[piece.type], (int)piece.len, piece.text);
		}
	}
	if (rc < 0 || json_split_finish(split, &err) < 0)
		buf_printf(&out, "!%" PRIu64 ": %s", json_split_line(split), err.text);
	return out.at ?: xstrdup("");
}

static void expect(const char *text, enum json_split_mode mode, const char *expected)
{
	for (size_t chunk = 1; chunk <= strlen(text); chunk++) {
		AUTO_FREE char *pieces = split_text(str_of(text), mode, 100, chunk);

		assert_string_equal(pieces, expected);
	}
}

static void lists_come_an_item_at_a_time(void **state)
{
	expect("{\"kind\":\"L\", \"items\" : [ {\"a\":[1]} ,{\"items\":[{}]}],\"z\":{\"items\":[2]}}\n",
	       JSON_SPLIT_LISTS,
	       "H{\"kind\":\"L\", \"items\" : []}\nI{\"a\":[1]}\nI{\"items\":[{}]}\n"
	       "L{\"kind\":\"L\", \"items\" : [],\"z\":{\"items\":[2]}}\n");
	expect("[{}][]", JSON_SPLIT_LISTS,
	       "H{\"items\":[]}\nI{}\nL{\"items\":[]}\nH{\"items\":[]}\nL{\"items\":[]}\n");
	expect("{\"items\":null}{\"x\\\"items\":[{}]}{\"a\":\"items\",\"b\":[]}", JSON_SPLIT_LISTS,
	       "O{\"items\":null}\nO{\"x\\\"items\":[{}]}\nO{\"a\":\"items\",\"b\":[]}\n");
}

static void watch_events_come_whole(void **state)
{
	expect("{\"items\":[{}]}\r\n{\"s\":\"}\\\\\"}", JSON_SPLIT_OBJECTS,
	       "O{\"items\":[{}]}\nO{\"s\":\"}\\\\\"}\n");
}

static void faults_name_their_line(void **state)
{
	expect("{}\n\nnull", JSON_SPLIT_OBJECTS, "O{}\n!3: invalid JSON: expected an object");
	expect("[\n{}\n{}]", JSON_SPLIT_LISTS,
	       "H{\"items\":[]}\nI{}\n!3: invalid JSON: expected ',' or ']' after an item");
	expect("[{},]", JSON_SPLIT_LISTS, "H{\"items\":[]}\nI{}\n!1: invalid JSON: expected an object");
	expect("{\"items\":[],\"items\":[]}", JSON_SPLIT_LISTS,
	       "H{\"items\":[]}\n!1: invalid JSON: a list has \"items\" twice");
}

static void every_cut_is_an_error(void **state)
{
	const char *text = "{\"items\":[{\"a\":\"]}\"}, {\"b\":{}}],\"kind\":\"List\"}";

	for (size_t len = 1; len < strlen(text); len++) {
		AUTO_FREE char *pieces = split_text((struct str){ text, len }, JSON_SPLIT_LISTS, 100, 7);

		assert_non_null(strstr(pieces, "truncated"));
	}
}

static void the_limit_is_for_an_item_and_not_the_list(void **state)
{
	AUTO_FREE char *within = split_text(STR("[{\"a\":1234},{\"a\":1234}]"), JSON_SPLIT_LISTS, 10, 3);
	AUTO_FREE char *endless = split_text(STR("[{\"a\":\"123456789"), JSON_SPLIT_LISTS, 10, 3);

	assert_null(strchr(within, '!'));
	assert_non_null(strstr(endless, "larger than the limit of 10 bytes"));
}

/* Runs of backslashes, quotes and brackets fall on every edge of a block and of a chunk. */
static void strings_hide_their_brackets(void **state)
{
	static const char *const parts[] = { "\\\\", "\\\\", "\\\"", "{", "}", "[", "]", "x", "\xc3\xa9" };
	unsigned seed = 1;

	for (int round = 0; round < 300; round++) {
		AUTO_BUF struct buf text = BUF(1 << 20), expected = BUF(1 << 20);

		for (int object = 0; object < 8; object++) {
			size_t start = text.len;

			buf_puts(&text, "{\"k\":[\"");
			for (int left = draw(&seed, 150); left > 0; left--)
				buf_puts(&text, parts[draw(&seed, round % 2 ? 3 : ARRAY_LEN(parts))]);
			buf_puts(&text, "\"]}");
			buf_printf(&expected, "O%s\n", text.at + start);
		}
		AUTO_FREE char *pieces =
			split_text(buf_str(&text), draw(&seed, 2), 1000, 1 + draw(&seed, 400));
		assert_string_equal(pieces, expected.at);
	}
}

static void lines_are_counted_past_what_was_dropped(void **state)
{
	AUTO_BUF struct buf text = BUF(1 << 20);

	for (int i = 0; i < 20000; i++)
		buf_putc(&text, '\n');
	buf_putc(&text, 'x');
	AUTO_FREE char *pieces = split_text(buf_str(&text), JSON_SPLIT_LISTS, 10, 9001);
	assert_string_equal(pieces, "!20001: invalid JSON: expected an object");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(lists_come_an_item_at_a_time),
		cmocka_unit_test(watch_events_come_whole),
		cmocka_unit_test(faults_name_their_line),
		cmocka_unit_test(every_cut_is_an_error),
		cmocka_unit_test(the_limit_is_for_an_item_and_not_the_list),
		cmocka_unit_test(strings_hide_their_brackets),
		cmocka_unit_test(lines_are_counted_past_what_was_dropped),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
