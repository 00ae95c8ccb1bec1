/*
 * Counts and places a StatefulSet's replicas when some are tied to the nodes that reach their volumes. The
 * count ends at the first ordinal that has no room, as the controller's work does.
 */
#include "base/cancel.h"
#include "capacity/volumes/plan.h"

struct walk {
	const struct volume_plan *plan;
	int64_t *room;  /* by slot */
	int64_t *taken; /* by slot: by the ordinals so far that have only that node */
	int64_t all_room;
	int64_t fresh_room; /* for replicas with new claims, once those are placed */
	int64_t roaming;    /* ordinals so far that may take some of that room, or may not */

	const struct node_set **sets; /* distinct, of the ordinals that are counted in `members` */
	size_t set_count;
	int64_t *members; /* by a set's id */
	size_t counted;
	uint8_t *mask; /* scratch: zeros between uses */
};

bool volumes_tie_ordinals(const struct query *query)
{
	return query->volumes && query->volumes->ordinal_count;
}

/* Lowers each node's room by a rule that limits nodes one by one. False for any other rule. */
static bool apply_node_rule(struct query *query, const struct rule *rule, int64_t *room)
{
	uint8_t *seen = ARENA_NEW(&query->arena, uint8_t, rule->domain_bound);
	bool by_node = !rule->at_min;

	for (size_t slot = 0; slot < query->slots && !rule->at_min; slot++) {
		if (!query->fitting[slot])
			continue;
		uint32_t domain = rule->domains[slot];
		room[slot] = CLAMP(rule->min + rule->max_skew - rule->pods[domain], 0, room[slot]);
		by_node &= !seen[domain];
		seen[domain] = 1;
	}
	return by_node;
}

static int64_t fresh_room_on(const struct walk *walk, uint32_t slot)
{
	return CLAMP(walk->room[slot] - walk->taken[slot], 0, walk->plan->fresh.per_node[slot]);
}

/* Counts in the ordinals before that position. */
static void count_members(struct walk *walk, int64_t horizon)
{
	const struct volume_plan *plan = walk->plan;

	for (; walk->counted < plan->ordinal_count && plan->ordinals[walk->counted].position < horizon;
	     walk->counted++) {
		const struct node_set *nodes = plan->ordinals[walk->counted].nodes;

		if (!walk->members[nodes->id]++)
			*ARENA_PUSH(plan->arena, walk->sets, walk->set_count) = nodes;
	}
}

/* Whether the ordinal has room even if every replica before the horizon that can take that room does. */
static bool is_sure(struct walk *walk, const struct ordinal *ordinal, int64_t room, int64_t horizon)
{
	int64_t rivals = 0, open_to_fresh = 0;

	count_members(walk, horizon);
	NODE_SET_EACH (slot, ordinal->nodes) {
		walk->mask[slot] = walk->room[slot] > 0;
		open_to_fresh += MIN(walk->room[slot], walk->plan->fresh.per_node[slot]);
	}
	for (size_t i = 0; i < walk->set_count; i++) {
		NODE_SET_EACH (slot, walk->sets[i]) {
			if (walk->mask[slot]) {
				rivals += walk->members[walk->sets[i]->id];
				break;
			}
		}
	}
	NODE_SET_EACH (slot, ordinal->nodes)
		walk->mask[slot] = 0;
	return rivals + MIN(MIN(open_to_fresh, walk->plan->fresh.total), horizon - (int64_t)walk->counted) <=
	       room;
}

static void take_room(struct walk *walk, const struct ordinal *ordinal)
{
	uint32_t only = 0;
	size_t usable = 0;
	bool rivals_fresh = false;

	NODE_SET_EACH (slot, ordinal->nodes) {
		if (walk->room[slot]) {
			usable++;
			only = slot;
			rivals_fresh |= walk->plan->fresh.per_node[slot] > 0;
		}
	}
	if (usable > 1) {
		walk->roaming += rivals_fresh;
		return;
	}
	walk->fresh_room -= fresh_room_on(walk, only);
	walk->taken[only]++;
	walk->fresh_room += fresh_room_on(walk, only);
}

/* Returns false if the replicas limit each other in ways that the walk leaves out. */
static bool begin_walk(struct query *query, struct walk *walk)
{
	const struct volume_plan *plan = query->volumes;
	bool whole = !query->gathers && !query->gathering_count;

	*walk = (struct walk){
		.plan = plan,
		.room = ARENA_NEW(plan->arena, int64_t, query->slots),
		.taken = ARENA_NEW(plan->arena, int64_t, query->slots),
		.members = ARENA_NEW(plan->arena, int64_t, plan->sets.count),
		.mask = ARENA_NEW(plan->arena, uint8_t, query->slots),
	};
	for (size_t slot = 0; slot < query->slots; slot++)
		walk->room[slot] = query->fitting[slot];
	for (size_t i = 0; i < query->rule_count; i++)
		whole &= apply_node_rule(query, &query->rules[i], walk->room);
	for (uint32_t slot = 0; slot < query->slots; slot++) {
		walk->all_room += walk->room[slot];
		walk->fresh_room += fresh_room_on(walk, slot);
	}
	return whole;
}

/* Where the count ends if the replicas with new claims run out of room after `placed` ordinals. */
static struct replica_range end_by_fresh(const struct walk *walk, int64_t placed)
{
	const struct volume_plan *plan = walk->plan;
	int64_t after_last = placed ? plan->ordinals[placed - 1].position : 0;
	int64_t least = plan->fresh.exact ? MIN(walk->fresh_room - walk->roaming, plan->fresh.total) : 0;
	int64_t most = MIN(MIN(walk->fresh_room, plan->fresh.total), walk->all_room - placed);

	return (struct replica_range){ placed + MAX(least, 0), MAX(placed + most, after_last) };
}

struct replica_range volumes_count_ordinals(struct query *query, struct fit_limit *ret_limit)
{
	const struct volume_plan *plan = query->volumes;
	const int64_t made_at_once = query->pod.volumes.parallel ? query->pod.wanted : 0;
	int64_t *alike = ARENA_NEW(plan->arena, int64_t, plan->sets.count);
	struct walk walk;
	int64_t least = begin_walk(query, &walk) ? INT64_MAX : 0;

	for (size_t i = 0;; i++) {
		struct replica_range fresh = end_by_fresh(&walk, (int64_t)i);
		const struct ordinal *ordinal =
			i < plan->ordinal_count && !cancelled() ? &plan->ordinals[i] : NULL;
		int64_t room = 0;

		if (!ordinal || fresh.least < ordinal->position)
			least = MIN(least, fresh.least);
		if (!ordinal || fresh.most < ordinal->position) {
			*ret_limit = plan->fresh.limit;
			return (struct replica_range){ MIN(least, fresh.most), fresh.most };
		}
		NODE_SET_EACH (slot, ordinal->nodes)
			room += walk.room[slot];
		if (++alike[ordinal->nodes->id] > room) {
			*ret_limit = (struct fit_limit){ FIT_VOLUME, NULL, ordinal->limit };
			return (struct replica_range){ MIN(least, ordinal->position), ordinal->position };
		}
		if (least > ordinal->position &&
		    !is_sure(&walk, ordinal, room, MAX(ordinal->position + 1, made_at_once)))
			least = ordinal->position;
		take_room(&walk, ordinal);
	}
}

int64_t volumes_choose_nodes(struct query *query, int64_t replicas, int32_t *counts)
{
	const struct volume_plan *plan = query->volumes;
	int64_t *fresh = ARENA_NEW(plan->arena, int64_t, query->slots);
	size_t tied = 0;

	for (int64_t position = 0; position < replicas; position++) {
		bool is_tied = tied < plan->ordinal_count && plan->ordinals[tied].position == position;
		const struct node_set *nodes = is_tied ? plan->ordinals[tied++].nodes : plan->sets.open;
		uint32_t best = 0;

		NODE_SET_EACH (slot, nodes)
			if (query->fitting[slot] - counts[slot] > query->fitting[best] - counts[best] &&
			    (is_tied || fresh[slot] < plan->fresh.per_node[slot]) &&
			    !rules_refusing(query->rules, query->rule_count, slot))
				best = slot;
		if (!best || position + 1 - (int64_t)tied > plan->fresh.total || cancelled())
			return position;
		rules_place(query->rules, query->rule_count, best);
		counts[best]++;
		fresh[best] += !is_tied;
	}
	return replicas;
}

static int fewest_nodes_first(const void *left, const void *right)
{
	const struct ordinal *a = left, *b = right;

	return COMPARE(a->nodes->count, b->nodes->count) ?: COMPARE(a->position, b->position);
}

bool ordinals_assign(const struct volume_plan *plan, int32_t *counts)
{
	int64_t replicas = 0;
	size_t tied = 0;
	bool all = true;

	for (size_t slot = 0; slot < plan->query->slots; slot++)
		replicas += counts[slot];
	while (tied < plan->ordinal_count && plan->ordinals[tied].position < replicas)
		tied++;

	AUTO_FREE struct ordinal *ordinals = xmemdup(plan->ordinals, tied, sizeof(*ordinals));
	sort_array(ordinals, tied, sizeof(*ordinals), fewest_nodes_first);
	for (size_t i = 0; i < tied; i++) {
		uint32_t best = 0;

		/* Best is a node that has more replicas than it has new volumes for. */
		NODE_SET_EACH (slot, ordinals[i].nodes)
			if (counts[slot] && (!best || counts[slot] - plan->fresh.per_node[slot] >
			                                      counts[best] - plan->fresh.per_node[best]))
				best = slot;
		counts[best] -= best != 0;
		all &= best != 0;
	}
	return all;
}

bool volumes_accept(struct query *query, const int32_t *counts)
{
	const struct volume_plan *plan = query->volumes;
	int64_t fresh = 0;

	if (!volumes_tie_ordinals(query))
		return true;
	AUTO_FREE int32_t *left = xmemdup(counts, query->slots, sizeof(*counts));
	if (!ordinals_assign(plan, left))
		return false;
	for (size_t slot = 0; slot < query->slots; slot++) {
		if (left[slot] > plan->fresh.per_node[slot])
			return false;
		fresh += left[slot];
	}
	return fresh <= plan->fresh.total && (plan->fresh.exact || !fresh);
}
