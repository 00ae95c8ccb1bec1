/* What each eviction rule measures, and how much that says must go. */
#pragma once

#include "agent/budget/view.h"
#include "agent/evict/record.h"
#include "agent/offer/offer.h"
#include "policy/release.h"

/* The history that the rules need. Set the first two members and zero the rest. */
struct evict_gauges {
	const struct offer_view *offer;
	const struct budget_view *budget;

	struct cpu_window window;
	struct cpu_reading newest;
	struct peak allocatable[TIERS][AMOUNTS];
	int64_t peak_allocatable[TIERS][AMOUNTS]; /* or UNSET */
};

/* Takes this second's sample. */
void evict_gauges_update(struct evict_gauges *gauges, const struct context *context);

/* Whether the rule is switched on and has the settings that it needs. */
bool evict_rule_armed(const struct config *config, enum evict_rule rule);

struct finding {
	struct evict_need need;
	bool known;
	char text[EVICT_WHY_SIZE]; /* the measurement, against its threshold */
};

/* For an armed rule. Only the allocatable rules have a TIER_MID. The memory rules judge `scope`. */
struct finding evict_gauges_read(const struct evict_gauges *gauges, const struct context *context,
                                 enum evict_rule rule, enum tier tier, const struct memory_scope *scope);
