#include "agent/offer/publisher.h"

#include <event2/event.h>

#include "agent/offer/listing.h"
#include "base/clock.h"

struct publisher {
	const struct context *context;
	struct offer_view offer;
	const char *closed_by_caller;
	struct event *wake;
	struct offer_history history;
	struct colocation_settings settings;
	struct listing listings[TIERS];
};

static bool has_lost_pod(const struct node_view *view)
{
	const struct node_pod *pod;

	MAP_EACH (pod, &view->pods.by_uid)
		if (pod->lost && pod_is_live(pod))
			return true;
	return false;
}

static void publish(struct publisher *publisher)
{
	const struct context *context = publisher->context;
	struct listing *mid = &publisher->listings[TIER_MID];

	publisher->offer.closed = context->config->unknown ?: publisher->closed_by_caller;
	if (has_lost_pod(context->view))
		publisher->offer.closed = "a batch pod's containers cannot be found, and so not limited";
	listing_publish(&publisher->listings[TIER_BATCH]);
	/* What we wrote stays ours to withdraw, even once the kubelet has written over it. */
	publisher->offer.has_mid = offer_mid_is_ours(context) || mid->written[AMOUNT_CPU] != UNSET;
	if (publisher->offer.has_mid)
		listing_publish(mid);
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
			publisher->history.of[TIER_BATCH][i].trend = (struct offer_trend){ 0 };
		if (mid_settings_differ(&now->mid, &old->mid, i))
			publisher->history.of[TIER_MID][i].trend = (struct offer_trend){ 0 };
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
	return publisher->listings[TIER_BATCH].error ?: publisher->listings[TIER_MID].error;
}

int64_t publisher_writes(const struct publisher *publisher, bool succeeded)
{
	int64_t writes = 0;

	for (int tier = 0; tier < TIERS; tier++)
		writes +=
			succeeded ? publisher->listings[tier].successes : publisher->listings[tier].failures;
	return writes;
}

struct publisher *publisher_new(const struct context *context)
{
	struct publisher *publisher = xcalloc(1, sizeof(*publisher));

	publisher->context = context;
	publisher->settings = context->config->colocation;
	publisher->wake = evtimer_new(context->base, on_wake, publisher);
	for (enum tier tier = 0; tier < TIERS; tier++)
		listing_init(&publisher->listings[tier], context, tier, &publisher->offer, publisher->wake);
	return publisher;
}

void publisher_free(struct publisher *publisher)
{
	if (!publisher)
		return;
	for (int tier = 0; tier < TIERS; tier++)
		listing_clear(&publisher->listings[tier]);
	event_free(publisher->wake);
	free(publisher);
}
