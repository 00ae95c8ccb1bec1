#include "agent/evict/gauges.h"

#include <inttypes.h>
#include <stdio.h>

#include "agent/context.h"
#include "agent/evict/candidates.h"
#include "agent/offer/patch.h"
#include "model/amount.h"
#include "policy/arith.h"

/* An offer that dips for one report says little, so it must stay low for this many. */
#define REPORTS_TO_BELIEVE 2

static const char *const *const tier_names[TIERS] = { batch_resource_names, mid_resource_names };

bool evict_rule_armed(const struct config *config, enum evict_rule rule)
{
	static const enum feature gates[EVICT_RULES] = {
		[EVICT_BE_CPU] = FEATURE_BE_CPU_EVICT,
		[EVICT_CPU_ALLOCATABLE] = FEATURE_CPU_ALLOCATABLE_EVICT,
		[EVICT_CPU_USED] = FEATURE_CPU_EVICT,
		[EVICT_BE_MEMORY] = FEATURE_BE_MEMORY_EVICT,
		[EVICT_MEMORY_ALLOCATABLE] = FEATURE_MEMORY_ALLOCATABLE_EVICT,
		[EVICT_MEMORY_USED] = FEATURE_MEMORY_EVICT,
	};
	const struct threshold_settings *settings = &config->threshold;
	enum amount resource = evict_rule_resource(rule);

	if (rule == EVICT_BATCH_DISK)
		return settings->enable && config->gleaner.disk.evict_margin_pct > 0;
	if (!settings->enable || !config->gleaner.features[gates[rule]])
		return false;
	switch (rule) {
	case EVICT_BE_CPU:
		return settings->satisfaction_lower_pct != UNSET && settings->satisfaction_upper_pct != UNSET;
	case EVICT_BE_MEMORY:
		return settings->used[resource].upper_pct != UNSET;
	case EVICT_CPU_USED:
	case EVICT_MEMORY_USED:
		return settings->used[resource].upper_pct != UNSET && settings->used_max_priority != UNSET;
	default:
		return settings->allocatable[resource].upper_pct != UNSET &&
		       settings->allocatable[resource].lower_pct != UNSET &&
		       settings->allocatable_max_priority != UNSET;
	}
}

static int64_t requested(const struct context *context, enum tier tier, enum amount resource,
                         int64_t max_priority)
{
	const struct node_pod *pod;
	int64_t sum = 0;

	MAP_EACH (pod, &context->view->pods.by_uid) {
		if (!pod_is_admitted(pod) || pod->spec->priority_value > max_priority)
			continue;
		/* A pod that is on its way out and earns no credit must not count either. */
		if (pod->spec->terminating && !pod_is_evictable(pod))
			continue;
		sum = add_saturating(sum, tier == TIER_BATCH ? pod->spec->demand.batch_request[resource]
		                                             : pod->spec->mid_request[resource]);
	}
	return sum;
}

/* What we publish is never less than pods hold, so our own offer is judged before that. */
static int64_t allocatable(const struct offer_view *offer, const struct context *context, enum tier tier,
                           enum amount resource)
{
	const struct config *config = context->config;
	bool ours = config->colocation.enable && !config->has_nodeslo &&
	            !(context->writer->acting && offer->withheld);

	if (tier == TIER_BATCH && ours)
		return offer->of[resource].known && context->view->sample.used[resource] != UNSET
		               ? offer->of[resource].terms.offer
		               : UNSET;
	if (tier == TIER_MID && offer_is_enabled(config, TIER_MID) && !config->has_nodeslo &&
	    !(context->writer->acting && offer->mid_withheld))
		return offer_mid_computed(offer, resource);
	if (!context->view->node || !context->view->node_live)
		return UNSET;
	int64_t amount = (tier == TIER_BATCH ? context->view->node->batch_allocatable
	                                     : context->view->node->mid_allocatable)[resource];
	/* koord-manager removes the key when its metrics are stale, which says nothing of the node. */
	return amount == NODE_ABSENT ? UNSET : amount;
}

static void update_window(struct evict_gauges *gauges, const struct context *context)
{
	const struct node_sample *sample = &context->view->sample;
	int64_t used_mcpu = sample->batch[AMOUNT_CPU], limit_mcpu = gauges->budget->real_limit_mcpu;

	/* Koordinator's policies give one budget to all BestEffort pods, so all of them use it up. */
	if (gauges->budget->active && gauges->budget->policy != SUPPRESS_ADAPTIVE)
		used_mcpu = MAX(used_mcpu, sample->best_effort_mcpu);
	if (sample->used[AMOUNT_CPU] == UNSET || used_mcpu == UNSET || limit_mcpu == UNSET ||
	    !(evict_rule_armed(context->config, EVICT_BE_CPU) ||
	      evict_rule_armed(context->config, EVICT_CPU_USED))) {
		cpu_window_clear(&gauges->window);
		return;
	}
	gauges->newest = (struct cpu_reading){
		.node_used = (double)sample->used[AMOUNT_CPU],
		.batch_used = (double)used_mcpu,
		.batch_request = (double)requested(context, TIER_BATCH, AMOUNT_CPU, INT64_MAX),
		.batch_limit =
			(double)MAX(limit_mcpu, 1), /* a limit of 0 is the worst starvation, not none */
	};
	cpu_window_add(&gauges->window, context->config->threshold.cpu_window_s, gauges->newest);
}

void evict_gauges_update(struct evict_gauges *gauges, const struct context *context)
{
	int64_t period_s = REPORTS_TO_BELIEVE * context->config->colocation.report_interval_s;

	update_window(gauges, context);
	for (enum tier tier = 0; tier < TIERS; tier++)
		for (enum amount resource = 0; resource < AMOUNTS; resource++)
			gauges->peak_allocatable[tier][resource] =
				peak_add(&gauges->allocatable[tier][resource], period_s,
			                 allocatable(gauges->offer, context, tier, resource));
}

static int64_t percent(double part, double whole)
{
	return whole > 0 ? amount_from_double(part * 100 / whole) : 0;
}

static void read_satisfaction(const struct evict_gauges *gauges, const struct context *context,
                              struct finding *finding)
{
	const struct threshold_settings *settings = &context->config->threshold;
	int64_t allocatable_mcpu = gauges->peak_allocatable[TIER_BATCH][AMOUNT_CPU];
	bool by_allocatable = settings->cpu_evict_policy == EVICT_BY_ALLOCATABLE;
	struct cpu_reading mean;

	if (!cpu_window_mean(&gauges->window, &mean) || (by_allocatable && allocatable_mcpu == UNSET))
		return;
	double limit = by_allocatable ? (double)allocatable_mcpu : mean.batch_limit;

	finding->known = true;
	finding->need.amount = release_by_satisfaction(settings, mean, gauges->newest, allocatable_mcpu);
	if (mean.batch_request <= 0)
		snprintf(finding->text, sizeof(finding->text), "no pod requests batch-cpu");
	else
		snprintf(finding->text, sizeof(finding->text),
		         "batch pods can have %.0fm of the %.0fm they request (%" PRId64
		         "%%, threshold %" PRId64 "%%) and use %.0fm of it (%" PRId64 "%%, threshold %" PRId64
		         "%%)",
		         limit, mean.batch_request, percent(limit, mean.batch_request),
		         settings->satisfaction_lower_pct, mean.batch_used, percent(mean.batch_used, limit),
		         settings->be_usage_pct);
}

static void read_usage(const struct context *context, const char *where, int64_t capacity, int64_t used,
                       struct finding *finding)
{
	enum amount resource = evict_rule_resource(finding->need.rule);
	struct band band = context->config->threshold.used[resource];

	finding->known = true;
	finding->need.max_priority = context->config->threshold.used_max_priority;
	finding->need.amount = release_by_usage(band, capacity, used);
	snprintf(finding->text, sizeof(finding->text),
	         "%s uses %s of %s (%" PRId64 "%%, threshold %" PRId64 "%%)", where,
	         AMOUNT_TEXT(resource, used), AMOUNT_TEXT(resource, capacity),
	         percent((double)used, (double)capacity), band.upper_pct);
}

static void read_allocatable(const struct evict_gauges *gauges, const struct context *context,
                             struct finding *finding)
{
	enum amount resource = evict_rule_resource(finding->need.rule);
	struct band band = context->config->threshold.allocatable[resource];
	int64_t offered = gauges->peak_allocatable[finding->need.tier][resource];

	if (offered == UNSET)
		return;
	finding->known = true;
	finding->need.max_priority = context->config->threshold.allocatable_max_priority;
	int64_t sum = requested(context, finding->need.tier, resource, finding->need.max_priority);
	finding->need.amount = release_by_allocatable(band, offered, sum);
	snprintf(finding->text, sizeof(finding->text),
	         "pods request %s of %s and the offer is %s (threshold %" PRId64 "%%)",
	         AMOUNT_TEXT(resource, sum), tier_names[finding->need.tier][resource],
	         AMOUNT_TEXT(resource, offered), band.upper_pct);
}

struct finding evict_gauges_read(const struct evict_gauges *gauges, const struct context *context,
                                 enum evict_rule rule, enum tier tier, const struct memory_scope *scope)
{
	struct finding finding = { .need = { rule, tier } };
	struct cpu_reading mean;

	if (rule == EVICT_CPU_ALLOCATABLE || rule == EVICT_MEMORY_ALLOCATABLE)
		read_allocatable(gauges, context, &finding);
	else if (rule == EVICT_BE_CPU)
		read_satisfaction(gauges, context, &finding);
	else if (rule == EVICT_CPU_USED && cpu_window_mean(&gauges->window, &mean))
		/* The mean lags: after an eviction it alone would ask for the same amount again. */
		read_usage(context, "the node", context->view->sample.capacity[AMOUNT_CPU],
		           (int64_t)MIN(mean.node_used, gauges->newest.node_used), &finding);
	else if (rule != EVICT_CPU_USED && scope->used_bytes != UNSET)
		read_usage(context, scope->name, scope->capacity_bytes, scope->used_bytes, &finding);
	return finding;
}
