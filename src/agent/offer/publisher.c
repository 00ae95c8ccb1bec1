#include "agent/offer/publisher.h"

#include <event2/event.h>

#include "agent/offer/offer.h"
#include "agent/offer/patch.h"
#include "base/backoff.h"
#include "base/clock.h"
#include "model/amount.h"

#define WRITE_GAP_NS (250 * NS_PER_MS)
#define BACKOFF_MAX_NS (16 * NS_PER_S)
/* How long another writer keeps the Node after its last change. */
#define RIVAL_PATIENCE_NS (15 * 60 * NS_PER_S)

struct rival {
	char name[sizeof(((struct node *)0)->batch_manager)];
	int64_t amounts[AMOUNTS];
	int64_t changed_ns;
	bool owns_now, repeated;
};

struct publisher {
	const struct context *context;
	struct offer_view offer;
	const char *closed_by_caller;
	struct event *wake;
	struct offer_history history;
	struct colocation_settings settings;
	struct rival rival;
	struct complaint withheld, failure;

	struct kube_call *call;
	int64_t sending[AMOUNTS], written[AMOUNTS];
	uint64_t sent_at_generation;
	bool echo_awaited;
	char *explanation, *error;
	int64_t written_ns, not_before_ns;
	struct backoff backoff;
	int64_t successes, failures;
};

/* One write of zeros is damage to repair. Anything more is another publisher. */
static bool rival_is_active(struct publisher *publisher, int64_t now_ns)
{
	const struct node *node = publisher->context->view->node;
	struct rival *rival = &publisher->rival;
	bool owned = rival->owns_now;

	rival->owns_now = offer_is_rival(node->batch_manager);
	if (!rival->owns_now)
		return false;
	bool same = strcmp(rival->name, node->batch_manager) == 0;
	if (!owned || !same || memcmp(rival->amounts, node->batch_capacity, sizeof(rival->amounts)) != 0) {
		rival->repeated = same && now_ns - rival->changed_ns < RIVAL_PATIENCE_NS;
		rival->changed_ns = now_ns;
		memcpy(rival->amounts, node->batch_capacity, sizeof(rival->amounts));
		memcpy(rival->name, node->batch_manager, sizeof(rival->name));
	}
	bool offers = node->batch_capacity[AMOUNT_CPU] > 0 && node->batch_capacity[AMOUNT_MEMORY] > 0;
	return (offers || rival->repeated) && now_ns - rival->changed_ns < RIVAL_PATIENCE_NS;
}

/* Sets *notable for a reason that is a decision, and not merely something to wait for. */
static const char *reason_to_withhold(struct publisher *publisher, int64_t now_ns, bool *notable)
{
	const struct context *context = publisher->context;

	*notable = false;
	if (!context->view->node || !context->view->node_live || !context->view->pods_live)
		return "the Node and its pods are not current";
	if (!context->view->nodeslo_known)
		return "not known yet whether the node has a NodeSLO";
	if (writer_stands_by(context->writer))
		return "this agent does not hold the node";
	*notable = true;
	if (context->config->has_nodeslo)
		return "the node has a NodeSLO, so koord-manager publishes";
	if (rival_is_active(publisher, now_ns))
		return "another program writes the batch resources";
	return NULL;
}

static int64_t amount_on_node(const struct node *node, enum amount amount)
{
	int64_t capacity = node->batch_capacity[amount];

	return capacity != NODE_ABSENT && capacity == node->batch_allocatable[amount] ? capacity : UNSET;
}

static struct offer_decision decide(const struct publisher *publisher, enum amount amount, int64_t now_ns)
{
	const struct context *context = publisher->context;
	const struct resource_offer *view = &publisher->offer.of[amount];
	bool enabled = context->config->colocation.enable;
	struct offer_state state = {
		.level = publisher->offer.closed ? 0 : view->level,
		.held = view->held,
		.on_node = view->published,
		.written = publisher->written[amount],
		.written_age_s = (now_ns - publisher->written_ns) / NS_PER_S,
	};

	if (!enabled || view->degraded) {
		bool anything_held =
			publisher->offer.of[AMOUNT_CPU].held || publisher->offer.of[AMOUNT_MEMORY].held;
		int64_t wanted = anything_held ? view->held : NODE_ABSENT;
		int64_t there = view->published == UNSET ? NODE_ABSENT : view->published;
		const char *why = enabled ? "usage has not been known for degradeTimeMinutes"
		                          : "colocation is disabled";

		return (struct offer_decision){ wanted, wanted != there ? why : NULL };
	}
	if (!view->current && !publisher->offer.closed) {
		/* What the Node has stands until there is a sample, unless it is too little. */
		if (view->held > MAX(view->published, 0))
			return (struct offer_decision){ view->held,
				                        "batch pods hold more than the Node shows" };
		return (struct offer_decision){ view->published == UNSET ? NODE_ABSENT : view->published,
			                        NULL };
	}
	return offer_decide(&context->config->colocation, &state);
}

static char *explain(const struct publisher *publisher, const char *why)
{
	AUTO_BUF struct buf text = BUF(1024);

	for (int i = 0; i < AMOUNTS; i++) {
		const struct resource_offer *view = &publisher->offer.of[i];
		const struct offer_terms *terms = &view->terms;

		buf_printf(&text, "%sbatch-%s ", i ? ", " : "", native_resource_names[i]);
		if (publisher->sending[i] == NODE_ABSENT)
			buf_puts(&text, "withdrawn");
		else if (!view->current)
			buf_printf(&text, "%s (no sample)", AMOUNT_TEXT(i, publisher->sending[i]));
		else
			buf_printf(&text, "%s (capacity %s - margin %s - system %s - services %s; held %s)",
			           AMOUNT_TEXT(i, publisher->sending[i]), AMOUNT_TEXT(i, terms->capacity),
			           AMOUNT_TEXT(i, terms->margin), AMOUNT_TEXT(i, terms->system),
			           AMOUNT_TEXT(i, terms->services), AMOUNT_TEXT(i, view->held));
	}
	return xasprintf("%s: %s", buf_cstr(&text), why);
}

static void record_written(struct publisher *publisher, const char *verb)
{
	for (int i = 0; i < AMOUNTS; i++)
		publisher->written[i] = publisher->sending[i] == NODE_ABSENT ? UNSET : publisher->sending[i];
	publisher->written_ns = clock_mono_ns();
	journal_add(publisher->context->journal, LEVEL_INFO, "offer", "%s %s", verb, publisher->explanation);
}

/* Until the watch brings our own write back, the Node would seem to need it again. A dry run's never comes.
 */
static int64_t published(const struct publisher *publisher, enum amount amount)
{
	const struct node_view *view = publisher->context->view;

	if (publisher->context->writer->dry_run ||
	    (publisher->echo_awaited && view->node_generation == publisher->sent_at_generation))
		return publisher->written[amount];
	return view->node ? amount_on_node(view->node, amount) : UNSET;
}

static bool has_lost_pod(const struct node_view *view)
{
	const struct node_pod *pod;

	MAP_EACH (pod, &view->pods.by_uid)
		if (pod->lost && pod_is_live(pod))
			return true;
	return false;
}

static void refresh_view(struct publisher *publisher)
{
	const struct node_view *view = publisher->context->view;

	for (int i = 0; i < AMOUNTS; i++) {
		publisher->offer.of[i].held = offer_held(view, i);
		publisher->offer.of[i].published = published(publisher, i);
	}
	publisher->offer.closed = publisher->context->config->unknown ?: publisher->closed_by_caller;
	if (has_lost_pod(view))
		publisher->offer.closed = "a batch pod's containers cannot be found, and so not limited";
}

static void on_written(void *ctx, const struct kube_response *response)
{
	struct publisher *publisher = ctx;
	const struct context *context = publisher->context;

	publisher->call = NULL;
	free(TAKE(publisher->error));
	if (complaint_is_new(&publisher->failure, response->error ? strerror(-response->error) : NULL))
		journal_add(context->journal, LEVEL_WARN, "offer", "cannot publish, and will keep trying: %s",
		            response->message);
	if (response->error) {
		publisher->failures++;
		publisher->error = xstrdup(response->message);
		int64_t wait_ns = backoff_next(&publisher->backoff, WRITE_GAP_NS, BACKOFF_MAX_NS);
		publisher->not_before_ns = clock_mono_ns() + MAX(wait_ns, response->retry_after_s * NS_PER_S);
		return;
	}
	publisher->successes += context->writer->acting;
	publisher->backoff = (struct backoff){ 0 };
	record_written(publisher, writer_says(context->writer, "published", "would publish"));

	publisher->echo_awaited = true;
	refresh_view(publisher);
	publisher->not_before_ns = publisher->written_ns + WRITE_GAP_NS;
	evtimer_add(publisher->wake, DELAY(WRITE_GAP_NS));
}

static void publish(struct publisher *publisher)
{
	const struct context *context = publisher->context;
	int64_t now_ns = clock_mono_ns();
	const char *why = NULL;
	bool notable;

	refresh_view(publisher);
	publisher->offer.withheld = reason_to_withhold(publisher, now_ns, &notable);
	if (notable && complaint_is_new(&publisher->withheld, publisher->offer.withheld))
		journal_add(context->journal, LEVEL_WARN, "offer", "standing back: %s (last writer: %s)",
		            publisher->offer.withheld,
		            context->view->node->batch_manager[0] ? context->view->node->batch_manager
		                                                  : "none");
	if (publisher->offer.withheld || publisher->call || now_ns < publisher->not_before_ns)
		return;
	for (int i = 0; i < AMOUNTS; i++) {
		struct offer_decision decision = decide(publisher, i, now_ns);

		publisher->sending[i] = decision.amount;
		why = why ?: decision.why;
	}
	if (!why)
		return;
	free(publisher->explanation);
	publisher->explanation = explain(publisher, publisher->offer.closed ?: why);
	publisher->sent_at_generation = context->view->node_generation;
	publisher->echo_awaited = false;
	publisher->call = offer_patch_send(context, publisher->sending,
	                                   (struct kube_request){ .on_done = on_written, .ctx = publisher });
}

static void on_wake(evutil_socket_t fd, short what, void *arg)
{
	(void)fd, (void)what;
	publish(arg);
}

void publisher_tick(struct publisher *publisher)
{
	offer_update(&publisher->offer, &publisher->history, publisher->context);
	publish(publisher);
}

void publisher_wake(struct publisher *publisher)
{
	if (!evtimer_pending(publisher->wake, NULL))
		evtimer_add(publisher->wake, DELAY(0));
}

void publisher_reconfigure(struct publisher *publisher)
{
	const struct colocation_settings *now = &publisher->context->config->colocation;
	const struct colocation_settings *old = &publisher->settings;

	for (int i = 0; i < AMOUNTS; i++) {
		if (now->reclaim_pct[i] != old->reclaim_pct[i] || now->policy[i] != old->policy[i] ||
		    now->cap_pct[i] != old->cap_pct[i])
			publisher->history.trend[i] = (struct offer_trend){ 0 };
	}
	publisher->settings = *now;
}

void publisher_close(struct publisher *publisher, const char *why)
{
	bool changed = publisher->closed_by_caller != why;

	publisher->closed_by_caller = why;
	if (changed)
		publish(publisher);
}

const struct offer_view *publisher_offer(const struct publisher *publisher)
{
	return &publisher->offer;
}

const char *publisher_error(const struct publisher *publisher)
{
	return publisher->error;
}

int64_t publisher_writes(const struct publisher *publisher, bool succeeded)
{
	return succeeded ? publisher->successes : publisher->failures;
}

struct publisher *publisher_new(const struct context *context)
{
	struct publisher *publisher = xcalloc(1, sizeof(*publisher));

	publisher->context = context;
	publisher->settings = context->config->colocation;
	publisher->wake = evtimer_new(context->base, on_wake, publisher);
	for (int i = 0; i < AMOUNTS; i++)
		publisher->written[i] = publisher->offer.of[i].published = UNSET;
	return publisher;
}

void publisher_free(struct publisher *publisher)
{
	if (!publisher)
		return;
	kube_cancel(publisher->call);
	event_free(publisher->wake);
	free(publisher->explanation);
	free(publisher->error);
	free(publisher);
}
