#include "advice/displaced.h"

#include "advice/shapes.h"
#include "capacity/standing.h"

struct ranked {
	const struct pod_row *row;
	const char *key;
	uint32_t pod;
	int32_t priority;
	int64_t accelerators, mcpu, bytes;
};

static bool is_terminating(const struct cluster *cluster, uint32_t group)
{
	struct str packed = intern_text(&cluster->groups, group);
	const struct label_pair *pairs = (const void *)packed.at;
	uint32_t key = intern_find(&cluster->group_labels.keys, STR(GROUP_TERMINATING));

	for (size_t i = 0; key && i < packed.len / sizeof(*pairs); i++)
		if (pairs[i].key == key)
			return true;
	return false;
}

bool pod_is_displaced(const struct cluster *cluster, uint32_t pod)
{
	const struct pod_row *row = pod_row(cluster, pod);

	return !(standing_of(cluster, row).flags & STANDING_OF_NODE) && !is_terminating(cluster, row->group);
}

static struct ranked rank(const struct cluster *cluster, uint32_t pod)
{
	AUTO_ARENA struct arena arena = { 0 };
	const struct pod_row *row = pod_row(cluster, pod);
	struct resources requests = cluster_amounts(&arena, cluster, row->requests);
	struct ranked ranked = { row,
		                 recall_pod_key(cluster, pod),
		                 pod,
		                 standing_of(cluster, row).priority,
		                 .mcpu = resources_amount(&requests, "cpu"),
		                 .bytes = resources_amount(&requests, "memory") };

	for (size_t i = 0; i < requests.count; i++)
		if (is_accelerator(requests.items[i].name))
			ranked.accelerators = MAX(ranked.accelerators, resource_amount(&requests.items[i]));
	return ranked;
}

static int compare_templates(const struct pod_row *a, const struct pod_row *b)
{
	return COMPARE(a->group, b->group) ?: COMPARE(a->requests, b->requests) ?: memcmp(a->facets, b->facets, sizeof(a->facets));
}

/* By name among equals, so that the order in which the cluster was read changes nothing. Replicas of one
 * template have names that start alike. */
static int hardest_first(const void *left, const void *right)
{
	const struct ranked *a = left, *b = right;

	return COMPARE(b->priority, a->priority) ?: COMPARE(b->accelerators, a->accelerators) ?: COMPARE(b->mcpu, a->mcpu)
	       ?: COMPARE(b->bytes, a->bytes) ?: strcmp(a->key, b->key);
}

size_t displaced_batches(struct arena *arena, const struct cluster *cluster, uint32_t *pods, size_t count,
                         struct batch **ret)
{
	struct ranked *ranked = ARENA_NEW(arena, struct ranked, count);
	size_t batches = 0;

	*ret = NULL;
	for (size_t i = 0; i < count; i++)
		ranked[i] = rank(cluster, pods[i]);
	sort_array(ranked, count, sizeof(*ranked), hardest_first);
	for (size_t i = 0; i < count; i++) {
		pods[i] = ranked[i].pod;
		if (!i || compare_templates(ranked[i - 1].row, ranked[i].row))
			ARENA_PUSH(arena, *ret, batches)->pods = &pods[i];
		(*ret)[batches - 1].count++;
	}
	return batches;
}

int batch_workload(const struct cluster *cluster, const struct batch *batch, struct workload *ret,
                   struct err *err)
{
	if (recall_workload(cluster, batch->pods[0], ret, err) < 0)
		return err_wrap(err, "its spec cannot be read");
	ret->wanted = (int64_t)batch->count;
	return 0;
}
