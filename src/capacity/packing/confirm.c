/* Checks a packing against what stocks and ties cannot say: volumes, devices, and room that is kept for
 * nominated pods. */
#include "capacity/devices/devices.h"
#include "capacity/packing/reduction.h"
#include "capacity/volumes/volumes.h"

enum {
	COPY_COST = 20000, /* of an empty cluster */
	QUERY_COST = 2000,
};

static bool rules_take(struct query *query, uint32_t slot, int32_t pods)
{
	for (; query->rule_count && pods > 0; pods--) {
		if (rules_refusing(query->rules, query->rule_count, slot))
			return false;
		rules_place(query->rules, query->rule_count, slot);
	}
	return true;
}

/* Whether the role's pods have room on their nodes, now that earlier roles are bound. Its rules about other
 * pods are the ties' business, since they depend on the order. */
static bool bind_role(struct cluster *copy, const struct query *before, const struct workload *workload,
                      const int32_t *counts)
{
	struct workload pod = *workload;
	const struct shared_need *tightest;
	AUTO_QUERY struct query query;

	pod.affinity.count = pod.anti_affinity.count = pod.spreads.count = 0;
	query_begin(&query, copy, &pod);
	query_filter(&query);
	for (size_t slot = 0; slot < query.slots; slot++)
		if (counts[slot] > query.fitting[slot] || !rules_take(&query, (uint32_t)slot, counts[slot]))
			return false;
	for (size_t i = 0; i < query.uncounted.count; i++)
		if (!query_left_out(before, query.uncounted.items[i]))
			return false;
	if (query_shared_room(&query, &tightest) < pod.wanted)
		return false;
	fit_reserve_on(copy, &pod, counts);
	return true;
}

/* The lowest priority goes first, as it has to make way for most nominated pods. */
static bool replay(const struct reduction *reduction, pod_counts counts, struct budget *budget)
{
	const struct query *queries = reduction->queries;

	if (!spend(budget, COPY_COST + cluster_bound_pods(reduction->cluster)))
		return false;

	AUTO_CLUSTER struct cluster *copy = cluster_copy(reduction->cluster);
	for (role_set left = reduction->roles; left;) {
		size_t next = (size_t)__builtin_ctzll(left);

		ROLE_EACH (role, left)
			next = queries[role].priority.value < queries[next].priority.value ? role : next;
		left &= ~ROLE(next);
		spend(budget, QUERY_COST + 4 * reduction->problem.slots);
		if (!bind_role(copy, &queries[next], &reduction->job->roles[next].pod, counts[next]))
			return false;
	}
	return true;
}

static bool confirm(const void *context, pod_counts counts, struct budget *budget)
{
	const struct reduction *reduction = context;
	struct query *queries[JOB_MAX_ROLES];
	const int32_t *own[JOB_MAX_ROLES];
	size_t count = 0;

	ROLE_EACH (role, reduction->roles) {
		queries[count] = &reduction->queries[role];
		own[count++] = counts[role];
		if (!spend(budget, QUERY_COST + reduction->problem.slots) ||
		    !volumes_accept(&reduction->queries[role], counts[role]))
			return false;
	}
	return devices_confirm(queries, own, count) &&
	       (!reduction->inexact || replay(reduction, counts, budget));
}

static bool uses_devices(const struct query *query)
{
	for (size_t i = 0; i < query->need_count; i++)
		if (query->needs[i].limit.reason == FIT_DEVICE)
			return true;
	return query->shared_need_count || query->gathering_count;
}

void add_confirmation(struct reduction *reduction)
{
	size_t with_volumes = 0, with_devices = 0;

	ROLE_EACH (role, reduction->roles) {
		with_volumes += reduction->queries[role].volumes != NULL;
		with_devices += uses_devices(&reduction->queries[role]);
	}
	reduction->inexact |= with_volumes > 1;
	if (reduction->inexact || with_volumes || with_devices) {
		reduction->problem.confirm = confirm;
		reduction->problem.context = reduction;
	}
}
