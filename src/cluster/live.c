#include "cluster/live.h"

#include <event2/event.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/mem.h"
#include "cluster/served.h"
#include "kube/client.h"

#define ONLY_METADATA "application/json;as=PartialObjectMetadata"
#define META_V1 ";g=meta.k8s.io;v=v1"
#define ACCEPT_METADATA ONLY_METADATA "List" META_V1 "," ONLY_METADATA META_V1 ",application/json"
#define UNFINISHED_PODS "status.phase!=Succeeded,status.phase!=Failed"

#define PROBE_PERIOD_NS (5 * NS_PER_S)
#define REFUSED_RETRY_MS 5000
#define OPTIONAL_RETRY_MS 30000 /* most clusters lack most of the stored kinds */

/* One kind's list and watch. */
struct feed {
	struct live *live;
	const struct cluster_kind_info *info;
	int kind; /* an enum cluster_kind, or an enum owner_kind */
	struct served served;
	int64_t silent_ms; /* before its watch was given up for dead: changes may be missing from then on */
	bool is_live;
	bool complained; /* of an unreadable object, since the latest list began */
};

struct live {
	struct live_options options;
	struct feed kinds[KIND_COUNT], owners[OWNER_KINDS];
	size_t kind_count;
	int64_t objects, errors;

	/* A watch on a quiet cluster and one on a dead connection look alike, so we also ask. */
	struct event *timer;
	struct kube_call *probe;
	char *probe_error; /* NULL after a good probe */
	int64_t heard_ns;

	bool logged_usable;
	char why_unknown[600];
};

static bool follows(const struct live *live)
{
	return live->options.max_age_ns > 0;
}

/* How long a list or watch may say nothing. A healthy watch is renewed sooner. */
static int64_t silence_ms(const struct live *live)
{
	return MAX(live->options.timeout_ns, live->options.max_age_ns) / NS_PER_MS;
}

static const struct cluster *cluster_of(const struct live *live)
{
	return live->options.shared ? shared_current(live->options.shared) : live->options.cluster;
}

static int change(const struct feed *feed, struct cluster_change change, struct err *err)
{
	const struct live_options *options = &feed->live->options;

	change.kind = feed->kind;
	return options->shared ? shared_apply(options->shared, change, err)
	                       : cluster_apply(options->cluster, change, err);
}

/* --- Trust. --- */

static bool is_forbidden(const struct feed *feed)
{
	return cluster_forbidden(cluster_of(feed->live), feed->kind);
}

/* The feed that is furthest behind, one without a whole list counting as infinitely so. */
static const struct feed *laggard(const struct feed *feeds, size_t count, bool skip_forbidden,
                                  int64_t *behind_ns)
{
	const struct feed *worst = NULL;

	*behind_ns = 0;
	for (const struct feed *feed = feeds; feed < feeds + count; feed++) {
		struct kube_informer_status status = kube_informer_status(feed->served.informer);
		int64_t ns = status.listed ? (status.stale_ms + feed->silent_ms) * NS_PER_MS : INT64_MAX;

		/* A kind that the server lacks stays so while another version is tried. */
		if (feed->served.seeking)
			ns = INT64_MAX;
		else if (feed->served.sought && !status.listed)
			ns = 0;
		if (skip_forbidden && is_forbidden(feed))
			continue;
		/* Of equals, prefer one that can say what is wrong. */
		if (ns > *behind_ns || (worst && ns == *behind_ns && status.last_error[0] &&
		                        !kube_informer_status(worst->served.informer).last_error[0])) {
			*behind_ns = ns;
			worst = feed;
		}
	}
	return worst;
}

__attribute__((format(printf, 2, 3))) static const char *unknown_because(struct live *live,
                                                                         const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vsnprintf(live->why_unknown, sizeof(live->why_unknown), format, args);
	va_end(args);
	return live->why_unknown;
}

static const char *why_feeds_unknown(struct live *live, const struct feed *feeds, size_t count,
                                     bool skip_forbidden)
{
	int64_t behind_ns;
	const struct feed *feed = laggard(feeds, count, skip_forbidden, &behind_ns);

	if (!feed || behind_ns <= live->options.max_age_ns)
		return NULL;
	const char *error = kube_informer_status(feed->served.informer).last_error;
	if (behind_ns < INT64_MAX)
		return unknown_because(live, "%s are %llds out of date: %s", feed->info->plural,
		                       (long long)(behind_ns / NS_PER_S),
		                       error[0] ? error : "listing them again");
	if (error[0])
		return unknown_because(live, "cannot list %s: %s", feed->info->plural, error);
	return unknown_because(live, "still listing %s", feed->info->plural);
}

const char *live_why_unknown(struct live *live)
{
	if (is_forbidden(&live->kinds[KIND_NODE]))
		return unknown_because(
			live, "may not list nodes: %s",
			kube_informer_status(live->kinds[KIND_NODE].served.informer).last_error);

	const char *why = why_feeds_unknown(live, live->kinds, live->kind_count, true);
	int64_t silent_ns = clock_mono_ns() - live->heard_ns;
	if (why || !follows(live) || silent_ns <= live->options.max_age_ns)
		return why;
	return unknown_because(live, "nothing heard for %llds: %s", (long long)(silent_ns / NS_PER_S),
	                       live->probe_error ?: "the API server does not answer");
}

const char *live_why_deployments_unknown(struct live *live)
{
	return why_feeds_unknown(live, live->owners, OWNER_KINDS, false);
}

struct live_status live_status(const struct live *live)
{
	struct live_status status = { .objects = live->objects, .errors = live->errors };
	int64_t behind_ns;

	for (enum cluster_kind kind = 0; kind < live->kind_count; kind++) {
		struct kube_informer_status feed = kube_informer_status(live->kinds[kind].served.informer);

		status.finished |= !feed.listed && feed.last_error[0] && !is_forbidden(&live->kinds[kind]);
	}
	laggard(live->kinds, live->kind_count, true, &behind_ns);
	status.finished |= behind_ns < INT64_MAX;
	status.age_ns = behind_ns == INT64_MAX ? -1 : MAX(behind_ns, clock_mono_ns() - live->heard_ns);
	return status;
}

static void log_change(struct live *live)
{
	const char *why = live_why_unknown(live);

	if (why && live->logged_usable)
		log_warn("cluster %s is unknown: %s", live->options.name, why);
	if (!why && !live->logged_usable)
		log_info("cluster %s is in sync", live->options.name);
	live->logged_usable = !why;
}

/* --- Objects. --- */

static const struct pod_listener *listener_of(const struct feed *feed)
{
	return feed->kind == KIND_POD ? feed->live->options.pods : NULL;
}

static void on_list_begin(void *ctx)
{
	struct feed *feed = ctx;

	feed->complained = false;
	change(feed, (struct cluster_change){ CHANGE_LIST_BEGIN }, NULL);
	if (listener_of(feed))
		listener_of(feed)->on_list_begin(listener_of(feed)->ctx);
}

static void on_list_end(void *ctx)
{
	struct feed *feed = ctx;

	feed->live->heard_ns = clock_mono_ns();
	change(feed, (struct cluster_change){ CHANGE_LIST_END }, NULL);
	if (listener_of(feed))
		listener_of(feed)->on_list_end(listener_of(feed)->ctx);
}

static void on_object(void *ctx, enum kube_event event, struct jv object)
{
	struct feed *feed = ctx;
	struct live *live = feed->live;
	struct err err;

	live->objects++;
	live->heard_ns = clock_mono_ns();
	if (change(feed,
	           (struct cluster_change){ event == KUBE_DELETED ? CHANGE_DELETE : CHANGE_SET,
	                                    .object = object },
	           &err) < 0 &&
	    !feed->complained) {
		log_warn("cluster %s: leaving out a %s: %s", live->options.name, feed->info->kind, err.text);
		feed->complained = true;
	}
	if (listener_of(feed))
		listener_of(feed)->on_object(listener_of(feed)->ctx, event, object);
}

/* Drops the kind's objects. Answers that need them say so, until it has been listed again. */
static void do_without(struct feed *feed, const char *why)
{
	change(feed, (struct cluster_change){ CHANGE_FORBID }, NULL);
	if (follows(feed->live))
		log_warn("cluster %s: doing without %s: %s", feed->live->options.name, feed->info->plural,
		         why);
}

/* Few workloads need a stored kind, so one that falls behind must not make the whole cluster unknown. */
static void drop_stale_kinds(struct live *live)
{
	for (struct feed *feed = live->kinds + KIND_FIRST_STORED; feed < live->kinds + live->kind_count;
	     feed++) {
		struct kube_informer_status status = kube_informer_status(feed->served.informer);

		if (status.listed && !is_forbidden(feed) &&
		    status.stale_ms * NS_PER_MS > live->options.max_age_ns / 2) {
			do_without(feed, status.last_error);
			served_restart(&feed->served);
		}
	}
}

static void on_status(void *ctx, const struct kube_informer_status *status)
{
	struct feed *feed = ctx;
	struct live *live = feed->live;

	if (status->sync == KUBE_SYNC_LIVE || status->sync == KUBE_SYNC_ABSENT)
		feed->silent_ms = 0;
	else if (feed->is_live && status->quiet_ms >= silence_ms(live) * 9 / 10)
		feed->silent_ms = status->quiet_ms;
	feed->is_live = status->sync == KUBE_SYNC_LIVE;

	served_note(&feed->served, status);

	bool optional = feed->kind >= KIND_FIRST_STORED, forbidden = status->sync == KUBE_SYNC_FORBIDDEN;
	bool failed = status->sync != KUBE_SYNC_ABSENT && status->last_error[0];
	/* A role may well leave the stored kinds out. */
	live->errors += failed && !(optional && forbidden);
	/* What was listed before a refusal is only stale, until it is too old. */
	if (!is_forbidden(feed) &&
	    (status->listed ? forbidden && status->stale_ms * NS_PER_MS > live->options.max_age_ns
	                    : forbidden || (optional && failed)))
		do_without(feed, status->last_error);
	if (follows(live))
		log_change(live);
}

static void on_owners_begin(void *ctx)
{
	struct feed *feed = ctx;

	deployments_list_begin(feed->live->options.deployments, feed->kind);
}

static void on_owners_end(void *ctx)
{
	struct feed *feed = ctx;

	deployments_list_end(feed->live->options.deployments, feed->kind);
}

static void on_owner(void *ctx, enum kube_event event, struct jv object)
{
	struct feed *feed = ctx;

	if (event == KUBE_DELETED)
		deployments_delete(feed->live->options.deployments, feed->kind, object);
	else
		deployments_set(feed->live->options.deployments, feed->kind, object);
}

/* --- Probing. --- */

static void on_probe_done(void *ctx, const struct kube_response *response)
{
	struct live *live = ctx;
	AUTO_FREE char *earlier_error = TAKE(live->probe_error);

	live->probe = NULL;
	if (response->error) {
		live->probe_error = xstrdup(response->message);
		if (!earlier_error)
			log_warn("cluster %s does not answer: %s", live->options.name, response->message);
		return;
	}
	live->heard_ns = clock_mono_ns();
	for (enum cluster_kind kind = 0; earlier_error && kind < live->kind_count; kind++)
		kube_informer_retry(live->kinds[kind].served.informer);
}

static int64_t probe_period_ns(const struct live *live)
{
	return MIN(PROBE_PERIOD_NS, live->options.max_age_ns / 4);
}

static void on_timer(evutil_socket_t fd, short what, void *ctx)
{
	struct live *live = ctx;

	(void)fd, (void)what;
	drop_stale_kinds(live);
	log_change(live);
	if (live->probe || clock_mono_ns() - live->heard_ns < probe_period_ns(live) / 2)
		return;
	struct kube_request request = {
		.path = "/api/v1/nodes?limit=1",
		.accept = ACCEPT_METADATA,
		.timeout_ms = MIN(live->options.timeout_ns, live->options.max_age_ns) / NS_PER_MS,
		.on_done = on_probe_done,
		.ctx = live,
	};
	live->probe = kube_send(live->options.client, &request);
}

/* --- Starting and stopping. --- */

static void start_feed(struct feed *feed, struct kube_informer_options options)
{
	const struct live *live = feed->live;

	options.list_only = !follows(live);
	options.silence_ms = silence_ms(live);
	options.absent_retry_ms = feed->kind >= KIND_FIRST_STORED ? OPTIONAL_RETRY_MS : REFUSED_RETRY_MS;
	options.ctx = feed;
	feed->served = (struct served){ live->options.client, feed->info, options };
	served_start(&feed->served);
}

/* A listener wants more of a pod than the cluster does. */
static enum shape excerpt_of(const struct live *live, enum cluster_kind kind)
{
	if (kind == KIND_NODE)
		return SHAPE_NODE;
	return kind == KIND_POD && !live->options.pods ? SHAPE_POD : SHAPE_OPAQUE;
}

struct live *live_start(const struct live_options *options)
{
	struct live *live = xcalloc(1, sizeof(*live));

	live->options = *options;
	live->kind_count = options->stored_kinds ? KIND_COUNT : KIND_FIRST_STORED;
	for (enum cluster_kind kind = 0; kind < live->kind_count; kind++) {
		live->kinds[kind] = (struct feed){ live, &cluster_kinds[kind], kind };
		start_feed(
			&live->kinds[kind],
			(struct kube_informer_options){
				.field_selector = kind == KIND_POD && !options->pods ? UNFINISHED_PODS : NULL,
				.excerpt = excerpt_of(live, kind),
				.streams = kind == KIND_NODE || kind == KIND_POD,
				.first_list_from_cache = follows(live) && !options->pods,
				.on_list_begin = on_list_begin,
				.on_list_end = on_list_end,
				.on_object = on_object,
				.on_status = on_status,
			});
	}
	for (int kind = 0; options->deployments && kind < OWNER_KINDS; kind++) {
		live->owners[kind] = (struct feed){ live, &owner_kinds[kind], kind };
		start_feed(&live->owners[kind], (struct kube_informer_options){
							.accept = ACCEPT_METADATA,
							.on_list_begin = on_owners_begin,
							.on_list_end = on_owners_end,
							.on_object = on_owner,
						});
	}
	if (follows(live)) {
		live->timer = event_new(kube_client_base(options->client), -1, EV_PERSIST, on_timer, live);
		event_add(live->timer, DELAY(probe_period_ns(live)));
	}
	return live;
}

void live_free(struct live *live)
{
	if (!live)
		return;
	for (enum cluster_kind kind = 0; kind < live->kind_count; kind++)
		served_stop(&live->kinds[kind].served);
	for (int kind = 0; live->options.deployments && kind < OWNER_KINDS; kind++)
		served_stop(&live->owners[kind].served);
	if (live->timer)
		event_free(live->timer);
	kube_cancel(live->probe);
	free(live->probe_error);
	free(live);
}
