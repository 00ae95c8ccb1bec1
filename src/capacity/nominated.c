#include "capacity/nominated.h"

/* A stored pod does not make way for itself. */
static uint32_t own_row(struct query *query)
{
	const struct workload *pod = &query->pod;

	if (!pod->stored)
		return 0;
	return intern_find(&query->cluster->pods,
	                   str_of(arena_printf(&query->arena, "%s/%s", pod->namespace, pod->name ?: "")));
}

void nominations_find(struct query *query)
{
	const struct cluster *cluster = query->cluster;
	struct nominations found = { 0 };

	query->nominations = NULL;
	if (!cluster->nominated_pods || query->pod.node_name)
		return;
	uint32_t self = own_row(query);
	VEC_EACH (pending, &cluster->pending) {
		const struct nomination *promise = &pending->nomination;

		if (promise->node && pending->pod != self &&
		    (query->priority_unknown || promise->priority >= query->priority.value))
			*ARENA_PUSH(&query->arena, found.items, found.count) =
				(struct nominee){ promise->node, promise->group,
				                  pod_row(cluster, pending->pod),
				                  promise->certain && !query->priority_unknown };
	}
	if (!found.count)
		return;
	query->nominations = ARENA_NEW(&query->arena, struct nominations, 1);
	*query->nominations = found;
}

const int64_t *nominations_take(struct query *query, const char *resource, const int64_t *free)
{
	const struct nominations *nominations = query->nominations;

	if (!nominations || !free)
		return free;
	int64_t *left = ARENA_NEW(&query->arena, int64_t, query->slots);
	memcpy(left, free, query->slots * sizeof(*left));
	for (size_t i = 0; i < nominations->count; i++) {
		const struct nominee *nominee = &nominations->items[i];
		__int128 amount = amounts_find(query->cluster, nominee->row->requests, resource);

		if (nominee->certain && amount > 0)
			left[nominee->slot] = (int64_t)MAX(left[nominee->slot] - amount, -INT64_MAX);
	}
	return left;
}

/* A mask of the nodes that have none of the groups' nominees; NULL if that is all of them. */
static uint8_t *without_nominees(struct query *query, const uint8_t *groups, const char *topology_key)
{
	const struct nominations *nominations = query->nominations;
	uint8_t *mask = NULL;

	for (size_t i = 0; i < nominations->count; i++) {
		const struct nominee *nominee = &nominations->items[i];

		if (!nominee->certain || !groups[nominee->group] ||
		    (topology_key && !query_domains(query, topology_key)[nominee->slot]))
			continue;
		if (!mask)
			mask = memset(ARENA_NEW(&query->arena, uint8_t, query->slots), 1, query->slots);
		mask[nominee->slot] = 0;
	}
	return mask;
}

static bool any_bound(struct query *query, const uint8_t *groups, const char *topology_key)
{
	const int32_t *pods = groups_count(&query->arena, query->cluster, groups);
	const uint32_t *domains = query_domains(query, topology_key);

	for (size_t slot = 0; slot < query->slots; slot++)
		if (pods[slot] && domains[slot])
			return true;
	return false;
}

void nominations_avoid(struct query *query, const uint8_t *groups, const char *topology_key,
                       enum fit_reason reason, const char *detail)
{
	struct nominations *nominations = query->nominations;

	if (!nominations)
		return;
	const uint8_t *mask = without_nominees(query, groups, topology_key);
	if (reason == FIT_EXISTING_ANTI_AFFINITY) {
		nominations->bound_pod_repels |= any_bound(query, groups, topology_key);
		if (mask)
			*ARENA_PUSH(&query->arena, nominations->repelling, nominations->repelling_count) =
				(struct finding){ query_cause(query, reason, NULL, detail), mask };
	} else if (mask) {
		query_narrow(query, mask, query_cause(query, reason, NULL, detail));
	}
}

void nominations_finish(struct query *query)
{
	const struct nominations *nominations = query->nominations;

	if (!nominations)
		return;
	/* The scheduler decides before it looks at any nominee whether to run its affinity filter at all. It
	 * does so only for a pod that has terms of its own, or that a bound pod repels. */
	if (query->pod.affinity.count || query->pod.anti_affinity.count || nominations->bound_pod_repels)
		for (size_t i = 0; i < nominations->repelling_count; i++)
			query_narrow(query, nominations->repelling[i].passes,
			             nominations->repelling[i].cause);
	nominations_finish_spreads(query);
}
