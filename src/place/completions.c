#include "place/completions.h"

#include <inttypes.h>

static int64_t completions_of(const struct plan_item *item, const json_t *object)
{
	return replicas_portion(item->workload->object, object).completions;
}

static bool is_fixed(const struct plan_item *item, size_t source)
{
	return item->holdings[source].live && is_native(item->workload->object, "Job");
}

int64_t completions_left(const struct plan *plan, const struct plan_item *item)
{
	int64_t left = completions_of(item, item->workload->object->json);

	for (size_t i = 0; i < plan->sources->count && left >= 0; i++)
		if (is_fixed(item, i))
			left -= MAX(0, completions_of(item, item->holdings[i].live));
	return left;
}

static int keep_fixed(const struct plan_item *item, size_t source, const char *cluster, struct err *err)
{
	struct plan_share *share = &item->shares[source];
	const json_t *live = item->holdings[source].live;
	int64_t completions = completions_of(item, live);

	share->assigned.completions = completions;
	if (share->assigned.replicas == 0 && item->wanted > 0 &&
	    replicas_outstanding(item->workload->object, live, share->existing) > 0)
		return err_set(err, EINVAL, "the plan leaves %s no pods, but its completions cannot move",
		               cluster);
	if (completions >= 0 && share->assigned.replicas > completions)
		return err_set(err, EINVAL,
		               "the plan gives %s %d pods, but it has only %" PRId64 " completions", cluster,
		               share->assigned.replicas, completions);
	return 0;
}

int completions_assign(const struct plan *plan, struct plan_item *item, bool duplicated, struct err *err)
{
	int64_t total = completions_of(item, item->workload->object->json),
		left = completions_left(plan, item);
	size_t count = plan->sources->count;
	int64_t new_pods = 0;
	bool all_known = true;

	for (size_t i = 0; i < count; i++)
		item->shares[i].assigned.completions = total;
	if (total < 0 || duplicated)
		return 0;

	AUTO_FREE struct divide_cluster *takers = xcalloc(count, sizeof(*takers));
	for (size_t i = 0; i < count; i++) {
		struct plan_share *share = &item->shares[i];

		takers[i].name = plan->sources->items[i]->name;
		all_known &= holding_is_known(plan, item, i);
		if (!is_fixed(item, i))
			new_pods += takers[i].weight = share->assigned.replicas;
		else if (keep_fixed(item, i, takers[i].name, err) < 0)
			return -err->code;
	}
	bool orphaned = left > 0 && new_pods == 0 && item->wanted > 0 && all_known;
	if (left < new_pods || orphaned)
		return err_set(err, EINVAL,
		               "the file has %" PRId64 " completions and the clusters have another number, "
		               "which Kubernetes cannot change; delete the Job first",
		               total);
	if (new_pods > 0)
		divide_replicas(DIVIDE_STATIC, (int32_t)left, NULL, takers, count);
	for (size_t i = 0; i < count; i++)
		if (!is_fixed(item, i))
			item->shares[i].assigned.completions = takers[i].assigned;
	return 0;
}
