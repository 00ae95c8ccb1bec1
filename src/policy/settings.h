/* The settings that the policies read, under Koordinator's names and with its defaults. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "model/amount.h"

enum offer_policy {
	OFFER_BY_USAGE,
	OFFER_BY_MAX_USAGE_REQUEST,
	OFFER_BY_REQUEST
};
enum suppress_policy {
	SUPPRESS_ADAPTIVE,
	SUPPRESS_CFS_QUOTA,
	SUPPRESS_CPUSET
};
enum cpu_evict_policy {
	EVICT_BY_REAL_LIMIT,
	EVICT_BY_ALLOCATABLE
};

/* Each value as the config file spells it, indexed by its enum and ended by NULL. */
extern const char *const offer_policy_names[];
extern const char *const suppress_policy_names[];
extern const char *const cpu_evict_policy_names[];

#define MID_MODE_SIZE 32

/* The mid keys of the `colocation` block. */
struct mid_settings {
	char mode[MID_MODE_SIZE];    /* midReclaimMode: as in koord-manager, all but "static" mean the same */
	int64_t cap_pct[AMOUNTS];    /* mid{CPU,Memory}ThresholdPercent */
	int64_t static_pct[AMOUNTS]; /* midStatic{CPU,Memory}ReservedPercent */
	int64_t unallocated_pct;     /* midUnallocatedPercent */
};

/* The `colocation` block. */
struct colocation_settings {
	bool enable;
	int64_t reclaim_pct[AMOUNTS];      /* {cpu,memory}ReclaimThresholdPercent */
	enum offer_policy policy[AMOUNTS]; /* {cpu,memory}CalculatePolicy */
	int64_t cap_pct[AMOUNTS];          /* batch{CPU,Memory}ThresholdPercent, or UNSET */
	int64_t aggregate_s;               /* metricAggregateDurationSeconds */
	int64_t report_interval_s;         /* metricReportIntervalSeconds */
	int64_t degrade_minutes;           /* degradeTimeMinutes */
	int64_t update_time_s;             /* updateTimeThresholdSeconds */
	double diff_threshold;             /* resourceDiffThreshold */
	struct mid_settings mid;
};

/* Eviction starts at upper_pct and goes on down to lower_pct. Either may be UNSET. */
struct band {
	int64_t upper_pct;
	int64_t lower_pct;
};

/* The `resourceUsedThresholdWithBE` block. */
struct threshold_settings {
	bool enable; /* the switch for suppression and all eviction */
	enum suppress_policy suppress_policy;
	int64_t suppress_pct;
	int64_t suppress_min_pct; /* or UNSET */

	int64_t satisfaction_lower_pct; /* UNSET leaves eviction by satisfaction idle */
	int64_t satisfaction_upper_pct;
	int64_t be_usage_pct;
	int64_t cpu_window_s;
	enum cpu_evict_policy cpu_evict_policy;

	struct band used[AMOUNTS];        /* {cpu,memory}Evict{Threshold,Lower}Percent */
	struct band allocatable[AMOUNTS]; /* {cpu,memory}AllocatableEvict...Percent */
	int64_t used_max_priority;        /* evictEnabledPriorityThreshold, or UNSET */
	int64_t allocatable_max_priority; /* allocatableEvictPriorityThreshold, or UNSET */
};

/* Koordinator's own defaults, in which both blocks are disabled and the policy is cpuset. */
struct colocation_settings colocation_defaults(void);
struct threshold_settings threshold_defaults(void);

/* The band's lower bound: two points under the upper one unless it was given. */
int64_t band_lower_pct(struct band band);
