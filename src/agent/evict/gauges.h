/* What each eviction rule measures, and how much that says must go. */
#pragma once

#include "agent/evict/record.h"
#include "host/proc.h"
#include "policy/release.h"

/* The history that the rules need. All zeros is empty. */
struct evict_gauges {
	struct cpu_window window;
	struct cpu_reading newest;
	struct peak allocatable[TIERS][AMOUNTS];
	int64_t peak_allocatable[TIERS][AMOUNTS]; /* or UNSET */
};

/* Takes this second's sample. */
void evict_gauges_update(struct evict_gauges *gauges, const struct agent *agent);

/* Whether the rule is switched on and has the settings that it needs. */
bool evict_rule_armed(const struct agent *agent, enum evict_rule rule);

struct finding {
	struct evict_need need;
	bool known;
	char text[EVICT_WHY_SIZE]; /* the measurement, against its threshold */
};

/* For an armed rule. Only the allocatable rules have a TIER_MID. The memory rules judge `memory`, which is
 * NULL if it could not be read. */
struct finding evict_gauges_read(const struct evict_gauges *gauges, const struct agent *agent,
                                 enum evict_rule rule, enum tier tier, const struct host_memory *memory);
