/* From each node's room to a number of replicas. */
#include "capacity/query.h"
#include "capacity/volumes/volumes.h"

/* The domains of each affinity term and gathering. The replicas stay in the cell of nodes that share them
 * all. */
struct cells {
	const uint32_t **domains;
	size_t count;
};

static int compare_cells(const struct cells *cells, uint32_t a, uint32_t b)
{
	for (size_t i = 0; i < cells->count; i++)
		if (cells->domains[i][a] != cells->domains[i][b])
			return COMPARE(cells->domains[i][a], cells->domains[i][b]);
	return 0;
}

static int by_cell(const void *left, const void *right, void *cells)
{
	uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;

	return compare_cells(cells, a, b) ?: COMPARE(a, b);
}

/* Narrows the candidates to the cell that takes most, and returns the least that any takes in which the first
 * replica could land. */
static int64_t choose_cell(struct query *query, uint32_t *nodes, struct candidates *candidates)
{
	struct cells cells = { 0 };
	const size_t count = candidates->count;
	int64_t least = INT64_MAX, most = 0;

	for (size_t i = 0; query->gathers && i < query->pod.affinity.count; i++)
		*ARENA_PUSH(&query->arena, cells.domains, cells.count) =
			query_domains(query, query->pod.affinity.items[i].topology_key);
	for (size_t i = 0; i < query->gathering_count; i++)
		*ARENA_PUSH(&query->arena, cells.domains, cells.count) = query->gatherings[i].domains;
	qsort_r(nodes, count, sizeof(*nodes), by_cell, &cells);
	for (size_t start = 0, end = 0; start < count; start = end) {
		while (end < count && compare_cells(&cells, nodes[start], nodes[end]) == 0)
			end++;

		struct candidates cell = { nodes + start, end - start, query->fitting };
		struct replica_range range =
			replica_range_count(query->rules, query->rule_count, &cell, NULL);
		if (range.most)
			least = MIN(least, range.least);
		if (range.most > most) {
			most = range.most;
			*candidates = cell;
		}
	}

	uint8_t *chosen = ARENA_NEW(&query->arena, uint8_t, query->slots);
	for (size_t i = 0; i < candidates->count; i++)
		chosen[candidates->nodes[i]] = 1;
	struct fit_limit limit = query->gathers
	                                 ? (struct fit_limit){ FIT_POD_AFFINITY, NULL,
		                                               query->pod.affinity.items[0].topology_key }
	                                 : query->gatherings[0].limit;
	query_narrow(query, chosen, query_cause(query, limit.reason, limit.resource, limit.detail));
	return least;
}

static struct replica_range count_alike(struct query *query)
{
	const bool gathers = query->gathers || query->gathering_count;
	int64_t total = 0;

	if (!query->rule_count && !gathers) {
		for (size_t slot = 0; slot < query->slots; slot++)
			total += query->fitting[slot];
		return (struct replica_range){ total, total };
	}

	uint32_t *nodes = ARENA_NEW(&query->arena, uint32_t, query->slots);
	struct candidates candidates = { .nodes = nodes, .fitting = query->fitting };
	for (uint32_t slot = 0; slot < query->slots; slot++)
		if (query->fitting[slot])
			nodes[candidates.count++] = slot;

	int64_t least = gathers ? choose_cell(query, nodes, &candidates) : INT64_MAX;
	struct replica_range range =
		replica_range_count(query->rules, query->rule_count, &candidates, query->blame);
	range.least = MIN(range.least, least);
	return range;
}

struct replica_range count_replicas(struct query *query)
{
	struct fit_limit limit;

	if (!volumes_tie_ordinals(query))
		return count_alike(query);

	struct replica_range tied = volumes_count_ordinals(query, &limit), range = count_alike(query);
	if (tied.most < range.most) {
		uint8_t cause = query_cause(query, limit.reason, limit.resource, limit.detail);

		for (size_t slot = 0; slot < query->slots; slot++)
			if (query->fitting[slot])
				query->blame[slot] = cause;
	}
	return (struct replica_range){ MIN(tied.least, range.least), MIN(tied.most, range.most) };
}
