#include "agent/events.h"

#include <inttypes.h>

#include "agent/journal.h"
#include "base/buf.h"
#include "base/clock.h"
#include "kube/client.h"
#include "model/node.h"
#include "model/pod.h"

enum {
	QUEUE_MAX = 128,
	ROUTINE_MAX = 64,      /* the rest of the queue is kept for warnings */
	NAME_PREFIX_MAX = 200, /* of the pod's name in its Event's, which may have 253 bytes */
};

struct queued {
	char *path, *body;
};

/* One call at a time, so that a burst of pods is no burst on the API server. */
struct events {
	struct kube_client *client;
	const char *node_name;
	struct queued queue[QUEUE_MAX];
	size_t first, len;
	struct kube_call *call;
	struct complaint complaint;
};

static void drop_first(struct events *events)
{
	free(events->queue[events->first].path);
	free(events->queue[events->first].body);
	events->first = (events->first + 1) % QUEUE_MAX;
	events->len--;
}

static void send_next(struct events *events);

static void on_sent(void *ctx, const struct kube_response *response)
{
	struct events *events = ctx;
	bool failed = response->error && response->error != -EEXIST;

	events->call = NULL;
	if (complaint_is_new(&events->complaint, failed ? strerror(-response->error) : NULL))
		log_warn("api: an Event was not recorded: %s", response->message);
	send_next(events);
}

static void send_next(struct events *events)
{
	if (events->call || !events->len)
		return;
	struct kube_request request = {
		.method = "POST",
		.path = events->queue[events->first].path,
		.body = events->queue[events->first].body,
		.timeout_ms = 10000,
		.retries = 2,
		.on_done = on_sent,
		.ctx = events,
	};
	events->call = kube_send(events->client, &request);
	drop_first(events);
}

static json_t *event_metadata(const struct pod *pod, const struct pod_event *event)
{
	if (!event->once_for)
		return json_pack("{s:s+}", "generateName", pod->name, "-");
	AUTO_FREE char *occasion = xasprintf("%s/%s", pod->uid, event->once_for);

	return json_pack("{s:o}", "name",
	                 json_sprintf("%.*s%s%016" PRIx64, NAME_PREFIX_MAX, pod->name,
	                              strlen(pod->name) > NAME_PREFIX_MAX ? "" : ".",
	                              str_hash(str_of(occasion))));
}

static char *event_body(const char *node_name, const struct pod *pod, const struct pod_event *event)
{
	const char *source = event->source ?: FIELD_MANAGER;
	char now[TIMESTAMP_SIZE];

	timestamp_format(clock_wall_ns() / NS_PER_S, now);
	json_t *metadata = event_metadata(pod, event);
	json_t *about = json_pack("{s:s, s:s, s:s, s:s, s:s}", "apiVersion", "v1", "kind", "Pod", "namespace",
	                          pod->namespace, "name", pod->name, "uid", pod->uid);
	json_t *from = json_pack("{s:s, s:s}", "component", source, "host", node_name);
	json_t *object =
		json_pack("{s:s, s:s, s:o, s:o, s:o, s:s, s:s, s:s, s:s, s:s, s:i}", "apiVersion", "v1",
	                  "kind", "Event", "metadata", metadata, "involvedObject", about, "source", from,
	                  "type", event->warning ? "Warning" : "Normal", "reason", event->reason, "message",
	                  event->message, "firstTimestamp", now, "lastTimestamp", now, "count", 1);
	char *body = json_dumps(object, JSON_COMPACT);

	json_decref(object);
	return body;
}

void events_post(struct events *events, const struct pod *pod, const struct pod_event *event)
{
	AUTO_BUF struct buf path = BUF(1024);

	if (!pod || events->len >= (event->warning ? QUEUE_MAX : ROUTINE_MAX))
		return;
	buf_puts(&path, "/api/v1/namespaces/");
	kube_escape(&path, pod->namespace);
	buf_puts(&path, "/events");
	char *body = path.overflowed ? NULL : event_body(events->node_name, pod, event);
	if (!body)
		return;
	events->queue[(events->first + events->len++) % QUEUE_MAX] = (struct queued){ TAKE(path.at), body };
	send_next(events);
}

struct events *events_new(struct kube_client *client, const char *node_name)
{
	struct events *events = xcalloc(1, sizeof(*events));

	events->client = client;
	events->node_name = node_name;
	return events;
}

void events_free(struct events *events)
{
	if (!events)
		return;
	kube_cancel(events->call);
	while (events->len)
		drop_first(events);
	free(events);
}
