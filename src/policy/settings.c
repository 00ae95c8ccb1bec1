#include "policy/settings.h"

#include <stddef.h>

#define DEFAULT_BAND_WIDTH_PCT 2

const char *const offer_policy_names[] = { "usage", "maxUsageRequest", "request", NULL };
const char *const suppress_policy_names[] = { "adaptive", "cfsQuota", "cpuset", NULL };
const char *const cpu_evict_policy_names[] = { "evictByRealLimit", "evictByAllocatable", NULL };

struct colocation_settings colocation_defaults(void)
{
	return (struct colocation_settings){
		.reclaim_pct = { [AMOUNT_CPU] = 60, [AMOUNT_MEMORY] = 65 },
		.policy = { OFFER_BY_USAGE, OFFER_BY_USAGE },
		.cap_pct = { UNSET, UNSET },
		.aggregate_s = 300,
		.report_interval_s = 60,
		.degrade_minutes = 15,
		.update_time_s = 300,
		.diff_threshold = 0.1,
		.mid = { .cap_pct = { 100, 100 } },
	};
}

struct threshold_settings threshold_defaults(void)
{
	return (struct threshold_settings){
		.suppress_policy = SUPPRESS_CPUSET,
		.suppress_pct = 65,
		.suppress_min_pct = UNSET,
		.satisfaction_lower_pct = UNSET,
		.satisfaction_upper_pct = UNSET,
		.be_usage_pct = 90,
		.cpu_window_s = 1,
		.cpu_evict_policy = EVICT_BY_REAL_LIMIT,
		.used = { [AMOUNT_CPU] = { UNSET, UNSET }, [AMOUNT_MEMORY] = { 70, UNSET } },
		.allocatable = { { UNSET, UNSET }, { UNSET, UNSET } },
		.used_max_priority = UNSET,
		.allocatable_max_priority = UNSET,
	};
}

int64_t band_lower_pct(struct band band)
{
	if (band.lower_pct != UNSET || band.upper_pct == UNSET)
		return band.lower_pct;
	return band.upper_pct - DEFAULT_BAND_WIDTH_PCT;
}
