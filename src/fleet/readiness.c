#include "fleet/readiness.h"

#include "base/clock.h"
#include "base/protobuf.h"

/* How long readiness waits for a cluster that has sent nothing at all. */
#define FIRST_WORD_NS (2 * NS_PER_S)

enum {
	REQUEST_SERVICE = 1,
	RESPONSE_STATUS = 1,
};

enum serving_status {
	SERVING = 1,
	NOT_SERVING,
	SERVICE_UNKNOWN,
};

/* A new replica should not get calls that the old one still answers better, but one cluster that is down or
 * slow must not keep the rest out of service. */
static bool worth_waiting_for(const struct readiness *readiness, const struct source *source)
{
	struct live_status status = source_status(source);
	int64_t patience_ns = status.objects > 0 ? readiness->sources->max_age_ns : FIRST_WORD_NS;

	return !status.finished && clock_mono_ns() - readiness->started_ns < patience_ns;
}

bool readiness_holds(struct readiness *readiness)
{
	bool any_known = false, waiting = false;

	for (size_t i = 0; i < readiness->sources->count; i++) {
		struct source *source = readiness->sources->items[i];

		any_known = any_known || source_cluster(source, NULL);
		waiting = waiting || (!readiness->was_ready && worth_waiting_for(readiness, source));
	}
	bool holds = any_known && !waiting && !readiness->leaving;

	readiness->was_ready |= holds;
	readiness->changed |= holds != readiness->holds;
	return readiness->holds = holds;
}

static int read_request(struct str message, bool *is_ours, struct err *err)
{
	if (message.len > 4096 || !pb_is_message(message))
		return err_set(err, EINVAL, "malformed message: it is no protobuf HealthCheckRequest");
	struct str service = pb_bytes(message, REQUEST_SERVICE);

	*is_ours = service.len == 0 || str_is(service, ESTIMATOR_SERVICE);
	return 0;
}

int health_check(struct readiness *readiness, const struct grpc_request *request, struct buf *reply,
                 struct err *err)
{
	bool is_ours = false;

	if (read_request(request->message, &is_ours, err) < 0)
		return -err->code;
	if (!is_ours)
		return err_set(err, ENOENT, "the services here are \"\" and " ESTIMATOR_SERVICE);
	pb_put_uint(reply, RESPONSE_STATUS, readiness_holds(readiness) ? SERVING : NOT_SERVING);
	return 0;
}

int health_watch(struct readiness *readiness, const struct grpc_request *request, struct buf *reply,
                 struct err *err)
{
	enum serving_status *sent = *request->pending;
	bool is_ours = !sent || *sent != SERVICE_UNKNOWN;

	if (!sent && read_request(request->message, &is_ours, err) < 0)
		return -err->code;
	if (!sent)
		*request->pending = sent = xcalloc(1, sizeof(*sent));

	enum serving_status status = !is_ours                     ? SERVICE_UNKNOWN
	                             : readiness_holds(readiness) ? SERVING
	                                                          : NOT_SERVING;
	if (status == *sent)
		return -EINPROGRESS;
	*sent = status;
	pb_put_uint(reply, RESPONSE_STATUS, status);
	return 0;
}
