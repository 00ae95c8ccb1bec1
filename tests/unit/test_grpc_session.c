#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <unistd.h>

#include "base/clock.h"
#include "base/mem.h"
#include "net/grpc_session.h"

#include <nghttp2/nghttp2.h>

/* What a real client library will not send is written here frame by frame. Only the answers need nghttp2,
 * to inflate their headers. */
enum {
	STREAMS = 2 * GRPC_MAX_STREAMS + 8,
};

#define HELLO STR("\0\0\0\0\5hello")

struct outcome {
	char status[8], http_status[8], message[256];
	int reset; /* 1 + its error code */
	size_t data_bytes;
};

struct rig {
	struct grpc_service service;
	struct grpc_session *session;
	nghttp2_hd_inflater *inflater;
	struct outcome streams[STREAMS];
	int handled;
};

static int echo(void *ctx, const struct grpc_request *request, struct buf *reply, struct err *err)
{
	((struct rig *)ctx)->handled++;
	buf_add(reply, request->message.at, request->message.len);
	return 0;
}

static void send_frame(struct rig *rig, uint8_t type, uint8_t flags, int stream, struct str payload)
{
	uint8_t head[] = { 0, payload.len >> 8, payload.len, type, flags, 0, 0, stream >> 8, stream };
	struct err err;

	assert_int_equal(grpc_session_receive(rig->session, (struct str){ (char *)head, sizeof(head) }, &err),
	                 0);
	assert_int_equal(grpc_session_receive(rig->session, payload, &err), 0);
}

/* `name` replaces a usual header, or adds one. */
static void open_call(struct rig *rig, int stream, const char *name, const char *value)
{
	const char *headers[][2] = { { ":method", "POST" },
		                     { ":scheme", "http" },
		                     { ":path", "/test/Echo" },
		                     { ":authority", "test" },
		                     { "content-type", "application/grpc" },
		                     { name, value } };
	AUTO_BUF struct buf block = BUF(1024);

	for (size_t i = 0; i < ARRAY_LEN(headers); i++) {
		bool replaced = strcmp(headers[i][0], name) == 0;
		const char *text = replaced ? value : headers[i][1];

		buf_printf(&block, "%c%c%s%c%s", 0, (int)strlen(headers[i][0]), headers[i][0],
		           (int)strlen(text), text);
		if (replaced && i == ARRAY_LEN(headers) - 2)
			break;
	}
	send_frame(rig, NGHTTP2_HEADERS, NGHTTP2_FLAG_END_HEADERS, stream, buf_str(&block));
}

static void send_call(struct rig *rig, int stream, struct str body)
{
	open_call(rig, stream, "te", "trailers");
	send_frame(rig, NGHTTP2_DATA, NGHTTP2_FLAG_END_STREAM, stream, body);
}

static void read_headers(struct rig *rig, struct outcome *outcome, const uint8_t *block, size_t len)
{
	for (int flags = 0; !(flags & NGHTTP2_HD_INFLATE_FINAL);) {
		nghttp2_nv header;
		ssize_t used = nghttp2_hd_inflate_hd2(rig->inflater, &header, &flags, block, len, 1);

		assert_true(used >= 0);
		block += used;
		len -= used;
		if (!(flags & NGHTTP2_HD_INFLATE_EMIT))
			continue;
		struct str name = str_of((char *)header.name), value = str_of((char *)header.value);
		if (str_is(name, "grpc-status"))
			str_copy(outcome->status, sizeof(outcome->status), value);
		if (str_is(name, ":status"))
			str_copy(outcome->http_status, sizeof(outcome->http_status), value);
		if (str_is(name, "grpc-message"))
			str_copy(outcome->message, sizeof(outcome->message), value);
	}
	nghttp2_hd_inflate_end_headers(rig->inflater);
}

/* Lets the server work, and reads all that it says. Returns when it wants to be called again. */
static int64_t settle(struct rig *rig)
{
	AUTO_BUF struct buf out = BUF(64 << 20);
	int64_t wake_ns;
	struct err err;

	while ((wake_ns = grpc_session_serve(rig->session)) <= clock_mono_ns())
		continue;
	assert_int_equal(grpc_session_send(rig->session, &out, &err), 0);
	for (size_t at = 0; at < out.len;) {
		const uint8_t *head = (uint8_t *)out.at + at;
		size_t len = head[1] << 8 | head[2];
		struct outcome *outcome = &rig->streams[head[7] << 8 | head[8]];

		if (head[3] == NGHTTP2_HEADERS)
			read_headers(rig, outcome, head + 9, len);
		if (head[3] == NGHTTP2_RST_STREAM)
			outcome->reset = 1 + head[12];
		if (head[3] == NGHTTP2_DATA)
			outcome->data_bytes += len;
		at += 9 + len;
	}
	return wake_ns;
}

static int set_up(void **state)
{
	static const struct grpc_method methods[] = { { "/test/Echo", echo } };
	struct rig *rig = *state = xcalloc(1, sizeof(*rig));
	struct err err;

	rig->service = (struct grpc_service){ methods, 1, .ctx = rig };
	rig->session = grpc_session_new(&rig->service);
	nghttp2_hd_inflate_new(&rig->inflater);
	assert_int_equal(grpc_session_receive(rig->session, STR(NGHTTP2_CLIENT_MAGIC), &err), 0);
	send_frame(rig, NGHTTP2_SETTINGS, 0, 0, STR(""));
	settle(rig);
	return 0;
}

static int tear_down(void **state)
{
	struct rig *rig = *state;

	grpc_session_free(rig->session);
	assert_int_equal(rig->service.buffered_bytes, 0);
	nghttp2_hd_inflate_del(rig->inflater);
	free(rig);
	return 0;
}

static void check(struct rig *rig, int stream, const char *status, const char *cause)
{
	settle(rig);
	assert_string_equal(rig->streams[stream].status, status);
	if (!strstr(rig->streams[stream].message, cause))
		fail_msg("\"%s\" lacks \"%s\"", rig->streams[stream].message, cause);
}

static void a_malformed_frame_fails_its_call_alone(void **state)
{
	const struct {
		struct str body;
		const char *status, *cause;
	} cases[] = {
		{ STR(""), "3", "holds no message" },
		{ STR("\0\0"), "3", "holds no message" },
		{ STR("\0\0\0\0\5hel"), "3", "after 3 of 5 bytes" },
		{ STR("\0\0\0\0\1a\0\0\0\0\1b"), "3", "more follows" },
		{ STR("\7\0\0\0\0"), "3", "first byte is 7" },
		{ STR("\1\0\0\0\0"), "12", "compressed" },
		{ STR("\0\377\377\377\377"), "8", "4294967295 bytes is over the limit" },
		{ STR("\0\0\0\0\0"), "0", "" },
	};
	struct rig *rig = *state;

	open_call(rig, 1, "te", "trailers");
	for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
		send_call(rig, 3 + 2 * (int)i, cases[i].body);
		check(rig, 3 + 2 * (int)i, cases[i].status, cases[i].cause);
	}
	for (size_t i = 0; i < HELLO.len; i++)
		send_frame(rig, NGHTTP2_DATA, i + 1 == HELLO.len, 1, (struct str){ HELLO.at + i, 1 });
	check(rig, 1, "0", "");
	assert_int_equal(rig->streams[1].data_bytes, HELLO.len);
}

static void wrong_headers_are_refused_before_the_message(void **state)
{
	struct rig *rig = *state;

	open_call(rig, 1, "content-type", "application/grpc-web");
	check(rig, 1, "3", "application/grpc");
	assert_string_equal(rig->streams[1].http_status, "415");
	assert_int_equal(rig->streams[1].reset, 1 + NGHTTP2_NO_ERROR);
	open_call(rig, 3, "grpc-timeout", "soon");
	check(rig, 3, "3", "grpc-timeout");
	open_call(rig, 5, "grpc-timeout", "99999999H");
	assert_true(settle(rig) <= clock_mono_ns() + GRPC_MAX_CALL_NS);
}

static void late_and_cancelled_calls_are_not_worked_on(void **state)
{
	struct rig *rig = *state;

	open_call(rig, 1, "grpc-timeout", "1m");
	send_frame(rig, NGHTTP2_DATA, NGHTTP2_FLAG_END_STREAM, 1, HELLO);
	open_call(rig, 3, "grpc-timeout", "1000u");
	send_call(rig, 5, HELLO);
	send_frame(rig, NGHTTP2_RST_STREAM, 0, 5, STR("\0\0\0\10"));
	usleep(2000);
	check(rig, 1, "4", "had its turn");
	check(rig, 3, "4", "was whole");
	assert_true(settle(rig) == INT64_MAX);
	assert_int_equal(rig->handled, 0);
}

static void one_stream_too_many_is_refused(void **state)
{
	struct rig *rig = *state;
	int last = 2 * GRPC_MAX_STREAMS + 1;

	for (int stream = 1; stream <= last; stream += 2)
		open_call(rig, stream, "te", "trailers");
	send_frame(rig, NGHTTP2_DATA, NGHTTP2_FLAG_END_STREAM, last - 2, HELLO);
	check(rig, last - 2, "0", "");
	assert_int_equal(rig->streams[last].reset, 1 + NGHTTP2_REFUSED_STREAM);
}

static void buffered_requests_share_one_limit(void **state)
{
	struct rig *rig = *state;
	size_t elsewhere = GRPC_MAX_BUFFERED_BYTES - HELLO.len;

	rig->service.buffered_bytes = elsewhere;
	send_call(rig, 1, HELLO);
	send_call(rig, 3, HELLO);
	check(rig, 1, "0", "");
	check(rig, 3, "8", "too many bytes");
	rig->service.buffered_bytes -= elsewhere;
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(a_malformed_frame_fails_its_call_alone, set_up, tear_down),
		cmocka_unit_test_setup_teardown(wrong_headers_are_refused_before_the_message, set_up,
		                                tear_down),
		cmocka_unit_test_setup_teardown(late_and_cancelled_calls_are_not_worked_on, set_up,
		                                tear_down),
		cmocka_unit_test_setup_teardown(one_stream_too_many_is_refused, set_up, tear_down),
		cmocka_unit_test_setup_teardown(buffered_requests_share_one_limit, set_up, tear_down),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
