#include <inttypes.h>

#include "base/buf.h"
#include "base/timestamp.h"
#include "capacity/devices/devices.h"
#include "capacity/standing.h"
#include "capacity/state.h"
#include "capacity/volumes/volumes.h"
#include "model/field.h"
#include "model/known_fields.h"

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

/* Every pod takes one slot. What it asks none of needs no column. */
static struct resources with_slot(struct arena *arena, struct resources requests)
{
	struct resources kept = { 0 };

	for (size_t i = 0; i < requests.count; i++)
		if (requests.items[i].milli)
			*ARENA_PUSH(arena, kept.items, kept.count) = requests.items[i];
	resources_entry(arena, &kept, "pods")->milli = 1000;
	return kept;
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

/* A pod as it is being read. */
struct incoming {
	const struct object_id *id;
	struct jv pod, spec, status;
	struct resources requests;
	struct resources newer_requests; /* as schedulers count them from WHOLE_POD_MINOR on */
};

/* Indexes by how much newer schedulers count more of a resource. */
static void index_difference(struct arena *arena, const struct incoming *in, const char *name,
                             struct labels *labels)
{
	int64_t more = resources_amount(&in->newer_requests, name) - resources_amount(&in->requests, name);

	if (more && strcmp(name, "pods") != 0)
		index_label(arena, labels, arena_printf(arena, GROUP_HOLDS_MORE "%s", name),
		            arena_printf(arena, "%" PRId64, more));
}

static void index_differences(struct arena *arena, const struct incoming *in, struct labels *labels)
{
	for (size_t i = 0; i < in->requests.count; i++)
		index_difference(arena, in, in->requests.items[i].name, labels);
	for (size_t i = 0; i < in->newer_requests.count; i++)
		if (!resources_find(&in->requests, in->newer_requests.items[i].name))
			index_difference(arena, in, in->newer_requests.items[i].name, labels);
}

static int parse_traits(struct arena *arena, const struct incoming *in, struct pod_traits *ret,
                        struct err *err)
{
	struct jv metadata = jv_get(in->pod, "metadata");
	struct strings unknown = { 0 };

	if (labels_parse(arena, metadata, "labels", &ret->labels, err) < 0)
		return field_within(err, "metadata");

	struct seen_fields seen = unknown_in_bound_pod(arena, in->pod, &unknown);
	bool has_ports = fields_seen(&seen, SHAPE_PORT, "hostPort") ||
	                 fields_seen(&seen, SHAPE_POD_SPEC, "hostNetwork");
	if (has_ports && host_ports_parse(arena, in->spec, &ret->host_ports, err) < 0)
		return field_within(err, "spec");
	if (fields_seen(&seen, SHAPE_POD_SPEC, "affinity") &&
	    pod_terms_parse(arena, in->spec, "podAntiAffinity", NULL, &ret->anti_affinity, err) < 0)
		return field_within(err, "spec");
	ret->terminating = jv_present(jv_get(metadata, "deletionTimestamp"));
	index_unknown_fields(arena, &ret->labels, &unknown);
	if (in->newer_requests.items != in->requests.items)
		index_differences(arena, in, &ret->labels);
	volumes_pack_pod(&ret->facets[FACET_VOLUMES], ret->namespace, in->pod);
	devices_pack_pod(&ret->facets[FACET_DEVICES], ret->namespace, in->pod);
	return 0;
}

/* Whether the default scheduler is sure to have the pod in its queue. */
static bool is_queued(const struct incoming *in, const struct pod_traits *traits)
{
	struct str scheduler = jv_str(jv_get(in->spec, "schedulerName"));

	return (!scheduler.len || str_is(scheduler, "default-scheduler")) && !traits->terminating &&
	       !jv_len(jv_get(in->spec, "schedulingGates"));
}

static int hold_nomination(struct cluster *cluster, const struct incoming *in, struct pod_traits *traits,
                           struct nomination *ret, struct err *err)
{
	const char *node_name;
	int64_t priority = 0;

	if (field_text(&cluster->scratch, in->status, "nominatedNodeName", &node_name, err) < 0)
		return field_within(err, "status");
	if (!*node_name)
		return 0;
	if (field_int(in->spec, "priority", INT32_MIN, INT32_MAX, &priority, err) < 0)
		return field_within(err, "spec");
	if (parse_traits(&cluster->scratch, in, traits, err) < 0)
		return -EINVAL;
	*ret = (struct nomination){ .node = nodes_hold(cluster, str_of(node_name)),
		                    .group = group_hold(cluster, traits),
		                    .priority = (int32_t)priority,
		                    .certain = is_queued(in, traits) };
	count_nomination(cluster, ret, 1);
	return 0;
}

static void note_unschedulable(struct cluster *cluster, const struct incoming *in,
                               struct pending_pod *pending)
{
	struct jv condition;

	JV_EACH (condition, jv_get(in->status, "conditions")) {
		if (str_is(jv_str(jv_get(condition, "type")), "PodScheduled") &&
		    str_is(jv_str(jv_get(condition, "status")), "False") &&
		    str_is(jv_str(jv_get(condition, "reason")), "Unschedulable")) {
			pending->owner = hold_owner(cluster, in->id->namespace, in->pod);
			timestamp_parse(jv_str(jv_get(condition, "lastTransitionTime")), &pending->since_s);
			return;
		}
	}
}

static int set_pending(struct cluster *cluster, const struct incoming *in, struct err *err)
{
	AUTO_POD_TRAITS struct pod_traits traits = POD_TRAITS(in->id->namespace);
	struct resources requests = with_slot(&cluster->scratch, in->requests);
	struct pending_pod pending = { 0 };

	if (hold_nomination(cluster, in, &traits, &pending.nomination, err) < 0)
		return -EINVAL;
	note_unschedulable(cluster, in, &pending);
	standing_pack_pending(&traits.facets[FACET_STANDING], in->pod);

	struct pod_row row = { .requests = amounts_hold(cluster, &requests) };
	hold_facets(cluster, &traits, &row);
	pending.pod = replace_row(cluster, in->id->key, row);
	pod_row(cluster, pending.pod)->pending_index = (uint32_t)cluster->pending.len;
	*VEC_PUSH(&cluster->pending) = pending;
	add_pending_requests(cluster, row.requests, 1);
	return 0;
}

static int set_bound(struct cluster *cluster, const struct incoming *in, const char *node_name,
                     struct err *err)
{
	AUTO_POD_TRAITS struct pod_traits traits = POD_TRAITS(in->id->namespace);
	struct resources requests = with_slot(&cluster->scratch, in->requests);
	int64_t started_s = 0;

	if (parse_traits(&cluster->scratch, in, &traits, err) < 0)
		return -EINVAL;
	standing_pack_pod(&traits.facets[FACET_STANDING], in->pod);
	timestamp_parse(jv_str(jv_get(in->status, "startTime")), &started_s);

	struct pod_row row = { .node = nodes_hold(cluster, str_of(node_name)),
		               .requests = amounts_hold(cluster, &requests),
		               .started_s = (uint32_t)CLAMP(started_s, 0, UINT32_MAX),
		               .group = group_hold(cluster, &traits) };
	hold_facets(cluster, &traits, &row);
	add_bound(cluster, in->id->key, row);
	return 0;
}

int pods_set(struct cluster *cluster, const struct object_id *id, struct jv pod, struct err *err)
{
	struct incoming in = { id, pod, jv_get(pod, "spec"), jv_get(pod, "status") };
	struct str phase = jv_str(jv_get(in.status, "phase"));
	const char *node_name;

	if (str_is(phase, "Succeeded") || str_is(phase, "Failed")) {
		pods_delete(cluster, id);
		return 0;
	}
	if (field_text(&cluster->scratch, in.spec, "nodeName", &node_name, err) < 0)
		return field_within(err, "spec");
	/* A pod that takes no room spoils no count, even if it cannot be read. */
	if (pod_requests_by_version(&cluster->scratch, pod, &in.requests, &in.newer_requests, err) < 0 &&
	    (*node_name || jv_str(jv_get(in.status, "nominatedNodeName")).len))
		return -EINVAL;
	return *node_name ? set_bound(cluster, &in, node_name, err) : set_pending(cluster, &in, err);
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
	requests = with_slot(&cluster->scratch, requests);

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
