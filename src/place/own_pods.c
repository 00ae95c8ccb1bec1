#include "place/own_pods.h"

#include "capacity/overlay.h"
#include "capacity/query.h"

struct ranked_pod {
	uint32_t id, slot;
	int32_t rank; /* how many of the pods its node has while it is still there */
};

static int most_crowded_first(const void *left, const void *right)
{
	const struct ranked_pod *a = left, *b = right;

	return COMPARE(b->rank, a->rank) ?: COMPARE(a->slot, b->slot);
}

struct pod_ids own_pods_find(struct arena *arena, const struct cluster *cluster, const char *namespace,
                             const struct selector *selector)
{
	AUTO_ARENA struct arena scratch = { 0 };
	const uint8_t *mask = groups_staying(&scratch, cluster, namespace, selector);
	int32_t *on_node = ARENA_NEW(&scratch, int32_t, cluster_node_slots(cluster));
	struct ranked_pod *pods = NULL;
	size_t count = 0;

	INTERN_EACH (group, &cluster->groups) {
		const struct group_row *row = intern_row(&cluster->groups, group);

		for (uint32_t id = mask[group] ? row->first_pod : 0; id; id = pod_row(cluster, id)->next) {
			uint32_t slot = own_pod_slot(cluster, id);

			*ARENA_PUSH(&scratch, pods, count) = (struct ranked_pod){ id, slot, ++on_node[slot] };
		}
	}
	sort_array(pods, count, sizeof(*pods), most_crowded_first);

	struct pod_ids found = { ARENA_NEW(arena, uint32_t, count), count,
		                 count && (size_t)pods->rank == count };
	for (size_t i = 0; i < count; i++)
		found.ids[i] = pods[i].id;
	return found;
}

struct pod_ids own_pods_of_gang(struct arena *arena, const struct cluster *cluster, const char *namespace,
                                const struct manifest_object *first)
{
	struct pod_ids all = { 0 };

	for (const struct manifest_object *member = first; member; member = member->next_in_gang) {
		struct selector selector = replicas_selector(arena, member, member->name, NULL);
		uint32_t named = intern_find(&cluster->pods,
		                             str_of(arena_printf(arena, "%s/%s", namespace, member->name)));
		struct pod_ids own = { &named,
			               is_native(member, "Pod") && named && own_pod_slot(cluster, named) };

		if (!selector.absent)
			own = own_pods_find(arena, cluster, namespace, &selector);
		for (size_t i = 0; i < own.count; i++)
			*ARENA_PUSH(arena, all.ids, all.count) = own.ids[i];
	}
	return all;
}

void own_pods_pending(const struct cluster *cluster, const char *namespace, const char *name,
                      struct pending_count *count)
{
	AUTO_FREE char *prefix = xasprintf("%s/%s", namespace, name);

	VEC_EACH (pending, &cluster->pending) {
		struct str key = intern_text(&cluster->pods, pending->pod);

		if (str_skip(&key, prefix) && (!key.len || *key.at == '-'))
			++*(pending->nomination.node ? &count->nominated : &count->waiting);
	}
}

static const uint8_t *groups_of_role(struct arena *arena, const struct cluster *cluster,
                                     const struct workload *pod)
{
	struct selector selector = { 0 };

	for (size_t i = 0; i < pod->labels.count; i++) {
		struct label label = pod->labels.items[i];

		if (strcmp(label.value, LABEL_PER_POD) != 0 && strcmp(label.value, LABEL_PER_REVISION) != 0)
			selector_require(arena, &selector, label.key, SELECTOR_IN, label.value);
	}
	return groups_staying(arena, cluster, pod->namespace, &selector);
}

static bool requests_as_much(const struct cluster *cluster, uint32_t pod, const struct resources *requests)
{
	uint32_t own = pod_row(cluster, pod)->requests;

	for (size_t i = 0; i < requests->count; i++)
		if (MAX(amounts_find(cluster, own, requests->items[i].name), 0) !=
		    resource_amount(&requests->items[i]))
			return false;
	return true;
}

/* Roles may have the same labels, and admission may have changed a pod's requests. So the best matches go
 * first. */
void own_pods_by_role(const struct cluster *cluster, const struct job *job, struct pod_ids pods,
                      int64_t *counts)
{
	enum {
		SAME_REQUESTS = 1,
		SAME_LABELS = 2,
	};
	AUTO_ARENA struct arena arena = { 0 };
	uint8_t *likeness = ARENA_NEW(&arena, uint8_t, job->role_count * pods.count);
	bool *taken = ARENA_NEW(&arena, bool, pods.count);

	for (size_t role = 0; role < job->role_count; role++) {
		AUTO_QUERY struct query query;

		query_begin(&query, cluster, &job->roles[role].pod);
		const uint8_t *labelled = groups_of_role(&query.arena, cluster, &query.pod);
		for (size_t i = 0; i < pods.count; i++)
			likeness[role * pods.count + i] =
				(labelled[pod_row(cluster, pods.ids[i])->group] ? SAME_LABELS : 0) |
				(requests_as_much(cluster, pods.ids[i], &query.requests) ? SAME_REQUESTS : 0);
		counts[role] = 0;
	}
	for (int least = SAME_LABELS | SAME_REQUESTS; least >= 0; least--) {
		for (size_t role = 0; role < job->role_count; role++) {
			for (size_t i = 0; i < pods.count && counts[role] < job->roles[role].pod.wanted;
			     i++) {
				if (taken[i] || likeness[role * pods.count + i] < least)
					continue;
				taken[i] = true;
				counts[role]++;
			}
		}
	}
}

uint32_t own_pod_slot(const struct cluster *cluster, uint32_t pod)
{
	return pod_row(cluster, pod)->node;
}

void own_pods_remove(struct cluster *cluster, struct pod_ids pods)
{
	for (size_t i = 0; i < pods.count; i++)
		overlay_remove_pod(cluster, pods.ids[i]);
}

void own_pods_refund(struct cluster *cluster, const struct workload *pod, int64_t count)
{
	AUTO_QUERY struct query query;
	struct quota_line *lines;

	query_begin(&query, cluster, pod);
	size_t line_count = quota_lines(&query, &lines);
	quota_charge(cluster, query.pod.namespace, lines, line_count, -count);
}
