/* One unary gRPC call to a Unix socket. It blocks, so make it on a worker. */
#pragma once

#include <stdatomic.h>

#include "net/grpc_session.h"

struct grpc_call {
	const char *socket, *method;
	struct str message;
	int64_t deadline_ns;          /* on the monotonic clock */
	const atomic_bool *cancelled; /* ends the call within a second */
};

/* Returns its status: 0 with the answer in `reply`, or more than 0 with the cause in `err`. */
int grpc_call_unix(const struct grpc_call *call, struct buf *reply, struct err *err);
