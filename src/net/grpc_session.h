/* gRPC over one HTTP/2 connection, as bytes in and bytes out. Each call has one request. The socket is the
 * caller's. */
#pragma once

#include "base/buf.h"
#include "base/err.h"
#include "base/timestamp.h"

#define GRPC_PREFIX_BYTES 5 /* before each message: a compression flag and a length */
#define GRPC_MAX_MESSAGE_BYTES (4 << 20)
#define GRPC_MAX_BUFFERED_BYTES (64 << 20) /* of requests, over all connections */
#define GRPC_MAX_STREAMS 128               /* on one connection */
#define GRPC_MAX_CALL_NS (10 * NS_PER_S)   /* whatever deadline the client names; a stream may last longer */

enum grpc_status {
	GRPC_OK = 0,
	GRPC_INVALID_ARGUMENT = 3,
	GRPC_DEADLINE_EXCEEDED = 4,
	GRPC_NOT_FOUND = 5,
	GRPC_RESOURCE_EXHAUSTED = 8,
	GRPC_UNIMPLEMENTED = 12,
	GRPC_INTERNAL = 13,
	GRPC_UNAVAILABLE = 14,
	GRPC_STATUS_COUNT,
};

/* "NotFound" and so on; NULL for a status that we never send. */
const char *grpc_status_name(enum grpc_status status);

struct grpc_request {
	struct str message;
	int64_t deadline_ns; /* on the monotonic clock */
	void **pending;      /* the handler's own, for as long as the call lasts; it starts as NULL */
	struct grpc_session *session;
};

struct grpc_method {
	const char *path;
	/* The errno of a failure picks the status: EINVAL, ETIMEDOUT, ENOENT, E2BIG, ENOTSUP and EAGAIN, in
	 * the order of enum grpc_status; any other is GRPC_INTERNAL. A positive result is itself
	 * the status. After -EINPROGRESS, with nothing in `reply`, it is asked again at each
	 * grpc_session_serve. */
	int (*handle)(void *ctx, const struct grpc_request *request, struct buf *reply, struct err *err);
	/* Takes back what `handle` left in `pending`, when the call is over. */
	void (*release)(void *pending);
	/* It answers with any number of messages. After each, it is asked again as after -EINPROGRESS, but
	 * with an empty request. The stream ends with a failure, the client's deadline or a drain. */
	bool streams;
};

struct grpc_service {
	const struct grpc_method *methods;
	size_t method_count;
	/* Hears of every answer to a known method, with the time since its headers came. May be NULL. */
	void (*on_answer)(void *ctx, size_t method, enum grpc_status status, int64_t elapsed_ns);
	void *ctx;
	size_t buffered_bytes; /* kept by the sessions */
};

struct grpc_session *grpc_session_new(struct grpc_service *service);
void grpc_session_free(struct grpc_session *session);

/* A handler that has news wakes the session, whose owner then calls grpc_session_serve soon. */
void grpc_session_on_wake(struct grpc_session *session, void (*on_wake)(void *ctx), void *ctx);
void grpc_session_wake(struct grpc_session *session);

/* Fails if the bytes are not HTTP/2. Calls wait for grpc_session_serve, so that a client can cancel them. */
int grpc_session_receive(struct grpc_session *session, struct str bytes, struct err *err);
/* Answers waiting calls for a few milliseconds, and fails those past their deadline. Returns the monotonic
 * time at which to call it again: INT64_MAX if no call is open. */
int64_t grpc_session_serve(struct grpc_session *session);
/* Appends what is ready to be sent, until `out` is half full. */
int grpc_session_send(struct grpc_session *session, struct buf *out, struct err *err);

/* The client has opened HTTP/2 properly. */
bool grpc_session_greeted(const struct grpc_session *session);
/* Neither side has more to say. */
bool grpc_session_over(const struct grpc_session *session);
/* Asks the client to start no more calls here, and drains once it has heard. Calls that cross are served. */
void grpc_session_announce_drain(struct grpc_session *session);
/* Takes no more calls, and ends the streams. The session is over when the other calls are. */
void grpc_session_drain(struct grpc_session *session);
