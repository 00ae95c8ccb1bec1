#include "capacity/replica_range.h"

struct rule rule_new(struct arena *arena, const uint32_t *domains, size_t domain_bound)
{
	return (struct rule){
		.domains = domains,
		.domain_bound = domain_bound,
		.pods = ARENA_NEW(arena, int32_t, domain_bound),
		.counted = ARENA_NEW(arena, uint8_t, domain_bound),
		.renumbered = ARENA_NEW(arena, uint32_t, domain_bound),
	};
}

void rule_settle(struct rule *rule, int64_t min_domains)
{
	int64_t counted = 0;

	rule->min = INT64_MAX;
	for (size_t domain = 0; domain < rule->domain_bound; domain++) {
		if (!rule->counted[domain])
			continue;
		counted++;
		if (rule->pods[domain] < rule->min) {
			rule->min = rule->pods[domain];
			rule->at_min = 0;
		}
		rule->at_min += rule->pods[domain] == rule->min;
	}
	if (counted < min_domains) {
		rule->min = 0;
		rule->at_min = 0;
	}
}

struct rule rule_one_each(struct arena *arena, const uint32_t *domains, size_t domain_bound, size_t nodes)
{
	uint32_t *own = ARENA_NEW(arena, uint32_t, nodes);
	size_t bound = domain_bound;

	/* A node without the label is a domain by itself, so far below zero that it never fills. */
	for (size_t node = 0; node < nodes; node++)
		own[node] = domains[node] ?: (uint32_t)bound++;
	struct rule rule = rule_new(arena, own, bound);
	for (size_t domain = domain_bound; domain < bound; domain++)
		rule.pods[domain] = INT32_MIN;
	rule.max_skew = 1;
	return rule;
}

const struct rule *rules_refusing(const struct rule *rules, size_t count, uint32_t node)
{
	for (size_t i = 0; i < count; i++)
		if (rules[i].pods[rules[i].domains[node]] >= rules[i].min + rules[i].max_skew)
			return &rules[i];
	return NULL;
}

void rules_place(struct rule *rules, size_t count, uint32_t node)
{
	for (size_t i = 0; i < count; i++) {
		struct rule *rule = &rules[i];

		if (rule->pods[rule->domains[node]]++ == rule->min && rule->at_min && --rule->at_min == 0)
			rule_settle(rule, 1);
	}
}
