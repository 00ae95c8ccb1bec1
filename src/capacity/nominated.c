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

void nominations_avoid(struct query *query, const uint8_t *groups, const char *topology_key,
                       enum fit_reason reason, const char *detail)
{
	const struct nominations *nominations = query->nominations;
	uint8_t *mask = NULL;

	for (size_t i = 0; nominations && i < nominations->count; i++) {
		const struct nominee *nominee = &nominations->items[i];

		if (!nominee->certain || !groups[nominee->group] ||
		    (topology_key && !query_domains(query, topology_key)[nominee->slot]))
			continue;
		if (!mask)
			mask = memset(ARENA_NEW(&query->arena, uint8_t, query->slots), 1, query->slots);
		mask[nominee->slot] = 0;
	}
	if (mask)
		query_narrow(query, mask, query_cause(query, reason, NULL, detail));
}
