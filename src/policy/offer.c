#include "policy/offer.h"

#include <math.h>
#include <stddef.h>

#include "policy/arith.h"

/* After this many time constants a rise is within 1% of its goal. */
#define RISE_TIME_CONSTANTS 5

void offer_charge(struct offer_input *in, const struct offer_pod *pod)
{
	int64_t most = MAX(pod->request, pod->used);
	int64_t used = pod->used;

	if (pod->used == UNSET || pod->warming)
		used = most;
	else if (pod->exclusive && in->resource == AMOUNT_CPU)
		used = pod->request;
	in->pods_request = add_saturating(in->pods_request, pod->request);
	in->pods_used = add_saturating(in->pods_used, used);
	in->pods_max = add_saturating(in->pods_max, most);
}

int64_t offer_share(int64_t amount, int64_t pct)
{
	return amount_from_double((double)amount * ((double)pct / 100));
}

static int64_t left_under(int64_t limit, int64_t reclaim_pct, int64_t services)
{
	return limit ? MAX(offer_share(limit, reclaim_pct) - services, 0) : NO_LIMIT;
}

static struct offer_terms compute_terms(const struct colocation_settings *settings,
                                        const struct offer_input *in)
{
	int64_t cap_pct = settings->cap_pct[in->resource];
	struct offer_terms terms = {
		.policy = settings->policy[in->resource],
		.capacity = in->capacity,
		.cpu_ratio = in->cpu_ratio,
		.margin = offer_share(in->capacity, 100 - settings->reclaim_pct[in->resource]),
		.reserved = MAX(in->capacity - in->allocatable, in->reservation),
		.cap = cap_pct == UNSET ? UNSET : offer_share(in->capacity, cap_pct),
	};

	if (terms.policy == OFFER_BY_REQUEST && in->resource == AMOUNT_CPU)
		terms.policy = OFFER_BY_USAGE;
	if (terms.policy == OFFER_BY_REQUEST) {
		terms.system = terms.reserved;
		terms.services = in->pods_request;
	} else {
		terms.system = MAX(in->system_used, terms.reserved);
		terms.services = terms.policy == OFFER_BY_USAGE ? in->pods_used : in->pods_max;
	}
	__int128 left = (__int128)terms.capacity - terms.margin - terms.system - terms.services;
	terms.offer = MAX(amount_clamp(left), 0);
	if (terms.cap != UNSET)
		terms.offer = MIN(terms.offer, terms.cap);

	int64_t reclaim_pct = settings->reclaim_pct[in->resource];
	int64_t ceiling = MIN(left_under(in->pods_limit, reclaim_pct, terms.services),
	                      left_under(in->best_effort_limit, reclaim_pct, in->best_effort_used));
	terms.ceiling = ceiling == NO_LIMIT ? UNSET : ceiling;
	terms.offer = MIN(terms.offer, ceiling);
	if (in->cpu_ratio > 1)
		terms.offer = amount_from_double(ceil((double)terms.offer * in->cpu_ratio));
	return terms;
}

struct offer_terms offer_compute(const struct colocation_settings *settings, const struct offer_input *in)
{
	struct offer_terms terms = compute_terms(settings, in);
	struct offer_input later = *in;

	if (!in->expected_rise)
		return terms;
	/* The room between the reclaim threshold and eviction takes the first of the rise. */
	int64_t room = offer_share(in->capacity, MAX(in->evict_pct - settings->reclaim_pct[in->resource], 0));
	later.pods_used = add_saturating(in->pods_used, MAX(in->expected_rise - room, 0));
	later.pods_max = MAX(in->pods_max, later.pods_used);
	terms.kept_back = terms.offer - compute_terms(settings, &later).offer;
	return terms;
}

static int64_t recent_mean(const struct offer_trend *trend)
{
	uint64_t count = MIN(trend->samples, OFFER_CPU_SAMPLES);
	__int128 sum = 0;

	for (uint64_t i = 0; i < count; i++)
		sum += trend->recent[i];
	return (int64_t)(sum / MAX(count, 1));
}

int64_t offer_follow(struct offer_trend *trend, const struct colocation_settings *settings,
                     enum amount resource, int64_t offer)
{
	trend->recent[trend->samples++ % OFFER_CPU_SAMPLES] = offer;
	/* One busy second of CPU means little. Memory that was taken stays taken. */
	int64_t goal = resource == AMOUNT_CPU ? recent_mean(trend) : offer;
	/* The first seconds carry the agent's own start-up, which should not linger for minutes. */
	bool starting = trend->samples <= OFFER_CPU_SAMPLES;

	if (starting || goal <= trend->level) {
		trend->level = goal;
	} else {
		int64_t time_constant_s = MAX(settings->aggregate_s / RISE_TIME_CONSTANTS, 1);
		trend->level += (goal - trend->level - 1) / time_constant_s + 1;
	}
	return trend->level;
}

static const char *reason_to_write(const struct colocation_settings *settings,
                                   const struct offer_state *state, int64_t amount)
{
	if (state->on_node == amount)
		return NULL;
	if (state->on_node == UNSET)
		return "the Node lacks it";
	if (state->written == UNSET)
		return "first offer since start";
	if (state->on_node != state->written)
		return "someone else changed it";
	if (state->on_node < state->held)
		return "pods hold more than the Node shows";
	/* Any slack left on the Node would admit pods for which there is no room. */
	if (state->level <= state->held)
		return "no room for more pods";
	double change = (double)amount - (double)state->on_node;
	if (MAX(change, -change) > (double)state->on_node * settings->diff_threshold)
		return change > 0 ? "rose past resourceDiffThreshold" : "fell past resourceDiffThreshold";
	if (state->written_age_s >= settings->update_time_s)
		return "updateTimeThresholdSeconds passed";
	return NULL;
}

struct offer_decision offer_decide(const struct colocation_settings *settings,
                                   const struct offer_state *state)
{
	int64_t amount = MAX(state->level, state->held);

	return (struct offer_decision){ amount, reason_to_write(settings, state, amount) };
}
