/* The keys of the colocation block. */
#include "config/keys.h"

#define AT(member) offsetof(struct config, member)

const struct config_key config_colocation_keys[] = {
	{ "enable", KEY_BOOL, AT(colocation.enable) },
	{ "cpuReclaimThresholdPercent", KEY_PERCENT, AT(colocation.reclaim_pct[AMOUNT_CPU]), 0,
	  MAX_OVERCOMMIT_PCT },
	{ "memoryReclaimThresholdPercent", KEY_PERCENT, AT(colocation.reclaim_pct[AMOUNT_MEMORY]), 0,
	  MAX_OVERCOMMIT_PCT },
	{ "cpuCalculatePolicy", KEY_CHOICE, AT(colocation.policy[AMOUNT_CPU]),
	  .choices = offer_policy_names },
	{ "memoryCalculatePolicy", KEY_CHOICE, AT(colocation.policy[AMOUNT_MEMORY]),
	  .choices = offer_policy_names },
	{ "batchCPUThresholdPercent", KEY_PERCENT, AT(colocation.cap_pct[AMOUNT_CPU]), 0,
	  MAX_OVERCOMMIT_PCT },
	{ "batchMemoryThresholdPercent", KEY_PERCENT, AT(colocation.cap_pct[AMOUNT_MEMORY]), 0,
	  MAX_OVERCOMMIT_PCT },
	{ "metricAggregateDurationSeconds", KEY_INT, AT(colocation.aggregate_s), 1, DAY_S },
	{ "metricReportIntervalSeconds", KEY_INT, AT(colocation.report_interval_s), 1, DAY_S },
	{ "degradeTimeMinutes", KEY_INT, AT(colocation.degrade_minutes), 1, DAY_S },
	{ "updateTimeThresholdSeconds", KEY_INT, AT(colocation.update_time_s), 1, DAY_S },
	{ "resourceDiffThreshold", KEY_FRACTION, AT(colocation.diff_threshold) },
	{ "midReclaimMode", KEY_TEXT, AT(colocation.mid.mode), .max = MID_MODE_SIZE - 1 },
	{ "midCPUThresholdPercent", KEY_PERCENT, AT(colocation.mid.cap_pct[AMOUNT_CPU]), 0, 100 },
	{ "midMemoryThresholdPercent", KEY_PERCENT, AT(colocation.mid.cap_pct[AMOUNT_MEMORY]), 0, 100 },
	{ "midUnallocatedPercent", KEY_PERCENT, AT(colocation.mid.unallocated_pct), 0, 100 },
	{ "midStaticCPUReservedPercent", KEY_PERCENT, AT(colocation.mid.static_pct[AMOUNT_CPU]), 0, 100 },
	{ "midStaticMemoryReservedPercent", KEY_PERCENT, AT(colocation.mid.static_pct[AMOUNT_MEMORY]), 0,
	  100 },
	{ "metricAggregatePolicy", KEY_IGNORED },
	{ "metricMemoryCollectPolicy", KEY_IGNORED },
	{ "extensions", KEY_IGNORED },
	{ CONFIG_NODE_CONFIGS, KEY_NODE_CONFIGS },
	{ NULL },
};
