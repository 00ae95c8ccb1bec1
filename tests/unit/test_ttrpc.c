#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/mem.h"
#include "base/protobuf.h"
#include "net/ttrpc.h"

/* The header of a piece, and of a message, of under 256 bytes. */
#define PIECE(channel, len) "\0\0\0" channel "\0\0\0" len
#define MESSAGE(len, stream, type) "\0\0\0" len "\0\0\0" stream type "\0"

static void test_fields_are_found_among_unknown_ones(void **state)
{
	struct str message = STR("\x08\xac\x02"         /* 1: 300 */
	                         "\x15wxyz\x19stuvwxyz" /* 2 and 3, of fixed sizes */
	                         "\x22\x01x\x22\x02yz"  /* 4, twice */
	                         "\x2a\x06\x0a\x01k\x12\x01v");

	assert_true(pb_is_message(message));
	assert_int_equal(pb_uint(message, 1), 300);
	assert_true(str_is(pb_bytes(message, 4), "yz"));
	assert_true(str_is(pb_map_get(message, 5, "k"), "v"));
	assert_int_equal(pb_map_get(message, 5, "v").len + pb_bytes(message, 1).len + pb_uint(message, 4), 0);
}

static void test_a_malformed_message_has_no_fields(void **state)
{
	const struct str cases[] = { STR("\x0a\x05xy"),
		                     STR("\x08\x80"),
		                     STR("\x0b"),
		                     STR("\x0dxyz"),
		                     STR("\x0a\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01x"),
		                     STR("\x08\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01") };

	for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
		assert_false(pb_is_message(cases[i]));
		assert_int_equal(pb_bytes(cases[i], 1).len + pb_uint(cases[i], 1), 0);
	}
}

static void test_a_reply_may_come_in_the_middle_of_a_call(void **state)
{
	struct str rest =
		STR(PIECE("\1", "\x0d") MESSAGE("\x09", "\7", "\1") "\x0a\x01s" /* a call begins */
	            PIECE("\2", "\x12") MESSAGE("\x08", "\1", "\2") "\x0a\x06\x08\x02\x12\x02no" PIECE(
			    "\1", "\x06") "\x12\x01m\x1a\x01p");
	struct ttrpc_reader reader = { 0 };
	struct ttrpc_message message;
	struct err err;

	assert_int_equal(ttrpc_read(&reader, &rest, &message, &err), 1);
	assert_true(message.channel == TTRPC_OUR_CALLS && message.status == 2 &&
	            str_is(message.status_text, "no"));
	for (; rest.len > 1; rest.at++, rest.len--)
		assert_int_equal(ttrpc_read(&reader, &(struct str){ rest.at, 1 }, &message, &err), 0);
	assert_int_equal(ttrpc_read(&reader, &rest, &message, &err), 1);
	assert_true(message.channel == TTRPC_THEIR_CALLS && message.stream == 7);
	assert_true(str_is(message.service, "s") && str_is(message.method, "m") &&
	            str_is(message.payload, "p"));
	ttrpc_reader_clear(&reader);
}

static void test_bad_input_is_refused(void **state)
{
	const struct {
		struct str input;
		const char *error;
	} cases[] = {
		{ STR("HTTP/1.1 400"), "which NRI does not have" },
		{ STR(PIECE("\1", "\x0a") "\0\x40\0\1\0\0\0\1\1\0"), "a message of 4194305 bytes" },
		{ STR(PIECE("\1", "\x0a") "\xff\xff\xff\xff\0\0\0\1\1\0"), "a message of 4294967295 bytes" },
		{ STR(PIECE("\1", "\x0a") MESSAGE("\0", "\1", "\3")), "type 3" },
		{ STR(PIECE("\1", "\x0c") MESSAGE("\2", "\1", "\1") "\x0a\x7f"), "not protobuf" },
	};

	for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
		struct ttrpc_reader reader = { 0 };
		struct str input = cases[i].input;
		struct err err;

		assert_true(ttrpc_read(&reader, &input, &(struct ttrpc_message){ 0 }, &err) < 0);
		assert_non_null(strstr(err.text, cases[i].error));
		ttrpc_reader_clear(&reader);
	}
}

static void test_a_long_reply_is_cut_to_the_runtimes_buffer(void **state)
{
	static const char payload[5000];
	AUTO_BUF struct buf out = BUF(8000);

	ttrpc_write(&out,
	            &(struct ttrpc_message){ TTRPC_THEIR_CALLS, 9, .payload = { payload, sizeof(payload) } });
	assert_memory_equal(out.at,
	                    "\0\0\0\1\0\0\x10\0"
	                    "\0\0\x13\x8f\0\0\0\x09\2\0",
	                    18);
	assert_memory_equal(out.at + 8 + 4096, "\0\0\0\1\0\0\x03\x99", 8);
	assert_int_equal(out.len, 8 + 4096 + 8 + 0x399);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_fields_are_found_among_unknown_ones),
		cmocka_unit_test(test_a_malformed_message_has_no_fields),
		cmocka_unit_test(test_a_reply_may_come_in_the_middle_of_a_call),
		cmocka_unit_test(test_bad_input_is_refused),
		cmocka_unit_test(test_a_long_reply_is_cut_to_the_runtimes_buffer),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
