#include "agent/offer/offer.h"

#include "agent/offer/patch.h"
#include "agent/predict/predictor.h"
#include "base/clock.h"

/* Until a service has run this long, its usage says little. */
#define WARM_UP_NS (60 * NS_PER_S)

static int64_t pinned_mcpu(const struct node_view *view, const struct node_pod *pod)
{
	for (size_t i = 0; i < view->kubelet_cpus.n_pods; i++)
		if (strcmp(view->kubelet_cpus.pods[i].uid, pod->uid) == 0)
			return INT64_C(1000) * view->kubelet_cpus.pods[i].count;
	return 0;
}

static void charge_services(const struct node_view *view, struct offer_input *input)
{
	enum amount amount = input->resource;
	const struct node_pod *pod;

	MAP_EACH (pod, &view->pods.by_uid) {
		int64_t used = amount == AMOUNT_CPU ? pod->used[amount] : pod->unreclaimable_bytes;
		bool live = pod_is_live(pod);

		if (pod->batch || (!live && used == UNSET))
			continue;
		/* A pod's own CPUs are out of the capacity already. */
		int64_t own = amount == AMOUNT_CPU ? pinned_mcpu(view, pod) : 0;
		offer_charge(input,
		             &(struct offer_pod){
				     .request = live ? MAX(pod->spec->demand.request[amount] - own, 0) : 0,
				     .used = used == UNSET ? UNSET : MAX(used - own, 0),
				     .warming = live && (!pod->started_ns ||
		                                         view->sample.at_ns - pod->started_ns < WARM_UP_NS),
				     .exclusive = live && pod->spec->raw_qos == KOORD_QOS_LSE,
			     });
		if (pod->cgroup_path && pod->qos == QOS_BEST_EFFORT)
			input->best_effort_used = add_saturating(input->best_effort_used, MAX(used, 0));
	}
}

static void set_limits(const struct node_view *view, struct offer_input *input)
{
	if (input->resource == AMOUNT_CPU) {
		input->pods_limit = view->reach.quota_mcpu == NO_LIMIT ? 0 : view->reach.quota_mcpu;
		return;
	}
	for (size_t i = 1; i < view->memory.len; i++) {
		const struct memory_scope *scope = &view->memory.at[i];

		if (scope->classes == ALL_CLASSES)
			input->pods_limit = MIN(input->pods_limit ?: NO_LIMIT, scope->capacity_bytes);
		else if (scope->classes == 1 << QOS_BEST_EFFORT)
			input->best_effort_limit = scope->capacity_bytes;
	}
}

/* As for koord-manager, host applications count only if their priority is above the tier's. */
static int64_t system_used(const struct node_view *view, enum tier tier, enum amount amount)
{
	int64_t used = view->sample.system[amount];

	VEC_EACH (app, &view->host_apps) {
		bool counts = app->spec.class == KOORD_CLASS_PROD ||
		              (app->spec.class == KOORD_CLASS_MID && tier == TIER_BATCH);

		if (!counts)
			used = MAX(used - MAX(app->used[amount], 0), 0);
	}
	return used;
}

static struct offer_input input_for(const struct node_view *view, enum amount amount, int64_t unusable)
{
	const struct node *node = view->node;
	int64_t hugepages = amount == AMOUNT_MEMORY ? node->hugepages_bytes : 0;
	int64_t reserved = MAX(node->capacity[amount] - node->allocatable[amount] - hugepages, 0);
	int64_t capacity = MAX(node->capacity[amount] - unusable, 0);
	struct offer_input input = {
		.resource = amount,
		.capacity = capacity,
		.allocatable = MAX(capacity - reserved, 0),
		.reservation = node->reservation[amount],
		.system_used = system_used(view, TIER_BATCH, amount),
	};

	set_limits(view, &input);
	charge_services(view, &input);
	return input;
}

static bool can_compute(const struct node_view *view, enum amount amount)
{
	return view->node && view->node->capacity[amount] > 0 && !view->node->reservation_unknown &&
	       view->pods_live && view->sample.system[amount] != UNSET;
}

/* Returns whether the offer can be computed now, and else notes for how long it has not been. */
static bool begin_update(struct resource_offer *one, struct offer_past *past, const struct context *context,
                         bool can)
{
	const struct node_view *view = context->view;

	one->current = can;
	one->known |= can;
	/* An outage is no reason to withdraw: it ends with a sample, before any write. */
	if (can || !past->sampled_ns || !view->pods_live || !view->node)
		past->sampled_ns = view->sample.at_ns;
	one->degraded = (view->sample.at_ns - past->sampled_ns) / (60 * NS_PER_S) >=
	                        context->config->colocation.degrade_minutes &&
	                !can;
	if (one->degraded)
		past->trend = (struct offer_trend){ 0 };
	return can;
}

static void update_batch(struct resource_offer *one, struct offer_past *past, const struct context *context,
                         enum amount amount)
{
	const struct colocation_settings *settings = &context->config->colocation;
	const struct node_view *view = context->view;
	bool is_cpu = amount == AMOUNT_CPU;
	struct memory_outlook outlook = is_cpu ? NO_OUTLOOK : predictor_memory(context->predictor);
	int64_t unusable = is_cpu ? view->reach.barred_mcpu : view->sample.hugepages_bytes;

	if (!begin_update(one, past, context, can_compute(view, amount) && !outlook.pending))
		return;
	/* A CPU that is pinned or released is no passing change of usage, so it is not smoothed. */
	if (is_cpu && unusable != one->unusable)
		past->trend = (struct offer_trend){ 0 };
	struct offer_input input = input_for(view, amount, unusable);
	input.expected_rise = outlook.rise_bytes;
	input.evict_pct = MAX(context->config->threshold.used[AMOUNT_MEMORY].upper_pct, 0);
	if (is_cpu && context->config->gleaner.features[FEATURE_CPU_NORMALIZATION])
		input.cpu_ratio = view->node->cpu_normalization;
	one->unusable = unusable;
	one->terms = offer_compute(settings, &input);
	one->terms.kept_back = MAX(one->terms.kept_back, one->terms.offer - outlook.most_bytes);
	one->level = offer_follow(&past->trend, settings, amount, one->terms.offer - one->terms.kept_back);
}

static int64_t prod_request(const struct node_view *view, enum amount amount)
{
	const struct node_pod *pod;
	int64_t sum = 0;

	MAP_EACH (pod, &view->pods.by_uid)
		if (pod_is_live(pod) && pod->spec->class == KOORD_CLASS_PROD)
			sum = add_saturating(sum, pod->spec->demand.request[amount]);
	return sum;
}

static void update_mid(struct resource_offer *one, struct offer_past *past, const struct context *context,
                       enum amount amount)
{
	const struct colocation_settings *settings = &context->config->colocation;
	const struct node_view *view = context->view;
	const struct node_sample *sample = &view->sample;
	struct prod_forecast forecast = { 0 };

	if (!begin_update(one, past, context,
	                  can_compute(view, amount) && !predictor_is_loading(context->predictor)))
		return;
	predictor_forecast(context->predictor, amount, &forecast);
	struct mid_input input = {
		.resource = amount,
		.capacity = view->node->capacity[amount],
		.reclaimable = forecast.reclaimable[ESTIMATE_CAUTIOUS],
		/* Batch work takes every idle CPU, and gives it up at once: that CPU is as good as unused. */
		.used = amount == AMOUNT_CPU ? MAX(sample->used[amount] - sample->batch[amount], 0)
		                             : sample->used[amount] + sample->hugepages_bytes,
		.system = MAX(system_used(view, TIER_MID, amount), node_reserved(view->node, amount)),
		.prod_request = prod_request(view, amount),
	};
	one->mid_terms = mid_compute(&settings->mid, &input);
	one->level = offer_follow(&past->trend, settings, amount, one->mid_terms.offer);
}

void offer_update(struct offer_view *offer, struct offer_history *history, const struct context *context)
{
	for (enum amount i = 0; i < AMOUNTS; i++) {
		update_batch(&offer->of[i], &history->of[TIER_BATCH][i], context, i);
		if (offer_is_enabled(context->config, TIER_MID)) {
			update_mid(&offer->mid[i], &history->of[TIER_MID][i], context, i);
		} else {
			offer->mid[i].known = offer->mid[i].current = false;
			history->of[TIER_MID][i] = (struct offer_past){ 0 };
		}
	}
	offer->mid_cold = predictor_is_cold(context->predictor);
}

int64_t offer_mid_computed(const struct offer_view *offer, enum amount amount)
{
	const struct resource_offer *one = &offer->mid[amount];

	return one->current && (!offer->mid_cold || one->mid_terms.fixed != UNSET) ? one->mid_terms.offer
	                                                                           : UNSET;
}

void offer_explain(struct buf *text, const struct offer_view *offer, enum tier tier, enum amount amount)
{
	const struct offer_terms *batch = &offer->of[amount].terms;
	const struct mid_terms *mid = &offer->mid[amount].mid_terms;

	if (tier == TIER_MID && mid->fixed != UNSET) {
		buf_printf(text, "static %s, at most %s", AMOUNT_TEXT(amount, mid->fixed),
		           AMOUNT_TEXT(amount, mid->cap));
	} else if (tier == TIER_MID) {
		buf_printf(text, "min(reclaimable %s, unused %s) + unallocated %s, at most %s",
		           AMOUNT_TEXT(amount, mid->reclaimable), AMOUNT_TEXT(amount, mid->unused),
		           AMOUNT_TEXT(amount, mid->unallocated), AMOUNT_TEXT(amount, mid->cap));
	} else {
		buf_printf(text, "capacity %s - margin %s - system %s - services %s",
		           AMOUNT_TEXT(amount, batch->capacity), AMOUNT_TEXT(amount, batch->margin),
		           AMOUNT_TEXT(amount, batch->system), AMOUNT_TEXT(amount, batch->services));
		if (batch->kept_back)
			buf_printf(text, " - predicted %s", AMOUNT_TEXT(amount, batch->kept_back));
		if (batch->cpu_ratio > 1)
			buf_printf(text, ", normalised by %g", batch->cpu_ratio);
	}
}
