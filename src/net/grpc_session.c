#include "net/grpc_session.h"

#include <arpa/inet.h>
#include <nghttp2/nghttp2.h>
#include <stdio.h>
#include <sys/queue.h>

#include "base/clock.h"
#include "base/mem.h"

enum {
	SERVE_SLICE_NS = 2 * NS_PER_MS,
};

enum call_state {
	CALL_RECEIVING,
	CALL_WAITING,
	CALL_ANSWERED,
};

struct call {
	TAILQ_ENTRY(call) link;
	int32_t stream;
	enum call_state state;
	const struct grpc_method *method;
	int64_t started_ns, deadline_ns, client_deadline_ns;
	bool is_post, is_grpc, bad_timeout;
	char path[128]; /* only for a message */
	struct buf request, reply;
	size_t reply_sent;
	bool replying;           /* the headers are sent */
	enum grpc_status status; /* once it is answered */
	void *pending;
};

struct grpc_session {
	nghttp2_session *h2;
	struct grpc_service *service;
	TAILQ_HEAD(, call) calls; /* oldest first */
	bool greeted, announced, draining;
	void (*on_wake)(void *ctx);
	void *wake_ctx;
};

static const struct {
	const char *name;
	int error;
} statuses[GRPC_STATUS_COUNT] = {
	[GRPC_OK] = { "OK" },
	[GRPC_INVALID_ARGUMENT] = { "InvalidArgument", EINVAL },
	[GRPC_DEADLINE_EXCEEDED] = { "DeadlineExceeded", ETIMEDOUT },
	[GRPC_NOT_FOUND] = { "NotFound", ENOENT },
	[GRPC_RESOURCE_EXHAUSTED] = { "ResourceExhausted", E2BIG },
	[GRPC_UNIMPLEMENTED] = { "Unimplemented", ENOTSUP },
	[GRPC_INTERNAL] = { "Internal" },
	[GRPC_UNAVAILABLE] = { "Unavailable", EAGAIN },
};

const char *grpc_status_name(enum grpc_status status)
{
	return statuses[status].name;
}

static enum grpc_status status_of(int error)
{
	for (int status = 0; status < GRPC_STATUS_COUNT; status++)
		if (error != 0 && statuses[status].error == error)
			return status;
	return GRPC_INTERNAL;
}

/* --- Answers. --- */

static nghttp2_nv header(const char *name, const char *value)
{
	return (nghttp2_nv){ (uint8_t *)name, (uint8_t *)value, strlen(name), strlen(value) };
}

static void drop_request(struct grpc_session *session, struct call *call)
{
	session->service->buffered_bytes -= call->request.len;
	buf_free(&call->request);
}

static void finish(struct grpc_session *session, struct call *call, enum grpc_status status)
{
	struct grpc_service *service = session->service;

	call->state = CALL_ANSWERED;
	call->status = status;
	drop_request(session, call);
	if (call->method && service->on_answer)
		service->on_answer(service->ctx, call->method - service->methods, status,
		                   clock_mono_ns() - call->started_ns);
}

__attribute__((format(printf, 4, 5))) static void fail(struct grpc_session *session, struct call *call,
                                                       enum grpc_status status, const char *format, ...)
{
	char text[sizeof((struct err){ 0 }.text)], code[4];
	AUTO_BUF struct buf message = BUF(3 * sizeof(text));
	va_list args;

	if (call->replying) {
		nghttp2_session_resume_data(session->h2, call->stream);
		finish(session, call, status);
		return;
	}
	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	str_defuse(text);
	for (const unsigned char *c = (unsigned char *)text; *c; c++) {
		bool plain = *c < 0x7f && *c != '%' && (*c != ' ' || c[1]);

		buf_printf(&message, plain ? "%c" : "%%%02X", *c);
	}
	snprintf(code, sizeof(code), "%d", status);

	const char *http_status = !call->is_post ? "405" : !call->is_grpc ? "415" : "200";
	nghttp2_nv headers[] = { header(":status", http_status), header("content-type", "application/grpc"),
		                 header("grpc-accept-encoding", "identity"), header("grpc-status", code),
		                 header("grpc-message", buf_cstr(&message)) };
	nghttp2_submit_response(session->h2, call->stream, headers, ARRAY_LEN(headers), NULL);
	finish(session, call, status);
}

static ssize_t read_reply(nghttp2_session *h2, int32_t stream, uint8_t *to, size_t room, uint32_t *flags,
                          nghttp2_data_source *source, void *ctx)
{
	struct call *call = source->ptr;
	size_t len = MIN(room, call->reply.len - call->reply_sent);

	(void)ctx;
	memcpy(to, call->reply.at + call->reply_sent, len);
	call->reply_sent += len;
	if (call->reply_sent < call->reply.len)
		return (ssize_t)len;
	buf_clear(&call->reply);
	call->reply_sent = 0;
	if (call->state != CALL_ANSWERED)
		return len ? (ssize_t)len : NGHTTP2_ERR_DEFERRED;

	char code[4];
	snprintf(code, sizeof(code), "%d", call->status);
	nghttp2_nv trailer = header("grpc-status", code);
	*flags |= NGHTTP2_DATA_FLAG_EOF | NGHTTP2_DATA_FLAG_NO_END_STREAM;
	nghttp2_submit_trailer(h2, stream, &trailer, 1);
	return (ssize_t)len;
}

static void send_message(struct grpc_session *session, struct call *call, struct str message)
{
	nghttp2_nv headers[] = { header(":status", "200"), header("content-type", "application/grpc") };
	uint32_t len = htonl(message.len);

	buf_putc(&call->reply, 0);
	buf_add(&call->reply, &len, sizeof(len));
	buf_add(&call->reply, message.at, message.len);
	if (call->replying)
		nghttp2_session_resume_data(session->h2, call->stream);
	else
		nghttp2_submit_response(
			session->h2, call->stream, headers, ARRAY_LEN(headers),
			&(nghttp2_data_provider){ .source.ptr = call, .read_callback = read_reply });
	call->replying = true;
}

static void answer(struct grpc_session *session, struct call *call)
{
	struct grpc_request request = { STR(""), call->deadline_ns, &call->pending, session };
	AUTO_BUF struct buf message = BUF(GRPC_MAX_MESSAGE_BYTES);
	struct err err;

	if (!call->replying)
		request.message = (struct str){ call->request.at + GRPC_PREFIX_BYTES,
			                        call->request.len - GRPC_PREFIX_BYTES };
	int r = call->method->handle(session->service->ctx, &request, &message, &err);
	if (r == -EINPROGRESS)
		return;
	if (r != 0) {
		enum grpc_status status =
			r > 0 && r < GRPC_STATUS_COUNT ? (enum grpc_status)r : status_of(-r);

		fail(session, call, status, "%s", err.text);
		return;
	}
	send_message(session, call, buf_str(&message));
	if (call->method->streams) {
		drop_request(session, call);
		call->deadline_ns = call->client_deadline_ns;
	} else {
		finish(session, call, GRPC_OK);
	}
}

int64_t grpc_session_serve(struct grpc_session *session)
{
	int64_t now_ns = clock_mono_ns(), until_ns = now_ns + SERVE_SLICE_NS, next_ns = INT64_MAX;

	for (struct call *call = TAILQ_FIRST(&session->calls); call; call = TAILQ_NEXT(call, link)) {
		if (call->state == CALL_ANSWERED)
			continue;
		if (now_ns >= call->deadline_ns) {
			fail(session, call, GRPC_DEADLINE_EXCEEDED,
			     "the deadline passed before the request %s",
			     call->pending                 ? "was answered"
			     : call->state == CALL_WAITING ? "had its turn"
			                                   : "was whole");
		} else if (call->state == CALL_RECEIVING) {
			next_ns = MIN(next_ns, call->deadline_ns);
		} else if (now_ns >= until_ns) {
			return now_ns;
		} else {
			answer(session, call);
			if (call->state == CALL_WAITING && call->method->streams && session->draining)
				fail(session, call, GRPC_UNAVAILABLE, "the server is shutting down");
			if (call->state == CALL_WAITING)
				next_ns = MIN(next_ns, call->deadline_ns);
			now_ns = clock_mono_ns();
		}
	}
	return next_ns;
}

/* --- Requests. --- */

/* Up to eight digits and a unit. */
static bool timeout_parse(struct str text, int64_t *ns)
{
	static const char units[] = "numSMH";
	static const int64_t unit_ns[] = {
		1, NS_PER_US, NS_PER_MS, NS_PER_S, 60 * NS_PER_S, 3600 * NS_PER_S
	};
	int64_t count;

	if (text.len < 2 || text.len > 9)
		return false;
	const char *unit = memchr(units, text.at[--text.len], ARRAY_LEN(unit_ns));
	if (!unit || !str_to_int(text, &count) || count < 0)
		return false;
	*ns = mul_saturating(count, unit_ns[unit - units]);
	return true;
}

static int on_begin_headers(nghttp2_session *h2, const nghttp2_frame *frame, void *ctx)
{
	struct grpc_session *session = ctx;

	if (frame->hd.type != NGHTTP2_HEADERS || frame->headers.cat != NGHTTP2_HCAT_REQUEST)
		return 0;
	struct call *call = xcalloc(1, sizeof(*call));
	call->stream = frame->hd.stream_id;
	call->started_ns = clock_mono_ns();
	call->deadline_ns = call->started_ns + GRPC_MAX_CALL_NS;
	call->client_deadline_ns = INT64_MAX;
	call->request = call->reply = BUF(GRPC_PREFIX_BYTES + GRPC_MAX_MESSAGE_BYTES);
	TAILQ_INSERT_TAIL(&session->calls, call, link);
	nghttp2_session_set_stream_user_data(h2, call->stream, call);
	return 0;
}

/* NULL once the rest of the stream no longer matters. */
static struct call *receiving_call(nghttp2_session *h2, int32_t stream)
{
	struct call *call = nghttp2_session_get_stream_user_data(h2, stream);

	return call && call->state == CALL_RECEIVING ? call : NULL;
}

static int on_header(nghttp2_session *h2, const nghttp2_frame *frame, const uint8_t *name_at, size_t name_len,
                     const uint8_t *value_at, size_t value_len, uint8_t flags, void *ctx)
{
	const struct grpc_service *service = ((struct grpc_session *)ctx)->service;
	struct str name = { (const char *)name_at, name_len }, value = { (const char *)value_at, value_len };
	struct call *call = receiving_call(h2, frame->hd.stream_id);
	int64_t timeout_ns;

	(void)flags;
	if (!call || frame->headers.cat != NGHTTP2_HCAT_REQUEST)
		return 0;
	if (str_is(name, ":path")) {
		str_copy(call->path, sizeof(call->path), value);
		for (size_t i = 0; i < service->method_count; i++)
			if (str_is(value, service->methods[i].path))
				call->method = &service->methods[i];
	} else if (str_is(name, ":method")) {
		call->is_post = str_is(value, "POST");
	} else if (str_is(name, "content-type")) {
		call->is_grpc = str_skip(&value, "application/grpc") &&
		                (value.len == 0 || str_starts(value, "+proto") || str_starts(value, ";"));
	} else if (str_is(name, "grpc-timeout")) {
		if (timeout_parse(value, &timeout_ns))
			call->client_deadline_ns = add_saturating(call->started_ns, timeout_ns);
		else
			call->bad_timeout = true;
		call->deadline_ns = MIN(call->deadline_ns, call->client_deadline_ns);
	}
	return 0;
}

static void check_headers(struct grpc_session *session, struct call *call)
{
	if (!call->is_post || !call->is_grpc)
		fail(session, call, GRPC_INVALID_ARGUMENT, "this port takes only a POST of application/grpc");
	else if (!call->method)
		fail(session, call, GRPC_UNIMPLEMENTED, "unknown method %s", call->path);
	else if (call->bad_timeout)
		fail(session, call, GRPC_INVALID_ARGUMENT, "malformed grpc-timeout header");
}

static size_t announced_bytes(const struct call *call)
{
	uint32_t len;

	memcpy(&len, call->request.at + 1, sizeof(len));
	return ntohl(len);
}

/* Refuses as soon as the prefix gives cause, without waiting for the message. */
static void check_frame(struct grpc_session *session, struct call *call)
{
	unsigned char compressed = call->request.at[0];
	size_t len = announced_bytes(call);

	if (compressed == 1)
		fail(session, call, GRPC_UNIMPLEMENTED, "compressed messages are not supported");
	else if (compressed != 0)
		fail(session, call, GRPC_INVALID_ARGUMENT, "malformed frame: its first byte is %d",
		     compressed);
	else if (len > GRPC_MAX_MESSAGE_BYTES)
		fail(session, call, GRPC_RESOURCE_EXHAUSTED, "a message of %zu bytes is over the limit of %d",
		     len, GRPC_MAX_MESSAGE_BYTES);
	else if (call->request.overflowed || call->request.len - GRPC_PREFIX_BYTES > len)
		fail(session, call, GRPC_INVALID_ARGUMENT,
		     "malformed frame: more follows a message of %zu bytes", len);
}

static int on_data(nghttp2_session *h2, uint8_t flags, int32_t stream, const uint8_t *data, size_t len,
                   void *ctx)
{
	struct grpc_session *session = ctx;
	struct call *call = receiving_call(h2, stream);

	(void)flags;
	if (!call)
		return 0;
	if (session->service->buffered_bytes + len > GRPC_MAX_BUFFERED_BYTES) {
		fail(session, call, GRPC_RESOURCE_EXHAUSTED, "too many bytes of requests are waiting");
		return 0;
	}
	if (buf_add(&call->request, data, len))
		session->service->buffered_bytes += len;
	if (call->request.len >= GRPC_PREFIX_BYTES)
		check_frame(session, call);
	return 0;
}

static void end_request(struct grpc_session *session, struct call *call)
{
	if (call->request.len < GRPC_PREFIX_BYTES)
		fail(session, call, GRPC_INVALID_ARGUMENT, "malformed frame: the call holds no message");
	else if (call->request.len - GRPC_PREFIX_BYTES < announced_bytes(call))
		fail(session, call, GRPC_INVALID_ARGUMENT, "malformed frame: it ends after %zu of %zu bytes",
		     call->request.len - GRPC_PREFIX_BYTES, announced_bytes(call));
	else
		call->state = CALL_WAITING;
}

static int on_frame(nghttp2_session *h2, const nghttp2_frame *frame, void *ctx)
{
	struct grpc_session *session = ctx;
	struct call *call = receiving_call(h2, frame->hd.stream_id);

	session->greeted = true;
	if (session->announced && frame->hd.type == NGHTTP2_PING && frame->hd.flags & NGHTTP2_FLAG_ACK)
		grpc_session_drain(session);
	if (!call || (frame->hd.type != NGHTTP2_HEADERS && frame->hd.type != NGHTTP2_DATA))
		return 0;
	if (frame->hd.type == NGHTTP2_HEADERS)
		check_headers(session, call);
	if (call->state == CALL_RECEIVING && frame->hd.flags & NGHTTP2_FLAG_END_STREAM)
		end_request(session, call);
	return 0;
}

static int on_frame_sent(nghttp2_session *h2, const nghttp2_frame *frame, void *ctx)
{
	const struct grpc_session *session = ctx;

	/* The answer to this ping comes after every call that the client began before it read the notice. */
	if (frame->hd.type == NGHTTP2_GOAWAY && session->announced && !session->draining)
		nghttp2_submit_ping(h2, NGHTTP2_FLAG_NONE, NULL);
	/* A client that was refused early may still be sending. Only after the answer is it told to stop. */
	if (frame->hd.type == NGHTTP2_HEADERS && frame->hd.flags & NGHTTP2_FLAG_END_STREAM &&
	    nghttp2_session_get_stream_remote_close(h2, frame->hd.stream_id) == 0)
		nghttp2_submit_rst_stream(h2, NGHTTP2_FLAG_NONE, frame->hd.stream_id, NGHTTP2_NO_ERROR);
	return 0;
}

static void call_free(struct grpc_session *session, struct call *call)
{
	drop_request(session, call);
	buf_free(&call->reply);
	if (call->pending)
		call->method->release(call->pending);
	free(call);
}

static int on_stream_close(nghttp2_session *h2, int32_t stream, uint32_t error, void *ctx)
{
	struct grpc_session *session = ctx;
	struct call *call = nghttp2_session_get_stream_user_data(h2, stream);

	(void)error;
	if (call) {
		nghttp2_session_set_stream_user_data(h2, stream, NULL);
		TAILQ_REMOVE(&session->calls, call, link);
		call_free(session, call);
	}
	return 0;
}

/* --- The session. --- */

struct grpc_session *grpc_session_new(struct grpc_service *service)
{
	struct grpc_session *session = xcalloc(1, sizeof(*session));
	nghttp2_settings_entry settings[] = { { NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, GRPC_MAX_STREAMS },
		                              { NGHTTP2_SETTINGS_NO_RFC7540_PRIORITIES, 1 } };
	nghttp2_session_callbacks *callbacks;

	session->service = service;
	TAILQ_INIT(&session->calls);
	if (nghttp2_session_callbacks_new(&callbacks) != 0)
		abort(); /* out of memory */
	nghttp2_session_callbacks_set_on_begin_headers_callback(callbacks, on_begin_headers);
	nghttp2_session_callbacks_set_on_header_callback(callbacks, on_header);
	nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, on_data);
	nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, on_frame);
	nghttp2_session_callbacks_set_on_frame_send_callback(callbacks, on_frame_sent);
	nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, on_stream_close);
	if (nghttp2_session_server_new(&session->h2, callbacks, session) != 0)
		abort();
	nghttp2_session_callbacks_del(callbacks);
	nghttp2_submit_settings(session->h2, NGHTTP2_FLAG_NONE, settings, ARRAY_LEN(settings));
	return session;
}

void grpc_session_free(struct grpc_session *session)
{
	nghttp2_session_del(session->h2);
	for (struct call *call = TAILQ_FIRST(&session->calls), *next; call; call = next) {
		next = TAILQ_NEXT(call, link);
		call_free(session, call);
	}
	free(session);
}

int grpc_session_receive(struct grpc_session *session, struct str bytes, struct err *err)
{
	ssize_t r = nghttp2_session_mem_recv(session->h2, (const uint8_t *)bytes.at, bytes.len);

	if (r == NGHTTP2_ERR_BAD_CLIENT_MAGIC)
		return err_set(err, EPROTO, "it does not speak HTTP/2, or expects TLS where we have none");
	return r < 0 ? err_set(err, EPROTO, "%s", nghttp2_strerror((int)r)) : 0;
}

int grpc_session_send(struct grpc_session *session, struct buf *out, struct err *err)
{
	while (out->len < out->limit / 2) {
		const uint8_t *data;
		ssize_t len = nghttp2_session_mem_send(session->h2, &data);

		if (len <= 0)
			return len < 0 ? err_set(err, EPROTO, "%s", nghttp2_strerror((int)len)) : 0;
		if (!buf_add(out, data, len))
			return err_set(err, EFBIG, "a frame of %zd bytes is too big to send", len);
	}
	return 0;
}

bool grpc_session_greeted(const struct grpc_session *session)
{
	return session->greeted;
}

bool grpc_session_over(const struct grpc_session *session)
{
	return !nghttp2_session_want_read(session->h2) && !nghttp2_session_want_write(session->h2);
}

void grpc_session_on_wake(struct grpc_session *session, void (*on_wake)(void *ctx), void *ctx)
{
	session->on_wake = on_wake;
	session->wake_ctx = ctx;
}

void grpc_session_wake(struct grpc_session *session)
{
	if (session->on_wake)
		session->on_wake(session->wake_ctx);
}

void grpc_session_announce_drain(struct grpc_session *session)
{
	session->announced = true;
	nghttp2_submit_shutdown_notice(session->h2);
}

void grpc_session_drain(struct grpc_session *session)
{
	if (session->draining)
		return;
	session->draining = true;
	nghttp2_submit_goaway(session->h2, NGHTTP2_FLAG_NONE,
	                      nghttp2_session_get_last_proc_stream_id(session->h2), NGHTTP2_NO_ERROR, NULL,
	                      0);
}
