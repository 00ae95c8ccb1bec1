#include "advice/victims.h"

#include "advice/budgets.h"
#include "base/cancel.h"
#include "capacity/volumes/volumes.h"

enum {
	STEPS_MAX = 300 * 1000 * 1000, /* a step is a look at one node's cost */
	STEPS_PER_RESIDENT = 8,
	SAMPLE_LEAST = 100, /* the scheduler stops at this many candidate nodes, or at a tenth of the nodes */
};

/* What one more replica on a node takes. The scheduler prefers the least of each field in turn. */
struct cost {
	enum {
		COST_NOTHING,
		COST_VICTIMS,
		COST_IMPOSSIBLE,
		COST_STALE,
	} kind;
	int32_t violations;
	int32_t highest_priority;
	int32_t victims;
	int64_t priority_sum; /* of priorities that are shifted to be positive */
	uint32_t started_s;   /* of the most important victim; here later is better */
	bool tied;            /* the order of pods that are equally important decides */
};

struct watchers {
	uint32_t *slots;
	size_t count;
};

struct simulation {
	struct scene *scene;
	struct victims *victims;
	struct budgets budgets;
	struct watchers *watchers; /* for each budget, the nodes on which a trial has met it */
	uint8_t *watched;          /* for each slot: whether it is among those */
	__int128 *left;            /* of each need, for each slot */
	__int128 *trial;           /* the same for the node on trial */
	struct cost *costs;
	uint32_t *nodes; /* the open ones */
	uint32_t node_count, cursor;
	struct cost tie; /* the highest cost at which nodes tied and some are still left; of kind COST_NOTHING
	                    if none */
	bool independent, budgets_changed, had_choice;
};

static inline int compare_costs(const struct cost *a, const struct cost *b)
{
	return COMPARE(a->kind, b->kind) ?: COMPARE(a->violations, b->violations) ?: COMPARE(a->highest_priority, b->highest_priority)
	       ?: COMPARE(a->priority_sum, b->priority_sum) ?: COMPARE(a->victims, b->victims) ?: COMPARE(b->started_s, a->started_s);
}

/* --- One node. --- */

static bool tally_passes(const struct scene *scene, const struct tally *tally, uint32_t slot, int64_t anchors)
{
	uint32_t domain = tally->domains[slot];
	int64_t pods = domain ? tally->pods[domain] - tally->lifted : 0;

	if (tally->kind == TALLY_APART)
		return !pods;
	if (tally->kind == TALLY_NEAR)
		return pods || (domain && scene->self_affine && !anchors);
	return pods < MIN(tally->rule->min, pods) + tally->rule->max_skew;
}

static bool fits(const struct simulation *simulation, uint32_t slot)
{
	const struct scene *scene = simulation->scene;
	int64_t anchors = scene->anchors;

	for (size_t i = 0; i < scene->need_count; i++)
		if (simulation->trial[i] < scene->needs[i].amount)
			return false;
	for (size_t i = 0; i < scene->tally_count; i++)
		anchors -= scene->tallies[i].kind == TALLY_NEAR ? scene->tallies[i].lifted : 0;
	for (size_t i = 0; i < scene->tally_count; i++)
		if (!tally_passes(scene, &scene->tallies[i], slot, anchors))
			return false;
	return true;
}

/* `sign` is 1 to take the pod off the node on trial, and -1 to put it back. */
static void lift(struct simulation *simulation, struct resident *resident, int sign)
{
	struct scene *scene = simulation->scene;

	resident->victim = sign > 0;
	for (size_t i = 0; i < scene->need_count; i++)
		simulation->trial[i] += sign * resident->frees[i];
	for (size_t i = 0; i < scene->tally_count; i++)
		scene->tallies[i].lifted += sign * tally_counts(&scene->tallies[i], resident);
}

/* Unlike the Eviction API, the scheduler takes an empty selector to match nothing, and a pod without labels
 * to be in no budget. */
static bool binds_scheduler(const struct simulation *simulation, const struct budget_list *list, size_t index,
                            const struct resident *resident)
{
	return list->labelled && list->items[index]->record->pods.count &&
	       !budget_has_released(&simulation->budgets, list->items[index], resident->pod);
}

/* Each budget is spent on the most important pods first, whether or not they end as victims. */
static void mark_violating(struct simulation *simulation, uint32_t slot)
{
	struct arena *arena = &simulation->scene->query.arena;

	RESIDENT_EACH(resident, simulation->scene, slot)
	{
		const struct budget_list *list = budgets_of(&simulation->budgets, resident->group);

		resident->violating = false;
		for (size_t i = 0; i < list->count && !resident->gone; i++)
			if (binds_scheduler(simulation, list, i, resident))
				resident->violating |= ++list->items[i]->tried > list->items[i]->left;
	}
	RESIDENT_EACH(resident, simulation->scene, slot)
	{
		const struct budget_list *list = budgets_of(&simulation->budgets, resident->group);

		for (size_t i = 0; i < list->count; i++) {
			struct watchers *watchers =
				&simulation->watchers[list->items[i] - simulation->budgets.all];

			list->items[i]->tried = 0;
			if (!simulation->watched[slot])
				*ARENA_PUSH(arena, watchers->slots, watchers->count) = slot;
		}
	}
	simulation->watched[slot] = 1;
}

static void reprieve(struct simulation *simulation, uint32_t slot, bool violating)
{
	RESIDENT_EACH(resident, simulation->scene, slot)
	{
		if (resident->gone || resident->violating != violating)
			continue;
		lift(simulation, resident, -1);
		if (!fits(simulation, slot))
			lift(simulation, resident, 1);
	}
}

static struct cost cost_of_victims(const struct scene *scene, uint32_t slot)
{
	struct cost cost = { COST_VICTIMS };
	const struct resident *previous = NULL;

	RESIDENT_EACH(resident, scene, slot)
	{
		if (resident->gone)
			continue;
		cost.tied |=
			previous && previous->priority == resident->priority &&
			previous->started_s == resident->started_s &&
			(previous->victim != resident->victim || previous->violating != resident->violating);
		previous = resident;
		if (!resident->victim)
			continue;
		if (!cost.victims++) {
			cost.highest_priority = resident->priority;
			cost.started_s = resident->started_s;
		}
		cost.violations += resident->violating;
		cost.priority_sum += (int64_t)resident->priority - INT32_MIN;
	}
	return cost;
}

/* Lifts all residents, then puts back each one that leaves room: those that a budget protects first, and the
 * more important before the less. The victims stay lifted. */
static struct cost try_node(struct simulation *simulation, uint32_t slot)
{
	struct scene *scene = simulation->scene;
	const size_t needs = scene->need_count;

	memcpy(simulation->trial, simulation->left + slot * needs, needs * sizeof(*simulation->trial));
	for (size_t i = 0; i < scene->tally_count; i++)
		scene->tallies[i].lifted = 0;
	simulation->victims->steps +=
		STEPS_PER_RESIDENT * (int64_t)(1 + scene->first[slot + 1] - scene->first[slot]);
	if (fits(simulation, slot))
		return (struct cost){ COST_NOTHING };
	RESIDENT_EACH(resident, scene, slot)
	if (!resident->gone)
		lift(simulation, resident, 1);
	if (!fits(simulation, slot))
		return (struct cost){ COST_IMPOSSIBLE };
	scene_sort(scene, slot);
	if (simulation->budgets.count) {
		mark_violating(simulation, slot);
		reprieve(simulation, slot, true);
	}
	reprieve(simulation, slot, false);
	return cost_of_victims(scene, slot);
}

/* --- Taking a node. --- */

/* The disruption controller takes a healthy pod that is gone out of what its budgets allow. */
static void charge_budgets(struct simulation *simulation, const struct resident *resident)
{
	const struct cluster *cluster = simulation->scene->query.cluster;
	const struct budget_list *list = budgets_of(&simulation->budgets, resident->group);

	if (!list->count || standing_of(cluster, pod_row(cluster, resident->pod)).flags & STANDING_UNREADY)
		return;
	for (size_t i = 0; i < list->count; i++) {
		struct budget *budget = list->items[i];

		if (!budget->left || !binds_scheduler(simulation, list, i, resident) ||
		    --budget->left >= simulation->scene->most_residents)
			continue;

		const struct watchers *watchers = &simulation->watchers[budget - simulation->budgets.all];
		for (size_t j = 0; j < watchers->count; j++)
			simulation->costs[watchers->slots[j]].kind = COST_STALE;
		simulation->budgets_changed |= watchers->count > 1;
	}
}

/* Takes the lifted pods out of a tally and adds the replica, then marks the nodes to which that may matter.
 */
static void settle_tally(struct simulation *simulation, struct tally *tally, uint32_t slot)
{
	struct scene *scene = simulation->scene;
	uint32_t domain = tally->domains[slot];
	bool near = tally->kind == TALLY_NEAR, spread = tally->kind == TALLY_SPREAD;
	int32_t change = (spread || (near && scene->self_affine)) - tally->lifted;

	if (!domain || !change)
		return;
	int64_t fewest = MIN(tally->pods[domain], tally->pods[domain] + change);
	bool everywhere =
		spread || (near && scene->anchors <= (int64_t)scene->most_residents * WORKLOAD_MAX_RULES);

	tally->pods[domain] += change;
	scene->anchors += near ? change : 0;
	if (spread)
		rule_settle(tally->rule, tally->min_domains);
	if (!spread && fewest > scene->most_residents)
		return;
	for (size_t other = 0; other < scene->query.slots; other++)
		if (everywhere || tally->domains[other] == domain)
			simulation->costs[other].kind = COST_STALE;
}

static void take_node(struct arena *arena, struct simulation *simulation, uint32_t slot)
{
	struct scene *scene = simulation->scene;
	struct victims *victims = simulation->victims;
	struct cost cost = try_node(simulation, slot);

	RESIDENT_EACH(resident, scene, slot)
	{
		if (cost.kind != COST_VICTIMS || resident->gone || !resident->victim)
			continue;
		resident->gone = true;
		*ARENA_PUSH(arena, victims->items, victims->count) =
			(struct victim){ resident->pod, slot, resident->priority, resident->violating };
		charge_budgets(simulation, resident);
	}
	for (size_t i = 0; i < scene->need_count; i++)
		simulation->left[slot * scene->need_count + i] =
			simulation->trial[i] - scene->needs[i].amount;
	for (size_t i = 0; i < scene->tally_count; i++)
		settle_tally(simulation, &scene->tallies[i], slot);
	rules_place(scene->rules, scene->rule_count, slot);
	simulation->costs[slot].kind = COST_STALE;
}

/* --- Choosing a node. --- */

struct pick {
	uint32_t slot; /* 0 if no node will do */
	uint32_t next; /* where in the open nodes to go on */
	struct cost cost;
	size_t candidates, equals;
	bool pods_tied;
};

/* A node with room is taken at once. The search for one goes round, which spreads the replicas. */
static struct pick pick_node(struct simulation *simulation, const int32_t *allowed, const int32_t *counts)
{
	const struct scene *scene = simulation->scene;
	const uint32_t count = simulation->node_count;
	struct pick pick = { .cost.kind = COST_IMPOSSIBLE };
	uint32_t looked = 0;

	for (uint32_t at = simulation->cursor; looked < count && pick.cost.kind != COST_NOTHING; looked++) {
		uint32_t slot = simulation->nodes[at];
		struct cost *cost = &simulation->costs[slot];

		at = at + 1 == count ? 0 : at + 1;
		if (cost->kind == COST_IMPOSSIBLE || (allowed && counts[slot] >= allowed[slot]) ||
		    (scene->rule_count && rules_refusing(scene->rules, scene->rule_count, slot)))
			continue;
		if (cost->kind == COST_STALE && (*cost = try_node(simulation, slot)).kind == COST_IMPOSSIBLE)
			continue;

		int order = compare_costs(cost, &pick.cost);
		pick.candidates++;
		pick.pods_tied |= cost->tied;
		pick.equals = order < 0 ? 1 : pick.equals + !order;
		if (order < 0) {
			pick.slot = slot;
			pick.next = at;
			pick.cost = *cost;
		}
	}
	simulation->victims->steps += looked;
	return pick;
}

static bool one_node_each(const struct scene *scene, const uint32_t *domains)
{
	const struct query *query = &scene->query;
	AUTO_FREE uint8_t *seen =
		xcalloc(intern_bound(&query->cluster->node_labels.values) + query->slots, 1);

	for (size_t slot = 0; slot < query->slots; slot++)
		if (scene->open[slot] && domains[slot] && seen[domains[slot]]++)
			return false;
	return true;
}

/* Whether a replica on one node changes nothing for the others. */
static bool nodes_are_independent(const struct scene *scene)
{
	for (size_t i = 0; i < scene->tally_count; i++)
		if (scene->tallies[i].kind != TALLY_APART || !one_node_each(scene, scene->tallies[i].domains))
			return false;
	for (size_t i = 0; i < scene->rule_count; i++)
		if (scene->query.causes[scene->rules[i].cause].reason != FIT_POD_ANTI_AFFINITY ||
		    !one_node_each(scene, scene->rules[i].domains))
			return false;
	return true;
}

/* Among independent nodes a tie ceases to matter once all that cost as little have been taken. */
static void outgrow_tie(struct simulation *simulation, const struct pick *pick)
{
	if (compare_costs(&pick->cost, &simulation->tie) > 0 && simulation->independent)
		simulation->tie = (struct cost){ COST_NOTHING };
}

static void note_open_choices(struct simulation *simulation, const struct pick *pick)
{
	unsigned *open = &simulation->victims->open;

	if (pick->cost.kind == COST_NOTHING) {
		simulation->had_choice |= !simulation->independent;
		return;
	}
	outgrow_tie(simulation, pick);
	if (pick->equals > 1 && compare_costs(&pick->cost, &simulation->tie) > 0)
		simulation->tie = pick->cost;
	*open |= (pick->pods_tied ? OPEN_TIE : 0) | (pick->candidates > SAMPLE_LEAST ? OPEN_SAMPLE : 0) |
	         (simulation->had_choice ? OPEN_ORDER : 0) | (simulation->budgets_changed ? OPEN_BUDGETS : 0);
}

/* What the scheduler heeds and this simulation does not. */
static unsigned simplifications(const struct scene *scene)
{
	const struct query *query = &scene->query;
	unsigned open = query->gathering_count || volumes_tie_ordinals(query) ? OPEN_VOLUMES : 0;

	for (size_t i = 0; i < scene->tally_count; i++)
		open |= scene->tallies[i].mark > MARK_CONFLICT ? OPEN_VOLUMES : 0;
	return open | (query_left_out(query, UNCOUNTED_NOMINATED) || scene->forgets_ports ||
	                               (scene->loose && memchr(scene->loose, 1, query->finding_count))
	                       ? OPEN_ORDER
	                       : 0);
}

int64_t victims_simulate(struct arena *arena, struct scene *scene, int64_t replicas, const int32_t *allowed,
                         int32_t *counts, struct victims *victims)
{
	struct query *query = &scene->query;
	struct simulation simulation = {
		scene,
		victims,
		.independent = nodes_are_independent(scene),
		.left = ARENA_NEW(&query->arena, __int128, query->slots * scene->need_count),
		.trial = ARENA_NEW(&query->arena, __int128, scene->need_count),
		.nodes = ARENA_NEW(&query->arena, uint32_t, query->slots),
		.costs = ARENA_NEW(&query->arena, struct cost, query->slots),
	};
	int64_t placed = 0;

	budgets_begin(&simulation.budgets, query->cluster);
	simulation.watchers = ARENA_NEW(&query->arena, struct watchers, simulation.budgets.count);
	simulation.watched = ARENA_NEW(&query->arena, uint8_t, query->slots);
	for (uint32_t slot = 0; slot < query->slots; slot++) {
		if (scene->open[slot])
			simulation.nodes[simulation.node_count++] = slot;
		simulation.costs[slot].kind = COST_STALE;
		for (size_t i = 0; i < scene->need_count; i++)
			simulation.left[slot * scene->need_count + i] =
				scene->needs[i].free ? scene->needs[i].free[slot] : 0;
	}
	for (; placed < replicas; placed++) {
		victims->gave_up = victims->steps > STEPS_MAX || cancelled();
		struct pick pick =
			victims->gave_up ? (struct pick){ 0 } : pick_node(&simulation, allowed, counts);

		if (!pick.slot)
			break;
		note_open_choices(&simulation, &pick);
		take_node(arena, &simulation, pick.slot);
		counts[pick.slot]++;
		simulation.cursor = pick.next;
	}
	if (simulation.tie.kind) {
		struct pick next = pick_node(&simulation, allowed, counts);

		outgrow_tie(&simulation, &next);
		victims->open |= simulation.tie.kind ? OPEN_TIE : 0;
	}
	victims->open |= simplifications(scene);
	budgets_free(&simulation.budgets);
	return placed;
}
