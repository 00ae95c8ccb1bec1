/* What clients of the fleet service send. */
#include "fleet/question.h"
#include "fuzz.h"
#include "net/grpc_session.h"

static int echo(void *ctx, const struct grpc_request *request, struct buf *reply, struct err *err)
{
	if (str_starts(request->message, "!"))
		return err_set(err, EINVAL, "%.*s", STR_ARG(request->message));
	buf_add(reply, request->message.at, request->message.len);
	return 0;
}

/* The input follows a correct greeting, and arrives in pieces. */
void fuzz_grpc(struct str input)
{
	static const struct grpc_method methods[] = { { "/s/m", echo } };
	struct grpc_service service = { methods, ARRAY_LEN(methods) };
	struct grpc_session *session = grpc_session_new(&service);
	AUTO_BUF struct buf out = BUF(1 << 20);
	size_t step = input.len % 200 + 1;
	struct err err;
	int rc = grpc_session_receive(session, STR("PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\0\0\0\4\0\0\0\0\0"),
	                              &err);

	REQUIRE(rc >= 0);
	for (size_t at = 0; at < input.len && rc >= 0 && !grpc_session_over(session); at += step) {
		rc = grpc_session_receive(session, (struct str){ input.at + at, MIN(step, input.len - at) },
		                          &err);
		if (rc < 0)
			break;
		grpc_session_serve(session);
		buf_clear(&out);
		rc = grpc_session_send(session, &out, &err);
	}
	grpc_session_free(session);
	REQUIRE(service.buffered_bytes == 0);
}

void fuzz_question(struct str input)
{
	AUTO_QUESTION struct question replicas = { 0 };
	AUTO_QUESTION struct question sets = { 0 };
	AUTO_QUESTION struct question unschedulable = { 0 };
	struct err err;

	question_read_replicas(&replicas, input, &err);
	question_read_sets(&sets, input, &err);
	question_read_unschedulable(&unschedulable, input, &err);
}
