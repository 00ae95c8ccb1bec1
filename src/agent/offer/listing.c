#include "agent/offer/listing.h"

#include <event2/event.h>

#include "base/clock.h"

#define WRITE_GAP_NS (250 * NS_PER_MS)
#define BACKOFF_MAX_NS (16 * NS_PER_S)
/* How long another writer keeps the Node after its last change. */
#define RIVAL_PATIENCE_NS (15 * 60 * NS_PER_S)

static struct resource_offer *amounts_of(const struct listing *listing)
{
	return listing->tier == TIER_BATCH ? listing->offer->of : listing->offer->mid;
}

/* One write of zeros is damage to repair. Anything more is another publisher. */
static bool rival_is_active(struct listing *listing, int64_t now_ns)
{
	struct listed listed = offer_listed(listing->context->view->node, listing->tier);
	struct rival *rival = &listing->rival;
	bool owned = rival->owns_now;

	rival->owns_now = offer_is_rival(listed.manager);
	if (!rival->owns_now)
		return false;
	bool same = strcmp(rival->name, listed.manager) == 0;
	if (!owned || !same || memcmp(rival->amounts, listed.capacity, sizeof(rival->amounts)) != 0) {
		rival->repeated = same && now_ns - rival->changed_ns < RIVAL_PATIENCE_NS;
		rival->changed_ns = now_ns;
		memcpy(rival->amounts, listed.capacity, sizeof(rival->amounts));
		memcpy(rival->name, listed.manager, sizeof(rival->name));
	}
	bool offers = listed.capacity[AMOUNT_CPU] > 0 && listed.capacity[AMOUNT_MEMORY] > 0;
	return (offers || rival->repeated) && now_ns - rival->changed_ns < RIVAL_PATIENCE_NS;
}

/* Sets *notable for a reason that is a decision, and not merely something to wait for. */
static const char *reason_to_withhold(struct listing *listing, int64_t now_ns, bool *notable)
{
	const struct context *context = listing->context;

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
	if (rival_is_active(listing, now_ns))
		return listing->tier == TIER_BATCH ? "another program writes the batch resources"
		                                   : "another program writes the mid resources";
	return NULL;
}

static int64_t amount_on_node(struct listed listed, enum amount amount)
{
	int64_t capacity = listed.capacity[amount];

	return capacity != NODE_ABSENT && capacity == listed.allocatable[amount] ? capacity : UNSET;
}

static struct offer_decision decide(const struct listing *listing, enum amount amount, int64_t now_ns)
{
	const struct context *context = listing->context;
	const struct resource_offer *view = &amounts_of(listing)[amount];
	bool enabled = offer_is_enabled(context->config, listing->tier);
	struct offer_state state = {
		.level = listing->offer->closed ? 0 : view->level,
		.held = view->held,
		.on_node = view->published,
		.written = listing->written[amount],
		.written_age_s = (now_ns - listing->written_ns) / NS_PER_S,
	};

	if (!enabled || view->degraded) {
		bool anything_held =
			amounts_of(listing)[AMOUNT_CPU].held || amounts_of(listing)[AMOUNT_MEMORY].held;
		int64_t wanted = anything_held ? view->held : NODE_ABSENT;
		int64_t there = view->published == UNSET ? NODE_ABSENT : view->published;
		const char *why = enabled ? "usage has not been known for degradeTimeMinutes"
		                  : context->config->colocation.enable ? "publishMidResources is off"
		                                                       : "colocation is disabled";

		return (struct offer_decision){ wanted, wanted != there ? why : NULL };
	}
	if (!view->current && !listing->offer->closed) {
		/* What the Node has stands until there is a sample, unless it is too little. */
		if (view->held > MAX(view->published, 0))
			return (struct offer_decision){ view->held, "pods hold more than the Node shows" };
		return (struct offer_decision){ view->published == UNSET ? NODE_ABSENT : view->published,
			                        NULL };
	}
	return offer_decide(&context->config->colocation, &state);
}

static char *explain(const struct listing *listing, const char *why)
{
	AUTO_BUF struct buf text = BUF(1024);

	for (int i = 0; i < AMOUNTS; i++) {
		const struct resource_offer *view = &amounts_of(listing)[i];

		buf_printf(&text, "%s%s-%s ", i ? ", " : "", tier_name(listing->tier),
		           native_resource_names[i]);
		if (listing->sending[i] == NODE_ABSENT) {
			buf_puts(&text, "withdrawn");
		} else if (!view->current) {
			buf_printf(&text, "%s (no sample)", AMOUNT_TEXT(i, listing->sending[i]));
		} else {
			buf_printf(&text, "%s (", AMOUNT_TEXT(i, listing->sending[i]));
			offer_explain(&text, listing->offer, listing->tier, i);
			buf_printf(&text, "; held %s)", AMOUNT_TEXT(i, view->held));
		}
	}
	return xasprintf("%s: %s", buf_cstr(&text), why);
}

static void record_written(struct listing *listing, const char *verb)
{
	for (int i = 0; i < AMOUNTS; i++)
		listing->written[i] = listing->sending[i] == NODE_ABSENT ? UNSET : listing->sending[i];
	listing->written_ns = clock_mono_ns();
	journal_add(listing->context->journal, LEVEL_INFO, "offer", "%s %s", verb, listing->explanation);
}

/* Until the watch brings our own write back, the Node would seem to need it again. A dry run's never comes.
 */
static int64_t published(const struct listing *listing, enum amount amount)
{
	const struct node_view *view = listing->context->view;

	if (listing->context->writer->dry_run ||
	    (listing->echo_awaited && view->node_generation == listing->sent_at_generation))
		return listing->written[amount];
	return view->node ? amount_on_node(offer_listed(view->node, listing->tier), amount) : UNSET;
}

static void refresh_view(struct listing *listing)
{
	const struct node_view *view = listing->context->view;

	for (int i = 0; i < AMOUNTS; i++) {
		amounts_of(listing)[i].held = offer_held(view, listing->tier, i);
		amounts_of(listing)[i].published = published(listing, i);
	}
}

static void on_written(void *ctx, const struct kube_response *response)
{
	struct listing *listing = ctx;
	const struct context *context = listing->context;

	listing->call = NULL;
	free(TAKE(listing->error));
	if (complaint_is_new(&listing->failure, response->error ? strerror(-response->error) : NULL))
		journal_add(context->journal, LEVEL_WARN, "offer", "cannot publish, and will keep trying: %s",
		            response->message);
	if (response->error) {
		listing->failures++;
		listing->error = xstrdup(response->message);
		int64_t wait_ns = backoff_next(&listing->backoff, WRITE_GAP_NS, BACKOFF_MAX_NS);
		listing->not_before_ns = clock_mono_ns() + MAX(wait_ns, response->retry_after_s * NS_PER_S);
		return;
	}
	listing->successes += context->writer->acting;
	listing->backoff = (struct backoff){ 0 };
	record_written(listing, writer_says(context->writer, "published", "would publish"));

	listing->echo_awaited = true;
	refresh_view(listing);
	listing->not_before_ns = listing->written_ns + WRITE_GAP_NS;
	evtimer_add(listing->wake, DELAY(WRITE_GAP_NS));
}

void listing_publish(struct listing *listing)
{
	const struct context *context = listing->context;
	int64_t now_ns = clock_mono_ns();
	const char *why = NULL;
	bool notable;

	refresh_view(listing);
	const char *withheld = reason_to_withhold(listing, now_ns, &notable);
	*(listing->tier == TIER_BATCH ? &listing->offer->withheld : &listing->offer->mid_withheld) = withheld;
	if (notable && complaint_is_new(&listing->withheld, withheld) && withheld) {
		const char *manager = offer_listed(context->view->node, listing->tier).manager;

		journal_add(context->journal, LEVEL_WARN, "offer", "standing back: %s (last writer: %s)",
		            withheld, manager[0] ? manager : "none");
	}
	if (withheld || listing->call || now_ns < listing->not_before_ns)
		return;
	for (int i = 0; i < AMOUNTS; i++) {
		struct offer_decision decision = decide(listing, i, now_ns);

		listing->sending[i] = decision.amount;
		why = why ?: decision.why;
	}
	if (!why)
		return;
	free(listing->explanation);
	listing->explanation = explain(listing, listing->offer->closed ?: why);
	listing->sent_at_generation = context->view->node_generation;
	listing->echo_awaited = false;
	listing->call = offer_patch_send(context, listing->tier, listing->sending,
	                                 (struct kube_request){ .on_done = on_written, .ctx = listing });
}

void listing_init(struct listing *listing, const struct context *context, enum tier tier,
                  struct offer_view *offer, struct event *wake)
{
	*listing = (struct listing){ context, tier, offer, wake };
	for (int i = 0; i < AMOUNTS; i++)
		listing->written[i] = amounts_of(listing)[i].published = UNSET;
}

void listing_clear(struct listing *listing)
{
	kube_cancel(listing->call);
	free(listing->explanation);
	free(listing->error);
}
