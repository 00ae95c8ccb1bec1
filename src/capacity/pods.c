#include "base/buf.h"
#include "base/timestamp.h"
#include "capacity/pod_reading.h"

static void add_pending_requests(struct cluster *cluster, uint32_t requests, int sign)
{
	struct amounts_row *row = intern_row(&cluster->amounts, requests);

	row->pending_pods += sign;
}

static void hold_facets(struct cluster *cluster, const struct pod_traits *traits, struct pod_row *row)
{
	for (int facet = 0; facet < POD_FACETS; facet++)
		if (traits->facets[facet].len)
			row->facets[facet] = intern_hold(&cluster->facets, buf_str(&traits->facets[facet]));
}

static void release_facets(struct cluster *cluster, const struct pod_row *row)
{
	for (int facet = 0; facet < POD_FACETS; facet++)
		if (row->facets[facet])
			intern_release(&cluster->facets, row->facets[facet]);
}

static void count_nomination(struct cluster *cluster, const struct nomination *nomination, int sign)
{
	struct group_row *group = intern_row(&cluster->groups, nomination->group);

	group->nominees += sign;
	cluster->nominated_pods += sign;
}

static void unlink_pending(struct cluster *cluster, const struct pod_row *row)
{
	struct pending_pod *pending = &cluster->pending.at[row->pending_index];

	if (pending->owner)
		intern_release(&cluster->owners, pending->owner);
	if (pending->nomination.node) {
		count_nomination(cluster, &pending->nomination, -1);
		group_release(cluster, pending->nomination.group);
		intern_release(&cluster->nodes, pending->nomination.node);
	}
	*pending = cluster->pending.at[--cluster->pending.len];
	pod_row(cluster, pending->pod)->pending_index = row->pending_index;
	add_pending_requests(cluster, row->requests, -1);
}

static void unlink_bound(struct cluster *cluster, const struct pod_row *row)
{
	struct group_row *group = intern_row(&cluster->groups, row->group);

	*(row->previous ? &pod_row(cluster, row->previous)->next : &group->first_pod) = row->next;
	if (row->next)
		pod_row(cluster, row->next)->previous = row->previous;
	group_release(cluster, row->group);
	columns_add_requested(cluster, row->node, row->requests, -1);
	intern_release(&cluster->nodes, row->node);
}

void pods_remove(struct cluster *cluster, uint32_t pod)
{
	const struct pod_row *row = pod_row(cluster, pod);

	if (row->node)
		unlink_bound(cluster, row);
	else
		unlink_pending(cluster, row);
	release_facets(cluster, row);
	intern_release(&cluster->amounts, row->requests);
	intern_release(&cluster->pods, pod);
}

void pods_move(struct cluster *cluster, uint32_t pod, uint32_t slot)
{
	struct pod_row *row = pod_row(cluster, pod);

	intern_hold_id(&cluster->nodes, slot);
	columns_add_requested(cluster, slot, row->requests, 1);
	columns_add_requested(cluster, row->node, row->requests, -1);
	intern_release(&cluster->nodes, row->node);
	row->node = slot;
}

/* Stores a row under the key, in place of any earlier one. The row's holds become the pod's. */
static uint32_t replace_row(struct cluster *cluster, struct str key, struct pod_row row)
{
	uint32_t pod = intern_hold(&cluster->pods, key);

	if (intern_holders(&cluster->pods, pod) > 1)
		pods_remove(cluster, pod);
	row.epoch = cluster->kinds[KIND_POD].epoch;
	*pod_row(cluster, pod) = row;
	return pod;
}

static void add_bound(struct cluster *cluster, struct str key, struct pod_row row)
{
	/* First, so that an update does not drop a column only to make it again. */
	columns_add_requested(cluster, row.node, row.requests, 1);

	uint32_t pod = replace_row(cluster, key, row);
	struct group_row *group = intern_row(&cluster->groups, row.group);
	if (group->first_pod)
		pod_row(cluster, group->first_pod)->previous = pod;
	pod_row(cluster, pod)->next = group->first_pod;
	group->first_pod = pod;
}

static uint32_t hold_owner(struct cluster *cluster, const char *namespace, struct jv pod)
{
	AUTO_BUF struct buf packed = BUF(PTRDIFF_MAX);
	struct jv reference, owner = { 0 };

	JV_EACH (reference, jv_path(pod, "metadata.ownerReferences"))
		if (jv_true(jv_get(reference, "controller")))
			owner = reference;
	buf_printf(&packed, "%s%c%s%c%s%c%s", namespace, 0, jv_cstr(jv_get(owner, "kind")), 0,
	           jv_cstr(jv_get(owner, "name")), 0, jv_cstr(jv_get(owner, "uid")));
	return intern_hold(&cluster->owners, buf_str(&packed));
}

static void note_unschedulable(struct cluster *cluster, const char *namespace, struct jv pod,
                               struct pending_pod *pending)
{
	struct jv condition;

	JV_EACH (condition, jv_path(pod, "status.conditions")) {
		if (str_is(jv_str(jv_get(condition, "type")), "PodScheduled") &&
		    str_is(jv_str(jv_get(condition, "status")), "False") &&
		    str_is(jv_str(jv_get(condition, "reason")), "Unschedulable")) {
			pending->owner = hold_owner(cluster, namespace, pod);
			timestamp_parse(jv_str(jv_get(condition, "lastTransitionTime")), &pending->since_s);
			return;
		}
	}
}

static void put_pending(struct cluster *cluster, const struct object_id *id, struct jv pod,
                        struct pod_reading *reading, struct pod_row row)
{
	struct pending_pod pending = { 0 };

	if (*reading->nominated_node) {
		pending.nomination =
			(struct nomination){ .node = nodes_hold(cluster, str_of(reading->nominated_node)),
			                     .group = group_hold(cluster, &reading->traits),
			                     .priority = reading->priority,
			                     .certain = reading->queued };
		count_nomination(cluster, &pending.nomination, 1);
	}
	note_unschedulable(cluster, id->namespace, pod, &pending);
	pending.pod = replace_row(cluster, id->key, row);
	pod_row(cluster, pending.pod)->pending_index = (uint32_t)cluster->pending.len;
	*VEC_PUSH(&cluster->pending) = pending;
	add_pending_requests(cluster, row.requests, 1);
}

void pods_put(struct cluster *cluster, const struct object_id *id, struct jv pod, struct pod_reading *reading)
{
	if (reading->finished) {
		pods_delete(cluster, id);
		return;
	}

	struct pod_row row = { .requests = amounts_hold(cluster, &reading->requests),
		               .started_s = reading->started_s };
	hold_facets(cluster, &reading->traits, &row);
	if (!*reading->node_name) {
		put_pending(cluster, id, pod, reading, row);
		return;
	}
	row.node = nodes_hold(cluster, str_of(reading->node_name));
	row.group = group_hold(cluster, &reading->traits);
	add_bound(cluster, id->key, row);
}

int pods_set(struct cluster *cluster, const struct object_id *id, struct jv pod, struct err *err)
{
	struct pod_reading reading;

	if (pod_read(&cluster->scratch, id->namespace, pod, &reading, err) < 0)
		return -EINVAL;
	pods_put(cluster, id, pod, &reading);
	return 0;
}

void pods_delete(struct cluster *cluster, const struct object_id *id)
{
	uint32_t pod = intern_find(&cluster->pods, id->key);

	if (pod)
		pods_remove(cluster, pod);
}

void pods_sweep(struct cluster *cluster)
{
	INTERN_EACH (pod, &cluster->pods)
		if (pod_row(cluster, pod)->epoch != cluster->kinds[KIND_POD].epoch)
			pods_remove(cluster, pod);
}

void pods_reserve(struct cluster *cluster, struct pod_traits *traits, struct resources requests,
                  const int32_t *counts)
{
	requests = requests_with_slot(&cluster->scratch, requests);

	struct pod_row row = { .requests = amounts_hold(cluster, &requests),
		               .group = group_hold(cluster, traits) };
	for (row.node = 1; row.node < cluster_node_slots(cluster); row.node++) {
		for (int32_t i = 0; i < counts[row.node]; i++) {
			/* The key of a real pod never starts with a NUL. */
			uint64_t key[2] = { 0, cluster->reserved_pods++ };

			intern_hold_id(&cluster->nodes, row.node);
			intern_hold_id(&cluster->amounts, row.requests);
			intern_hold_id(&cluster->groups, row.group);
			hold_facets(cluster, traits, &row);
			add_bound(cluster, (struct str){ (const char *)key, sizeof(key) }, row);
		}
	}
	intern_release(&cluster->amounts, row.requests);
	group_release(cluster, row.group);
}

const int64_t *pods_held_by_version(struct arena *arena, const struct cluster *cluster, const char *resource,
                                    const int64_t *free)
{
	const struct label_index *index = &cluster->group_labels;
	struct postings groups =
		label_index_postings(index, arena_printf(arena, GROUP_HOLDS_MORE "%s", resource));

	if (!free || !groups.len || cluster_newest_kubelet(cluster) < WHOLE_POD_MINOR)
		return free;
	size_t slots = cluster_node_slots(cluster);
	int64_t *left = memcpy(ARENA_NEW(arena, int64_t, slots), free, slots * sizeof(*free));
	for (uint32_t i = 0; i < groups.len; i++) {
		const struct group_row *group = intern_row(&cluster->groups, groups.at[i].owner);
		int64_t more = 0;

		str_to_int(intern_text(&index->values, groups.at[i].value), &more);
		for (uint32_t pod = group->first_pod; pod; pod = pod_row(cluster, pod)->next) {
			int64_t *own = &left[pod_row(cluster, pod)->node];

			*own = (int64_t)CLAMP((__int128)*own - more, -INT64_MAX, INT64_MAX);
		}
	}
	return left;
}

size_t cluster_bound_pods(const struct cluster *cluster)
{
	return cluster->pods.count - cluster->pending.len;
}

size_t cluster_pending_pods(const struct cluster *cluster)
{
	return cluster->pending.len;
}

size_t cluster_unschedulable(struct arena *arena, const struct cluster *cluster, const char *namespace,
                             struct unschedulable_pod **ret)
{
	size_t count = 0;

	*ret = NULL;
	VEC_EACH (pending, &cluster->pending) {
		if (!pending->owner)
			continue;
		const char *packed = intern_text(&cluster->owners, pending->owner).at;
		if (strcmp(next_packed(&packed), namespace) != 0)
			continue;
		struct unschedulable_pod *pod = ARENA_PUSH(arena, *ret, count);
		pod->owner_kind = next_packed(&packed);
		pod->owner_name = next_packed(&packed);
		pod->owner_uid = packed;
		pod->since_s = pending->since_s;
	}
	return count;
}
