/* What a real API server never sends. tests/e2e/test_protobuf.py has what it does. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/mem.h"
#include "kube/wire_split.h"

static void assert_json(enum shape shape, struct str message, const char *json)
{
	AUTO_BUF struct buf out = BUF(1024);
	struct err err;
	int rc = wire_to_json(message, shape, &out, &err);

	assert_string_equal(rc < 0 ? err.text : out.at, json);
}

static void a_future_field_is_owned_up_to_where_it_could_matter(void **state)
{
	/* Field 99 as text, twice; field 100 as a number that is zero. */
	const struct str future = STR("\x9a\x06\x01x\x9a\x06\x01y\xa0\x06\x00");

	assert_json(SHAPE_POD_SPEC, future, "{\"field 99\":true}");
	assert_json(SHAPE_METADATA, future, "{}");
}

static void any_bytes_become_valid_text(void **state)
{
	assert_json(SHAPE_METADATA, STR("\x0a\x08\"\xff\0é\n\xe2\x82"),
	            "{\"name\":\"\\\"\\ufffd\\u0000é\\n\\ufffd\\ufffd\"}");
}

static void a_wrong_message_is_refused(void **state)
{
	assert_json(SHAPE_METADATA, STR("\x0a\x05xy"), "invalid protobuf");         /* cut short */
	assert_json(SHAPE_METADATA, STR("\x08\x01"), "invalid protobuf");           /* a number for a name */
	assert_json(SHAPE_METADATA, STR("\x1a\x01x\x0a\x01y"), "invalid protobuf"); /* out of order */
}

static void a_length_past_the_limit_is_refused_before_its_bytes_come(void **state)
{
	const struct str starts[] = { STR("k8s\0\x12\xff\xff\x7f\x12\xff\x7f"), STR("\0\0\x10\0") };

	for (size_t watching = 0; watching < ARRAY_LEN(starts); watching++) {
		struct wire_split *split = wire_split_new(SHAPE_POD, watching, 1024);
		struct json_piece piece;
		struct err err;

		wire_split_feed(split, starts[watching]);
		assert_int_equal(wire_split_next(split, &piece, &err), -E2BIG);
		wire_split_free(split);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_future_field_is_owned_up_to_where_it_could_matter),
		cmocka_unit_test(any_bytes_become_valid_text),
		cmocka_unit_test(a_wrong_message_is_refused),
		cmocka_unit_test(a_length_past_the_limit_is_refused_before_its_bytes_come),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
