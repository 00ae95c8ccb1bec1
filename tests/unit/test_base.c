#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <stdio.h>

#include "base/buf.h"
#include "base/jv.h"
#include "base/map.h"
#include "base/mem.h"
#include "base/timestamp.h"

static void errors_gather_context(void **state)
{
	struct err err;

	errno = EACCES;
	assert_int_equal(err_sys(&err, "open %s", "cpu.idle"), -EACCES);
	assert_int_equal(err_wrap(&err, "hold pod %s", "etl-7"), -EACCES);
	assert_string_equal(err.text, "hold pod etl-7: open cpu.idle: Permission denied");
	err_set(&err, EINVAL, "(%.8s)", err.text);
	assert_string_equal(err.text, "(hold pod)");
}

static void integers_are_whole_and_in_range(void **state)
{
	static const char *const bad[] = { "", "-", "1 ", "0x1", "1.0", "9223372036854775808", "--1" };
	int64_t value = 7;

	for (size_t i = 0; i < ARRAY_LEN(bad); i++)
		assert_false(str_to_int(str_of(bad[i]), &value));
	assert_int_equal(value, 7);
	assert_true(str_to_int(STR("-9223372036854775808"), &value) && value == INT64_MIN);
	assert_true(str_to_int(STR("+9223372036854775807"), &value) && value == INT64_MAX);
}

static void a_suggestion_is_close_or_absent(void **state)
{
	static const char *const names[] = { "status", "reset", "fit", "fleet" };

	assert_string_equal(str_closest(STR("stauts"), names, ARRAY_LEN(names)), "status");
	assert_string_equal(str_closest(STR("RESET"), names, ARRAY_LEN(names)), "reset");
	assert_null(str_closest(STR("deploy"), names, ARRAY_LEN(names)));
	assert_null(str_closest(STR(""), names, ARRAY_LEN(names)));
}

static void text_cannot_steer_a_terminal(void **state)
{
	char text[] = "a\x1b[2J\n\xc2\x9b"
		      "caf\xc3\xa9";

	str_defuse(text);
	assert_string_equal(text, "a?[2J???caf\xc3\xa9");
}

static void a_buffer_stops_at_its_limit(void **state)
{
	AUTO_BUF struct buf buf = BUF(100);

	assert_true(buf_printf(&buf, "%097d", 1));
	assert_false(buf_printf(&buf, "%s", "four"));
	assert_false(buf_putc(&buf, 'x'));
	assert_true(buf.overflowed && strlen(buf.at) == 97);
	buf_clear(&buf);
	assert_true(buf_printf(&buf, "%0100d", 1));
}

static void a_map_agrees_with_an_array(void **state)
{
	unsigned short seed[3] = { 1, 2, 3 };
	static char keys[500][8];
	bool present[ARRAY_LEN(keys)] = { false };
	struct map map = { 0 };
	size_t count = 0;
	char *value;

	for (size_t i = 0; i < ARRAY_LEN(keys); i++)
		snprintf(keys[i], sizeof(keys[i]), "%zu", i);
	for (int step = 0; step < 50000; step++) {
		size_t i = (size_t)nrand48(seed) % ARRAY_LEN(keys);
		bool put = nrand48(seed) % 2;

		assert_ptr_equal(map_get(&map, str_of(keys[i])), present[i] ? keys[i] : NULL);
		value = put ? map_put(&map, str_of(keys[i]), keys[i]) : map_remove(&map, str_of(keys[i]));
		assert_ptr_equal(value, present[i] ? keys[i] : NULL);
		count = count + put - present[i];
		present[i] = put;
	}
	assert_int_equal(map.len, count);
	MAP_EACH (value, &map)
		count--;
	assert_int_equal(count, 0);
	map_free(&map);
}

static void timestamps_and_durations(void **state)
{
	char text[TIMESTAMP_SIZE];
	int64_t value = 0;

	assert_true(timestamp_parse(STR("2001-09-09T01:46:40Z"), &value) && value == 1000000000);
	assert_true(timestamp_parse(STR("2001-09-09T03:46:40.123456+02:00"), &value) && value == 1000000000);
	assert_string_equal(timestamp_format(value, text), "2001-09-09T01:46:40Z");
	for (int64_t moment = 900000000; moment < 4200000000; moment += 86399)
		assert_true(timestamp_parse(str_of(timestamp_format(moment, text)), &value) &&
		            value == moment);
	assert_false(timestamp_parse(STR("2001-13-09T01:46:40Z"), &value));
	assert_false(timestamp_parse(STR("2001-09-09T01:46:40"), &value));
	assert_false(timestamp_parse(STR("2001-09-09T01:46:40Zx"), &value));
	assert_true(duration_parse(STR("1h2m0.5s"), &value) && value == 3720500 * NS_PER_MS);
	assert_true(duration_parse(STR("250ms"), &value) && value == 250 * NS_PER_MS);
	assert_false(duration_parse(STR("10"), &value) || duration_parse(STR("-1s"), &value) ||
	             duration_parse(STR(""), &value) || duration_parse(STR("9999999h"), &value));
}

static void lookups_in_json_chain_through_what_is_missing(void **state)
{
	AUTO_JV_PARSER struct jv_parser *parser = jv_parser_new();
	struct jv root;
	struct jv item;
	int64_t sum = 0;

	assert_int_equal(
		jv_parse(parser, STR("{\"a\": {\"b\": [1, \"x\", 2.5, 4]}, \"n\": null}"), &root, NULL), 0);
	JV_EACH (item, jv_path(root, "a.b"))
		sum += jv_int(item, 100);
	assert_int_equal(sum, 205);
	assert_int_equal(jv_type(jv_path(root, "a.b.c.d")), JV_MISSING);
	assert_string_equal(jv_cstr(jv_get(root, "a")), "");
	assert_false(jv_present(jv_get(root, "n")));
	json_auto_t *copy = jv_to_json(root);
	AUTO_FREE char *text = json_dumps(copy, JSON_COMPACT);
	assert_string_equal(text, "{\"a\":{\"b\":[1,\"x\",2.5,4]},\"n\":null}");
}

static void json_nested_too_deep_is_refused(void **state)
{
	AUTO_JV_PARSER struct jv_parser *parser = jv_parser_new();
	char text[2 * (JV_DEPTH_MAX + 2)];
	struct err err;
	struct jv root;

	memset(text, '[', sizeof(text) / 2);
	memset(text + sizeof(text) / 2, ']', sizeof(text) / 2);
	assert_int_equal(jv_parse(parser, (struct str){ text, sizeof(text) }, &root, &err), -EINVAL);
	assert_non_null(strstr(err.text, "nested deeper"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(errors_gather_context),
		cmocka_unit_test(integers_are_whole_and_in_range),
		cmocka_unit_test(a_suggestion_is_close_or_absent),
		cmocka_unit_test(text_cannot_steer_a_terminal),
		cmocka_unit_test(a_buffer_stops_at_its_limit),
		cmocka_unit_test(a_map_agrees_with_an_array),
		cmocka_unit_test(timestamps_and_durations),
		cmocka_unit_test(lookups_in_json_chain_through_what_is_missing),
		cmocka_unit_test(json_nested_too_deep_is_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
