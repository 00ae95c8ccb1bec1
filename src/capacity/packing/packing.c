#include "capacity/packing/packing.h"

#include <inttypes.h>

#include "capacity/query.h"

static void leave_out(struct packing *packing, const char *name)
{
	if (!strings_contain(&packing->uncounted, name))
		*ARENA_PUSH(&packing->arena, packing->uncounted.items, packing->uncounted.count) =
			arena_strdup(&packing->arena, name);
}

/* Takes the first nodes with room. False if they are too few, or if the role has rules. */
static bool place_role(struct cluster *copy, const struct role *role, struct packing *packing,
                       struct placement *placement)
{
	AUTO_FIT struct fit fit = { 0 };
	AUTO_QUERY struct query query;
	int64_t left = role->pod.wanted;

	query_begin(&query, copy, &role->pod);
	fit_count_only(copy, &role->pod, &fit);
	if (!left || fit.replicas < left)
		return !left;
	query_filter(&query);
	if (query.rule_count || query.gathers || role->topology_key)
		return false;
	for (size_t i = 0; i < fit.uncounted.count; i++)
		leave_out(packing, fit.uncounted.items[i]);

	int32_t *counts = ARENA_NEW(&query.arena, int32_t, query.slots);
	for (uint32_t slot = 0; slot < query.slots && left; slot++) {
		counts[slot] = (int32_t)MIN(left, query.fitting[slot]);
		left -= counts[slot];
		if (counts[slot])
			*ARENA_PUSH(&packing->arena, placement->items, placement->count) =
				(struct placed){ arena_strdup(&packing->arena, cluster_node_name(copy, slot)),
				                 slot, counts[slot] };
	}
	fit_reserve_on(copy, &role->pod, counts);
	return true;
}

void packing_find(const struct cluster *cluster, const struct job *job, struct packing *ret)
{
	*ret = (struct packing){ .verdict = VERDICT_UNDETERMINED };
	for (const struct role *role = job->roles; role < job->roles + job->role_count; role++) {
		AUTO_FIT struct fit fit = { 0 };

		fit_count_only(cluster, &role->pod, &fit);
		if (fit.accuracy != FIT_UNKNOWN && fit.replicas < role->pod.wanted) {
			ret->verdict = VERDICT_NO;
			ret->proof = "role";
			ret->why = arena_printf(&ret->arena, "%s wants %" PRId64 " and has room for %" PRId64,
			                        role->name, role->pod.wanted, fit.replicas);
			return;
		}
	}

	AUTO_CLUSTER struct cluster *copy = cluster_copy(cluster);
	struct placement *roles = ARENA_NEW(&ret->arena, struct placement, job->role_count);
	bool found = !job->topology_key;
	for (size_t i = 0; found && i < job->role_count; i++)
		found = place_role(copy, &job->roles[i], ret, &roles[i]);
	if (job->doubts.count)
		leave_out(ret, UNCOUNTED_DOUBTS);
	if (!found)
		leave_out(ret, UNCOUNTED_SEARCH);
	ret->roles = found ? roles : NULL;
	if (ret->uncounted.count)
		ret->why = found ? "it fits as far as can be counted" : "no packing was found";
	else
		ret->verdict = VERDICT_YES;
}

void packing_free(struct packing *packing)
{
	arena_free(&packing->arena);
	*packing = (struct packing){ 0 };
}

void packing_reserve(struct cluster *cluster, const struct job *job, const struct packing *packing)
{
	for (size_t i = 0; i < job->role_count; i++) {
		const struct placement *placement = &packing->roles[i];
		AUTO_FREE int32_t *counts = xcalloc(cluster_node_slots(cluster) + 1, sizeof(*counts));

		for (size_t j = 0; j < placement->count; j++)
			counts[placement->items[j].slot] = placement->items[j].pods;
		if (placement->count)
			fit_reserve_on(cluster, &job->roles[i].pod, counts);
	}
}
