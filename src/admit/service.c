#include <event2/event.h>

#include "admit/names.h"
#include "admit/outbox.h"
#include "admit/replacer.h"
#include "admit/webhook.h"
#include "base/clock.h"
#include "base/log.h"
#include "kube/client.h"
#include "net/http_server.h"

#define REQUEST_TIMEOUT_NS (30 * NS_PER_S)
#define MAX_AGE_NS (30 * NS_PER_S)
#define TICK_NS NS_PER_S

struct moment moment_now(void)
{
	return (struct moment){ clock_mono_ns(), clock_wall_ns() / NS_PER_S };
}

const char *webhook_why_unknown(struct webhook *webhook)
{
	const char *why = live_why_unknown(webhook->live);

	if (why)
		return why;
	for (enum cluster_kind kind = 0; kind < KIND_FIRST_STORED; kind++)
		if (cluster_forbidden(webhook->cluster, kind))
			return "it may not list all that it needs; see its log";
	/* A ledger that cannot be read must not stop admission, but a first attempt is worth waiting for. */
	if (webhook->ledger_watch) {
		struct kube_informer_status ledger = kube_informer_status(webhook->ledger_watch);

		if (!ledger.listed && !ledger.errors && ledger.sync == KUBE_SYNC_STARTING)
			return "still reading the ledger";
	}
	return NULL;
}

/* --- Pods. --- */

static void on_pods_begin(void *ctx)
{
	census_list_begin(&((struct webhook *)ctx)->census);
}

static void on_pods_end(void *ctx)
{
	census_list_end(&((struct webhook *)ctx)->census, moment_now());
}

/* An Event needs the pod's UID, which it does not have during admission. */
static void announce_unconverted(struct webhook *webhook, struct jv metadata)
{
	struct str why = jv_str(jv_get(jv_get(metadata, "annotations"), UNCONVERTED_KEY)), reason;
	struct pod_name pod = { jv_cstr(jv_get(metadata, "namespace")), jv_cstr(jv_get(metadata, "name")),
		                jv_cstr(jv_get(metadata, "uid")) };

	if (!str_next(&why, ':', &reason))
		return;
	why = str_trim(why);
	why.len = MIN(why.len, 800);
	for (enum pod_result result = RESULT_NO_ROOM; result < POD_RESULTS; result++) {
		if (!str_is(reason, pod_result_names[result]))
			continue;
		AUTO_FREE char *message = xasprintf("Runs with its ordinary requests: %.*s", STR_ARG(why));
		str_defuse(message);
		outbox_event(webhook->outbox, pod,
		             result == RESULT_REFUSED || result == RESULT_JOB_UNPROTECTED,
		             pod_result_names[result], message);
	}
}

static void on_pod(void *ctx, enum kube_event event, struct jv pod)
{
	struct webhook *webhook = ctx;

	census_set(&webhook->census, pod, event == KUBE_DELETED, moment_now());
	if (event == KUBE_ADDED)
		announce_unconverted(webhook, jv_get(pod, "metadata"));
}

/* --- The ledger. --- */

static struct buf config_maps_path(const struct webhook *webhook)
{
	struct buf path = BUF(4096);

	buf_puts(&path, "/api/v1/namespaces/");
	kube_escape(&path, webhook->options.namespace);
	buf_puts(&path, "/configmaps");
	return path;
}

static void on_ledger(void *ctx, enum kube_event event, struct jv config_map)
{
	struct webhook *webhook = ctx;

	ledger_load(&webhook->census.ledger,
	            event == KUBE_DELETED ? (struct jv){ 0 } : jv_get(config_map, "data"));
}

static void watch_ledger(struct webhook *webhook)
{
	AUTO_BUF struct buf path = config_maps_path(webhook);
	AUTO_FREE char *selector = xasprintf("metadata.name=%s", webhook->options.ledger);
	struct kube_informer_options options = { buf_cstr(&path), selector, .on_object = on_ledger,
		                                 .ctx = webhook };

	webhook->ledger_watch = kube_informer_start(webhook->client, &options);
}

static void on_ledger_written(void *ctx, const struct kube_response *response)
{
	struct webhook *webhook = ctx;

	webhook->ledger_write = NULL;
	if (response->error && response->error != webhook->ledger_error)
		log_warn("a restart would forget evictions, as the ledger cannot be written: %s",
		         response->message);
	webhook->ledger_error = response->error;
}

/* A process that has just started cannot tell an owner that is gone from one that is between two pods. */
static bool is_over(void *ctx, const char *owner, int64_t noted_unix_s)
{
	const struct webhook *webhook = ctx;
	struct moment now = moment_now();

	return now.mono_ns - webhook->started_ns > HISTORY_KEPT_S * NS_PER_S &&
	       now.unix_s - noted_unix_s > HISTORY_KEPT_S && !census_knows_owner(&webhook->census, owner);
}

static void share_ledger(struct webhook *webhook)
{
	json_auto_t *changes = ledger_changes(&webhook->census.ledger, is_over, webhook);

	if (!changes || !webhook->options.ledger || webhook->ledger_write)
		return;
	json_auto_t *patch = json_pack("{s:O}", "data", changes);
	AUTO_FREE char *body = json_dumps(patch, JSON_COMPACT);
	AUTO_BUF struct buf path = config_maps_path(webhook);
	buf_putc(&path, '/');
	kube_escape(&path, webhook->options.ledger);
	struct kube_request request = { "PATCH",
		                        buf_cstr(&path),
		                        body,
		                        .content_type = KUBE_MERGE_PATCH,
		                        .on_done = on_ledger_written,
		                        .ctx = webhook };
	webhook->ledger_write = kube_send(webhook->client, &request);
}

/* --- Starting and stopping. --- */

static void on_tick(evutil_socket_t fd, short what, void *ctx)
{
	struct webhook *webhook = ctx;

	(void)fd, (void)what;
	census_expire(&webhook->census, moment_now());
	if (webhook_why_unknown(webhook))
		return;
	replace_waiting_pods(&webhook->census, webhook->cluster, webhook->outbox, moment_now());
	share_ledger(webhook);
}

int webhook_start(struct kube_client *client, const struct webhook_options *options, struct webhook **out,
                  struct err *err)
{
	struct webhook *webhook = xcalloc(1, sizeof(*webhook));

	*webhook = (struct webhook){ *options, client, cluster_new(), .outbox = outbox_new(client),
		                     .started_ns = clock_mono_ns() };
	census_init(&webhook->census, options->namespace);
	webhook->reviewer = (struct reviewer){ webhook->cluster, &webhook->census, options->priority_class,
		                               jv_parser_new() };
	if (webhook_listen(webhook, err) < 0) {
		webhook_free(webhook);
		return -err->code;
	}
	webhook->listener = (struct pod_listener){ on_pods_begin, on_pods_end, on_pod, webhook };
	webhook->live = live_start(&(struct live_options){
		.name = kube_client_server(client),
		.client = client,
		.cluster = webhook->cluster,
		.timeout_ns = REQUEST_TIMEOUT_NS,
		.max_age_ns = MAX_AGE_NS,
		.pods = &webhook->listener,
	});
	if (options->ledger)
		watch_ledger(webhook);
	webhook->tick = event_new(kube_client_base(client), -1, EV_PERSIST, on_tick, webhook);
	event_add(webhook->tick, DELAY(TICK_NS));
	*out = webhook;
	return 0;
}

void webhook_free(struct webhook *webhook)
{
	if (!webhook)
		return;
	http_server_free(webhook->https);
	http_server_free(webhook->http);
	tls_server_free(webhook->tls);
	if (webhook->tick)
		event_free(webhook->tick);
	kube_cancel(webhook->ledger_write);
	if (webhook->ledger_watch)
		kube_informer_free(webhook->ledger_watch);
	live_free(webhook->live);
	outbox_free(webhook->outbox);
	jv_parser_free(webhook->reviewer.parser);
	census_clear(&webhook->census);
	cluster_free(webhook->cluster);
	free(webhook);
}
