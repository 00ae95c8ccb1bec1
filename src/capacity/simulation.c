#include "capacity/simulation.h"

#include "capacity/packing/search.h"

/* One resource's free amounts, copied when it is first needed. */
struct supply {
	const struct cluster_column *column;
	int64_t *free;
};

/* What assumed workloads take from one line of a quota. */
struct debt {
	const void *line;
	milli_t milli;
};

struct simulation {
	struct arena arena;
	const struct cluster *cluster;
	const struct node_order *order;
	VEC(struct supply) supplies;
	VEC(struct debt) debts;
};

struct need {
	int64_t *free;
	int64_t amount; /* for each replica; positive */
};

/* A component on its way through the nodes. */
struct placer {
	int64_t replicas;
	struct need *needs;
	size_t need_count;
	uint8_t *suitable;
	size_t next; /* in the node order. Room only shrinks, so a node once passed is never of use again. */
};

/* --- The order of nodes. --- */

static int compare_slots(const void *a, const void *b, void *cluster)
{
	return strcmp(cluster_node_name(cluster, *(const uint32_t *)a),
	              cluster_node_name(cluster, *(const uint32_t *)b));
}

/* Checking is a tenth of the work of sorting, and nodes seldom come or go. */
static bool order_holds(const struct cluster *cluster, const struct node_order *order)
{
	const uint8_t *flags = cluster_node_flags(cluster);
	size_t slots = cluster_node_slots(cluster), present = 0;
	const char *previous = NULL;

	for (size_t slot = 0; slot < slots; slot++)
		present += flags[slot] & NODE_PRESENT;
	for (size_t i = 0; i < order->count; i++) {
		if (order->slots[i] >= slots || !(flags[order->slots[i]] & NODE_PRESENT))
			return false;
		const char *name = cluster_node_name(cluster, order->slots[i]);
		if (previous && strcmp(previous, name) >= 0)
			return false;
		previous = name;
	}
	return present == order->count;
}

static void order_nodes(const struct cluster *cluster, struct node_order *order)
{
	const uint8_t *flags = cluster_node_flags(cluster);
	size_t slots = cluster_node_slots(cluster);

	order->slots = xrealloc(order->slots, slots + 1, sizeof(*order->slots));
	order->count = 0;
	for (size_t slot = 0; slot < slots; slot++)
		if (flags[slot] & NODE_PRESENT)
			order->slots[order->count++] = slot;
	qsort_r(order->slots, order->count, sizeof(*order->slots), compare_slots, (void *)cluster);
}

struct simulation *simulation_new(const struct cluster *cluster, struct node_order *order)
{
	struct simulation *simulation = xcalloc(1, sizeof(*simulation));

	if (!order_holds(cluster, order))
		order_nodes(cluster, order);
	simulation->cluster = cluster;
	simulation->order = order;
	return simulation;
}

void simulation_drop(struct simulation **simulation)
{
	if (!*simulation)
		return;
	arena_free(&(*simulation)->arena);
	free((*simulation)->supplies.at);
	free((*simulation)->debts.at);
	free(TAKE(*simulation));
}

/* --- Nodes. --- */

/* NULL if no node has the resource. */
static int64_t *free_amounts(struct simulation *simulation, const char *resource)
{
	const struct cluster_column *column = cluster_column(simulation->cluster, resource);
	size_t slots = cluster_node_slots(simulation->cluster);

	if (!column || slots == 0)
		return NULL;
	VEC_EACH (supply, &simulation->supplies)
		if (supply->column == column)
			return supply->free;

	int64_t *copy =
		memcpy(ARENA_NEW(&simulation->arena, int64_t, slots), column->free, slots * sizeof(*copy));
	*VEC_PUSH(&simulation->supplies) = (struct supply){ column, copy };
	return copy;
}

static void add_need(struct simulation *simulation, struct placer *placer, const char *resource,
                     int64_t amount)
{
	struct need need = { free_amounts(simulation, resource), amount };

	if (need.free)
		placer->needs[placer->need_count++] = need;
	else
		placer->next = simulation->order->count;
}

static struct placer placer_new(struct arena *arena, struct simulation *simulation,
                                const struct workload *workload)
{
	const struct resources *requests = &workload->resources.overhead;
	struct placer placer = {
		.replicas = workload->wanted,
		.needs = ARENA_NEW(arena, struct need, requests->count + 1),
		.suitable = ARENA_NEW(arena, uint8_t, cluster_node_slots(simulation->cluster)),
	};

	fit_suitable_nodes(simulation->cluster, workload, placer.suitable);
	add_need(simulation, &placer, "pods", 1);
	for (size_t i = 0; i < requests->count; i++)
		if (requests->items[i].milli > 0)
			add_need(simulation, &placer, requests->items[i].name,
			         resource_amount(&requests->items[i]));
	return placer;
}

/* How many replicas the node holds. */
static int64_t holds(const struct placer *placer, size_t slot)
{
	int64_t replicas = placer->suitable[slot] ? INT64_MAX : 0;

	for (size_t i = 0; replicas > 0 && i < placer->need_count; i++) {
		const struct need *need = &placer->needs[i];

		replicas =
			need->free[slot] < need->amount ? 0 : MIN(replicas, need->free[slot] / need->amount);
	}
	return replicas;
}

/* A negative count gives room back. */
static void take(const struct placer *placer, size_t slot, int64_t replicas)
{
	for (size_t i = 0; i < placer->need_count; i++)
		placer->needs[i].free[slot] -= replicas * placer->needs[i].amount;
}

/* Returns how many found a node. */
static int64_t place(const struct node_order *order, struct placer *placer, int64_t replicas)
{
	int64_t left = replicas;

	for (; placer->next < order->count; placer->next++) {
		size_t slot = order->slots[placer->next];
		int64_t here = holds(placer, slot);

		here = MIN(here, left);
		take(placer, slot, here);
		left -= here;
		if (left == 0)
			break;
	}
	return replicas - left;
}

static bool place_set(const struct node_order *order, struct placer *placers, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (place(order, &placers[i], placers[i].replicas) < placers[i].replicas)
			return false;
	return true;
}

/* Places many sets at once, if that moves no component off the node where it stands; else nothing. */
static bool repeat_set(const struct node_order *order, const struct placer *placers, size_t count,
                       int64_t sets)
{
	for (size_t i = 0; i < count; i++) {
		size_t slot = order->slots[placers[i].next];

		if (holds(&placers[i], slot) < sets * placers[i].replicas) {
			while (i-- > 0)
				take(&placers[i], order->slots[placers[i].next], -sets * placers[i].replicas);
			return false;
		}
		take(&placers[i], slot, sets * placers[i].replicas);
	}
	return true;
}

/* As if set by set, but in time that follows the nodes and not the sets. */
static int64_t place_sets(const struct node_order *order, struct placer *placers, size_t count, int64_t most)
{
	int64_t sets = 0;

	/* With one component, where one set ends and the next begins changes nothing. */
	if (count == 1)
		return place(order, placers, most * placers->replicas) / placers->replicas;
	while (sets < most && place_set(order, placers, count)) {
		sets++;
		for (int64_t step = 1; step <= most - sets && repeat_set(order, placers, count, step);
		     step *= 2)
			sets += step;
	}
	return sets;
}

/* --- Sets that first fit misses. --- */

static void add_stock(struct simulation *simulation, struct problem *problem, const struct placer *placers,
                      const int64_t *free)
{
	struct stock stock = { 0 };
	size_t users = 0;

	for (size_t role = 0; role < problem->role_count; role++) {
		for (size_t i = 0; i < placers[role].need_count; i++)
			if (placers[role].needs[i].free == free)
				stock.amounts[role] = placers[role].needs[i].amount;
		users += stock.amounts[role] > 0;
	}
	if (users < 2)
		return;
	stock.free = memcpy(ARENA_NEW(&simulation->arena, int64_t, problem->slots), free,
	                    problem->slots * sizeof(*free));
	*ARENA_PUSH(&simulation->arena, problem->stocks, problem->stock_count) = stock;
}

/* One set, in the room that is free now. */
static struct problem problem_of(struct simulation *simulation, const struct placer *placers, size_t count)
{
	struct problem problem = { .slots = cluster_node_slots(simulation->cluster), .role_count = count };

	for (size_t role = 0; role < count; role++) {
		problem.wanted[role] = (int32_t)placers[role].replicas;
		problem.room[role] = ARENA_NEW(&simulation->arena, int32_t, problem.slots);
		for (size_t i = placers[role].next; i < simulation->order->count; i++) {
			uint32_t slot = simulation->order->slots[i];
			int64_t replicas = holds(&placers[role], slot);

			problem.room[role][slot] = (int32_t)MIN(replicas, INT32_MAX);
		}
	}
	VEC_EACH (supply, &simulation->supplies)
		add_stock(simulation, &problem, placers, supply->free);
	return problem;
}

/* --- Quotas. --- */

static milli_t *debt_of(struct simulation *simulation, const void *line)
{
	VEC_EACH (debt, &simulation->debts)
		if (debt->line == line)
			return &debt->milli;

	struct debt *debt = VEC_PUSH(&simulation->debts);
	debt->line = line;
	return &debt->milli;
}

/* The lines that a set is charged to, each once, with the charge of the whole set. */
static size_t set_quota_lines(struct arena *arena, const struct cluster *cluster,
                              const struct component_set *set, struct quota_line **ret)
{
	struct quota_line *totals = NULL, *lines;
	size_t count = 0;

	for (const struct workload *each = set->components; each < set->components + set->count; each++) {
		if (each->wanted == 0)
			continue;
		for (size_t i = fit_quota_lines(arena, cluster, each, &lines); i-- > 0;) {
			size_t at = 0;

			while (at < count && totals[at].id != lines[i].id)
				at++;
			if (at == count)
				*ARENA_PUSH(arena, totals, count) =
					(struct quota_line){ .id = lines[i].id,
					                     .remaining = lines[i].remaining };
			totals[at].charge += lines[i].charge * each->wanted;
		}
	}
	*ret = totals;
	return count;
}

/* --- The two questions. --- */

void simulation_assume(struct simulation *simulation, const struct component_set *set)
{
	AUTO_ARENA struct arena arena = { 0 };
	struct quota_line *lines;

	for (size_t i = set_quota_lines(&arena, simulation->cluster, set, &lines); i-- > 0;)
		*debt_of(simulation, lines[i].id) += lines[i].charge;
	for (size_t i = 0; i < set->count; i++) {
		struct placer placer = placer_new(&arena, simulation, &set->components[i]);

		if (!place_set(simulation->order, &placer, 1))
			break;
	}
}

int32_t simulation_count_sets(struct simulation *simulation, const struct component_set *set)
{
	struct placer *placers = ARENA_NEW(&simulation->arena, struct placer, set->count);
	struct quota_line *lines;
	size_t count = 0;
	int64_t most = INT32_MAX;

	for (size_t i = set_quota_lines(&simulation->arena, simulation->cluster, set, &lines); i-- > 0;) {
		milli_t sets = (lines[i].remaining - *debt_of(simulation, lines[i].id)) / lines[i].charge;

		most = (int64_t)CLAMP(sets, 0, most);
	}
	for (size_t i = 0; i < set->count; i++)
		if (set->components[i].wanted > 0)
			placers[count++] = placer_new(&simulation->arena, simulation, &set->components[i]);
	if (count < 2)
		return (int32_t)place_sets(simulation->order, placers, count, most);

	const struct problem problem = problem_of(simulation, placers, count);
	const struct node_list nodes = { simulation->order->slots, simulation->order->count };
	return (int32_t)search_copies(&problem, nodes, place_sets(simulation->order, placers, count, most),
	                              most);
}
