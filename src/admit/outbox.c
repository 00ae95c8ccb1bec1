#include "admit/outbox.h"

#include <ctype.h>
#include <sys/queue.h>

#include "base/buf.h"
#include "base/clock.h"
#include "base/json_text.h"
#include "base/log.h"
#include "base/mem.h"
#include "kube/client.h"

#define COMPONENT "gleaner-admit"
#define MAX_EVENTS 1024
#define MAX_EVICTIONS 128

struct letter {
	STAILQ_ENTRY(letter) link;
	char *path, *body;
};

/* Events and evictions have one each, so that neither holds the other up. */
struct lane {
	struct outbox *outbox;
	STAILQ_HEAD(, letter) letters;
	size_t len;
	struct kube_call *call;
	int64_t accepted;
	int last_error;
};

struct outbox {
	struct kube_client *client;
	struct lane events, evictions;
	int64_t failures, dropped;
};

static void drop_first(struct lane *lane)
{
	struct letter *letter = STAILQ_FIRST(&lane->letters);

	STAILQ_REMOVE_HEAD(&lane->letters, link);
	lane->len--;
	free(letter->path);
	free(letter->body);
	free(letter);
}

static void send_next(struct lane *lane);

static void on_sent(void *ctx, const struct kube_response *response)
{
	struct lane *lane = ctx;
	/* Another replica was quicker, or the pod has moved on. */
	bool overtaken = response->status == 404 || response->status == 409;

	lane->call = NULL;
	lane->accepted += !response->error;
	if (response->error && !overtaken) {
		lane->outbox->failures++;
		if (response->error != lane->last_error)
			log_warn("api: %s", response->message);
	}
	lane->last_error = response->error;
	send_next(lane);
}

static void send_next(struct lane *lane)
{
	const struct letter *letter = STAILQ_FIRST(&lane->letters);

	if (lane->call || !letter)
		return;
	struct kube_request request = {
		"POST", letter->path, letter->body, .timeout_ms = 10000, .on_done = on_sent, .ctx = lane
	};
	lane->call = kube_send(lane->outbox->client, &request);
	drop_first(lane);
}

/* `path` is taken over. */
static void post(struct lane *lane, struct buf *path, const json_t *body)
{
	if (!body || path->overflowed)
		return;
	struct letter *letter = xcalloc(1, sizeof(*letter));
	letter->path = TAKE(path->at);
	letter->body = json_dumps(body, JSON_COMPACT);
	STAILQ_INSERT_TAIL(&lane->letters, letter, link);
	lane->len++;
	send_next(lane);
}

static struct buf path_in(const char *namespace, const char *collection)
{
	struct buf path = BUF(4096);

	buf_puts(&path, "/api/v1/namespaces/");
	kube_escape(&path, namespace);
	buf_puts(&path, collection);
	return path;
}

void outbox_event(struct outbox *outbox, struct pod_name pod, bool warning, const char *reason,
                  const char *message)
{
	char now[TIMESTAMP_SIZE];

	if (outbox->events.len >= MAX_EVENTS) {
		outbox->dropped++;
		return;
	}
	AUTO_BUF struct buf path = path_in(pod.namespace, "/events");
	AUTO_FREE char *name = xasprintf("%s.%s", pod.uid, reason);
	for (char *at = name; *at; at++)
		*at = (char)tolower((unsigned char)*at);
	timestamp_format(clock_wall_ns() / NS_PER_S, now);
	json_t *about = json_pack("{s:s, s:s, s:s, s:s, s:s}", "kind", "Pod", "apiVersion", "v1", "name",
	                          pod.name, "namespace", pod.namespace, "uid", pod.uid);
	json_auto_t *event =
		json_pack("{s:{s:s}, s:o, s:{s:s}, s:s, s:s, s:o, s:s, s:s, s:i}", "metadata", "name", name,
	                  "involvedObject", about, "source", "component", COMPONENT, "type",
	                  warning ? "Warning" : "Normal", "reason", reason, "message", json_text(message),
	                  "firstTimestamp", now, "lastTimestamp", now, "count", 1);
	post(&outbox->events, &path, event);
}

bool outbox_evict(struct outbox *outbox, struct pod_name pod, const char *version)
{
	if (outbox->evictions.len >= MAX_EVICTIONS)
		return false;
	AUTO_BUF struct buf path = path_in(pod.namespace, "/pods/");
	kube_escape(&path, pod.name);
	buf_puts(&path, "/eviction");
	json_auto_t *eviction = json_pack("{s:s, s:s, s:{s:s}, s:{s:{s:s, s:s}}}", "apiVersion", "policy/v1",
	                                  "kind", "Eviction", "metadata", "name", pod.name, "deleteOptions",
	                                  "preconditions", "uid", pod.uid, "resourceVersion", version);
	post(&outbox->evictions, &path, eviction);
	return true;
}

struct outbox *outbox_new(struct kube_client *client)
{
	struct outbox *outbox = xcalloc(1, sizeof(*outbox));

	outbox->client = client;
	outbox->events.outbox = outbox->evictions.outbox = outbox;
	STAILQ_INIT(&outbox->events.letters);
	STAILQ_INIT(&outbox->evictions.letters);
	return outbox;
}

static void lane_clear(struct lane *lane)
{
	kube_cancel(lane->call);
	while (lane->len)
		drop_first(lane);
}

void outbox_free(struct outbox *outbox)
{
	if (!outbox)
		return;
	lane_clear(&outbox->events);
	lane_clear(&outbox->evictions);
	free(outbox);
}

struct outbox_counts outbox_counts(const struct outbox *outbox)
{
	return (struct outbox_counts){ outbox->evictions.accepted, outbox->failures, outbox->dropped };
}
