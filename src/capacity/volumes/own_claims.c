/* The claims that each replica gets for itself, from a StatefulSet's templates and from ephemeral volumes. */
#include "capacity/volumes/plan.h"

/* The controller binds such a claim, or has it provisioned, before any node is chosen. */
static bool may_land_out_of_reach(struct volume_plan *plan, const struct supply *supply)
{
	const struct claim_use *claim = supply->claims[0];
	struct strings keys;

	if (claim_waits(claim))
		return false;
	for (size_t i = 0; i < supply->pool_count; i++)
		if (supply->pools[i].nodes != plan->sets.open)
			return true;
	return claim_is_provisioned(claim) && (!class_topology_keys(plan, claim->class, &keys) || keys.count);
}

static bool compete(const struct claim_use *a, const struct claim_use *b)
{
	return a->state == CLAIM_UNBOUND && b->state == CLAIM_UNBOUND && !*a->spec.volume_name &&
	       !*b->spec.volume_name && strcmp(a->spec.terms.class, b->spec.terms.class) == 0;
}

void find_own_supplies(struct volume_plan *plan)
{
	bool *grouped = ARENA_NEW(plan->arena, bool, plan->own_count);

	for (size_t first = 0; first < plan->own_count; first++) {
		struct claim_use **claims = NULL;
		size_t count = 0;

		if (grouped[first] || plan->own[first].state != CLAIM_UNBOUND)
			continue;
		for (size_t i = first; i < plan->own_count; i++) {
			if (i == first || compete(&plan->own[first], &plan->own[i])) {
				*ARENA_PUSH(plan->arena, claims, count) = &plan->own[i];
				grouped[i] = true;
			}
		}
		*ARENA_PUSH(plan->arena, plan->supplies, plan->supply_count) =
			supply_find(plan, claims, count);
	}
}

static void state_doubts(struct volume_plan *plan, const struct supply *supply, int64_t sure)
{
	if (may_land_out_of_reach(plan, supply))
		plan_doubt(plan, sure,
		           "The volumes of %s are chosen before their pods' nodes, perhaps where there is no "
		           "room.",
		           supply->claims[0]->title);
	else if (supply->overlapping)
		plan_doubt(
			plan, sure,
			"Which free volumes or capacity each replica takes for %s depends on the scheduler.",
			supply->claims[0]->title);
}

/* Whether a pool that can run out serves several nodes. */
static bool has_wide_pool(const struct supply *supply)
{
	for (size_t i = 0; i < supply->pool_count; i++) {
		const struct node_set *nodes = supply->pools[i].nodes;

		if (nodes->count > 1 && supply->per_node[nodes->slots[0]] &&
		    supply->per_node[nodes->slots[0]] < INT64_MAX)
			return true;
	}
	return false;
}

/* Whether the bounds for each node and in all say everything. */
static bool needs_suffice(const struct supply *supply)
{
	return supply->overlapping || !has_wide_pool(supply) ||
	       (supply->pool_count == 1 && !supply->endless->count);
}

/* A rule whose domains are the pools. All other nodes are in one that never fills. */
static void add_pool_rule(struct volume_plan *plan, const struct supply *supply)
{
	struct query *query = plan->query;
	uint32_t *domains = ARENA_NEW(plan->arena, uint32_t, query->slots);
	struct rule rule = rule_new(plan->arena, domains, supply->pool_count + 1);

	rule.max_skew = 1;
	rule.pods[0] = INT32_MIN;
	rule.cause = query_cause(query, supply->limit.reason, NULL, supply->limit.detail);
	for (size_t i = 0; i < supply->pool_count; i++) {
		rule.pods[i + 1] = (int32_t)(1 - MIN(supply->pools[i].replicas, INT32_MAX));
		NODE_SET_EACH (slot, supply->pools[i].nodes)
			if (supply->per_node[slot] < INT64_MAX)
				domains[slot] = (uint32_t)i + 1;
	}
	*ARENA_PUSH(plan->arena, query->rules, query->rule_count) = rule;
}

static void limit_by_supply(struct volume_plan *plan, const struct supply *supply)
{
	const char *name = arena_printf(plan->arena, "volumes for %s of %s", supply->limit.detail,
	                                plan->query->pod.name ?: "");

	state_doubts(plan, supply, 0);
	plan_narrow(plan, supply->nodes, supply->limit);
	if (!supply->pool_count)
		return;
	if (!needs_suffice(supply))
		add_pool_rule(plan, supply);
	else if (supply->total < INT64_MAX && has_wide_pool(supply))
		query_need_shared(plan->query, (struct shared_need){ name, 1, supply->total, supply->limit });
	query_need(plan->query, (struct need){ name, 1, supply->per_node, supply->limit });
}

static void bound_fresh_total(struct volume_plan *plan, int64_t total, struct fit_limit limit)
{
	if (total < plan->fresh.total) {
		plan->fresh.total = total;
		plan->fresh.limit = limit;
	}
}

/* The limits on new claims do not hold for the ordinals that have theirs, so they are kept aside. */
static void limit_with_ordinals(struct volume_plan *plan)
{
	int64_t *per_node = plan->fresh.per_node = ARENA_NEW(plan->arena, int64_t, plan->query->slots);
	size_t leading = 0;

	while (leading < plan->ordinal_count && plan->ordinals[leading].position == (int64_t)leading)
		leading++;
	plan->fresh.total = INT64_MAX;
	plan->fresh.exact = true;
	plan->fresh.limit = plan->supply_count ? plan->supplies[0].limit : (struct fit_limit){ FIT_VOLUME };
	NODE_SET_EACH (slot, plan->sets.open)
		per_node[slot] = INT64_MAX;
	for (size_t i = 0; i < plan->supply_count; i++) {
		const struct supply *supply = &plan->supplies[i];

		state_doubts(plan, supply, (int64_t)leading);
		plan->fresh.exact &= needs_suffice(supply);
		bound_fresh_total(plan, supply->total, supply->limit);
		NODE_SET_EACH (slot, plan->sets.open)
			per_node[slot] = MIN(per_node[slot], supply->per_node[slot]);
	}
	for (size_t i = 0; i < plan->own_count; i++)
		if (plan->own[i].state == CLAIM_STUCK)
			bound_fresh_total(plan, 0, (struct fit_limit){ FIT_VOLUME, NULL, plan->own[i].why });
	for (const struct claim_quota *line = plan->quotas; line && line < plan->quotas + plan->quota_count;
	     line++)
		if (line->each)
			bound_fresh_total(plan, MAX(line->free, 0) / line->each,
			                  (struct fit_limit){ FIT_QUOTA, line->key, line->quota });

	NODE_SET_EACH (slot, plan->sets.open)
		if (per_node[slot] && plan->fresh.total)
			node_sets_add(&plan->sets, slot);
	bool *added = ARENA_NEW(plan->arena, bool, plan->sets.count);
	for (size_t i = 0; i < plan->ordinal_count; i++) {
		const struct node_set *nodes = plan->ordinals[i].nodes;

		if (!added[nodes->id])
			NODE_SET_EACH (slot, nodes)
				node_sets_add(&plan->sets, slot);
		added[nodes->id] = true;
	}
	plan_narrow(plan, node_sets_make(&plan->sets),
	            leading ? (struct fit_limit){ FIT_VOLUME, NULL, plan->ordinals[0].limit }
	                    : plan->fresh.limit);
}

void limit_by_own_claims(struct volume_plan *plan)
{
	if (plan->ordinal_count) {
		limit_with_ordinals(plan);
		return;
	}
	for (size_t i = 0; i < plan->own_count; i++)
		if (plan->own[i].state == CLAIM_STUCK)
			plan_narrow(plan, plan->sets.none,
			            (struct fit_limit){ FIT_VOLUME, NULL, plan->own[i].why });
	for (size_t i = 0; i < plan->supply_count; i++)
		limit_by_supply(plan, &plan->supplies[i]);
}
