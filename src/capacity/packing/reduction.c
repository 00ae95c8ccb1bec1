#include "capacity/packing/reduction.h"

#include <string.h>

void reduction_begin(struct reduction *reduction, const struct cluster *cluster, const struct job *job)
{
	*reduction = (struct reduction){
		.cluster = cluster,
		.job = job,
		.problem = { .slots = cluster_node_slots(cluster), .role_count = job->role_count },
	};
	reduction->queries = ARENA_NEW(&reduction->arena, struct query, job->role_count);
	for (size_t role = 0; role < job->role_count; role++) {
		reduction->merged_into[role] = role;
		if (job->roles[role].pod.wanted <= 0)
			continue;
		reduction->roles |= ROLE(role);
		query_begin(&reduction->queries[role], cluster, &job->roles[role].pod);
	}
}

void reduction_free(struct reduction *reduction)
{
	ROLE_EACH (role, reduction->roles)
		query_free(&reduction->queries[role]);
	arena_free(&reduction->arena);
}

/* Affinity and spreads are left to the ties: another role's pods can open a node that they close now. */
static void filter_alone(struct query *query)
{
	const struct workload pod = query->pod;

	query->pod.affinity.count = query->pod.spreads.count = 0;
	query_filter(query);
	query->pod.affinity = pod.affinity;
	query->pod.spreads = pod.spreads;
}

/* --- Stocks. --- */

/* The volumes that wait for a claim may suit one role, another or both. */
bool limit_adds_up(const struct fit_limit *limit)
{
	return limit->reason != FIT_VOLUME;
}

static bool same_amounts(const struct problem *problem, const int64_t *a, const int64_t *b)
{
	return a == b || memcmp(a, b, problem->slots * sizeof(*a)) == 0;
}

/* Roles that see the same amounts under one name share a stock. */
static void add_need(struct reduction *reduction, size_t role, const struct need *need)
{
	struct problem *problem = &reduction->problem;
	size_t i = 0;

	if (!need->free || !limit_adds_up(&need->limit))
		return;
	while (i < problem->stock_count && (strcmp(problem->stocks[i].name, need->name) != 0 ||
	                                    !same_amounts(problem, problem->stocks[i].free, need->free)))
		i++;
	if (i == problem->stock_count)
		*ARENA_PUSH(&reduction->arena, problem->stocks, problem->stock_count) =
			(struct stock){ need->name, &need->limit, need->free };
	problem->stocks[i].amounts[role] = MAX(problem->stocks[i].amounts[role], need->amount);
}

static void widen_stock(struct reduction *reduction, struct stock *stock, const struct stock *other)
{
	int64_t *larger = ARENA_NEW(&reduction->arena, int64_t, reduction->problem.slots);

	for (size_t slot = 0; slot < reduction->problem.slots; slot++)
		larger[slot] = MAX(stock->free[slot], other->free[slot]);
	stock->free = larger;
	ROLE_EACH (role, reduction->roles)
		stock->amounts[role] = MAX(stock->amounts[role], other->amounts[role]);
}

/* Roles can see different amounts of one thing, as when room is kept from some of them for a nominated pod.
 * All of them together then have at most the largest. */
static void join_stocks(struct reduction *reduction)
{
	struct problem *problem = &reduction->problem;
	const size_t count = problem->stock_count;
	bool *joined = ARENA_NEW(&reduction->arena, bool, count);

	for (size_t i = 0; i < count && !cancelled(); i++) {
		struct stock all = problem->stocks[i];

		for (size_t j = i + 1; !joined[i] && j < count; j++) {
			if (strcmp(problem->stocks[j].name, all.name) == 0) {
				widen_stock(reduction, &all, &problem->stocks[j]);
				joined[j] = reduction->inexact = true;
			}
		}
		if (all.free != problem->stocks[i].free)
			*ARENA_PUSH(&reduction->arena, problem->stocks, problem->stock_count) = all;
	}
}

/* A role's room already accounts for a stock that no other uses. */
static void drop_private_stocks(struct problem *problem)
{
	size_t kept = 0;

	for (size_t i = 0; i < problem->stock_count; i++) {
		size_t users = 0;

		ROLE_EACH (role, problem_roles(problem))
			users += problem->stocks[i].amounts[role] > 0;
		if (users > 1)
			problem->stocks[kept++] = problem->stocks[i];
	}
	problem->stock_count = kept;
}

/* --- Roles that are alike. --- */

static bool are_alike(const struct problem *problem, size_t a, size_t b)
{
	const role_set both = ROLE(a) | ROLE(b);

	for (size_t i = 0; i < problem->stock_count; i++)
		if (problem->stocks[i].amounts[a] != problem->stocks[i].amounts[b])
			return false;
	for (const struct tie *tie = problem->ties; tie < problem->ties + problem->tie_count; tie++) {
		role_set carriers = tie->carriers & both, matched = tie->matched & both;

		if ((carriers && (carriers != both || tie->kind == TIE_GROUPS)) ||
		    (matched && matched != both))
			return false;
	}
	return memcmp(problem->room[a], problem->room[b], problem->slots * sizeof(int32_t)) == 0;
}

static void merge_roles(struct reduction *reduction)
{
	struct problem *problem = &reduction->problem;

	ROLE_EACH (role, reduction->roles) {
		size_t first = 0;

		while (first < role && !(problem->wanted[first] && are_alike(problem, first, role)))
			first++;
		if (first == role)
			continue;
		reduction->merged_into[role] = first;
		problem->wanted[first] += problem->wanted[role];
		problem->wanted[role] = 0;
	}
	for (size_t i = 0; i < problem->tie_count; i++) {
		problem->ties[i].carriers &= problem_roles(problem);
		problem->ties[i].matched &= problem_roles(problem);
	}
}

/* --- Nodes. --- */

struct named_slot {
	const char *name;
	uint32_t slot;
};

static int by_name(const void *left, const void *right)
{
	return strcmp(((const struct named_slot *)left)->name, ((const struct named_slot *)right)->name);
}

/* By name, so that a packing does not depend on the order in which the nodes were learnt. */
static void list_nodes(struct reduction *reduction)
{
	const struct problem *problem = &reduction->problem;
	AUTO_FREE struct named_slot *named = xcalloc(problem->slots + 1, sizeof(*named));
	uint32_t *slots = ARENA_NEW(&reduction->arena, uint32_t, problem->slots);
	size_t count = 0;

	for (uint32_t slot = 0; slot < problem->slots; slot++) {
		int32_t any = 0;

		ROLE_EACH (role, reduction->roles)
			any |= problem->room[role][slot];
		if (any)
			named[count++] =
				(struct named_slot){ cluster_node_name(reduction->cluster, slot), slot };
	}
	sort_array(named, count, sizeof(*named), by_name);
	for (size_t i = 0; i < count; i++)
		slots[i] = named[i].slot;
	reduction->nodes = (struct node_list){ slots, count };
}

void reduction_finish(struct reduction *reduction)
{
	struct problem *problem = &reduction->problem;

	ROLE_EACH (role, reduction->roles) {
		struct query *query = &reduction->queries[role];

		filter_alone(query);
		problem->wanted[role] = (int32_t)query->pod.wanted;
		problem->room[role] = query->fitting;
		for (size_t i = 0; i < query->need_count; i++)
			add_need(reduction, role, &query->needs[i]);
	}
	join_stocks(reduction);
	add_ties(reduction);
	add_confirmation(reduction);
	if (!problem->confirm)
		merge_roles(reduction);
	drop_private_stocks(problem);
	list_nodes(reduction);
}
