#include "agent/evict/loops.h"

#include <inttypes.h>

#include "agent/evict/gauges.h"

#define LOOPS ": batch pods that use what they were offered get evicted\n"

static void check_usage(const struct config *config, enum amount resource, struct buf *lines)
{
	const char *name = native_resource_names[resource];
	int64_t evict_pct = config->threshold.used[resource].upper_pct;
	int64_t reclaim_pct = config->colocation.reclaim_pct[resource];

	if (evict_pct < reclaim_pct)
		buf_printf(lines,
		           "%sEvictThresholdPercent (%" PRId64
		           ") is below %sReclaimThresholdPercent (%" PRId64 ")" LOOPS,
		           name, evict_pct, name, reclaim_pct);
}

static void check_allocatable(const struct config *config, enum amount resource, struct buf *lines)
{
	int64_t evict_pct = config->threshold.allocatable[resource].upper_pct;

	if (evict_pct < 100)
		buf_printf(lines, "%sAllocatableEvictThresholdPercent (%" PRId64 ") is below 100" LOOPS,
		           native_resource_names[resource], evict_pct);
}

/* On an idle node that is fully booked, this share of their requests is the most that batch pods can get. */
static void check_satisfaction(const struct config *config, struct buf *lines)
{
	const struct threshold_settings *settings = &config->threshold;
	bool fixed = settings->suppress_policy != SUPPRESS_ADAPTIVE &&
	             config->gleaner.features[FEATURE_BE_CPU_SUPPRESS];
	int64_t reclaim_pct = config->colocation.reclaim_pct[AMOUNT_CPU];
	int64_t usable_pct = fixed ? settings->suppress_pct : 100;

	if (settings->cpu_evict_policy != EVICT_BY_ALLOCATABLE &&
	    usable_pct * 100 < reclaim_pct * settings->satisfaction_lower_pct)
		buf_printf(lines,
		           "cpuReclaimThresholdPercent (%" PRId64 ") offers too much for the %" PRId64
		           "%% of the CPU that batch work may use to reach "
		           "cpuEvictBESatisfactionLowerPercent (%" PRId64 ")" LOOPS,
		           reclaim_pct, usable_pct, settings->satisfaction_lower_pct);
}

void eviction_loop_warnings(const struct config *config, struct buf *lines)
{
	/* Under Koordinator the reclaim thresholds are koord-manager's, and not known here. */
	if (!config->colocation.enable || config->has_nodeslo)
		return;
	if (evict_rule_armed(config, EVICT_BE_MEMORY) || evict_rule_armed(config, EVICT_MEMORY_USED))
		check_usage(config, AMOUNT_MEMORY, lines);
	if (evict_rule_armed(config, EVICT_CPU_USED))
		check_usage(config, AMOUNT_CPU, lines);
	if (evict_rule_armed(config, EVICT_MEMORY_ALLOCATABLE))
		check_allocatable(config, AMOUNT_MEMORY, lines);
	if (evict_rule_armed(config, EVICT_CPU_ALLOCATABLE))
		check_allocatable(config, AMOUNT_CPU, lines);
	if (evict_rule_armed(config, EVICT_BE_CPU))
		check_satisfaction(config, lines);
}
