#include "base/buf.h"
#include "base/timestamp.h"
#include "capacity/devices/devices.h"
#include "capacity/standing.h"
#include "capacity/state.h"
#include "capacity/volumes/volumes.h"
#include "model/field.h"

static void add_pending_requests(struct cluster *cluster, uint32_t requests, int sign)
{
	struct amounts_row *row = intern_row(&cluster->amounts, requests);

	row->pending_pods += sign;
}

static void unlink_pending(struct cluster *cluster, const struct pod_row *row)
{
	struct pending_pod *pending = &cluster->pending.at[row->pending_index];

	if (pending->owner)
		intern_release(&cluster->owners, pending->owner);
	*pending = cluster->pending.at[--cluster->pending.len];
	pod_row(cluster, pending->pod)->pending_index = row->pending_index;
	add_pending_requests(cluster, row->requests, -1);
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

static void unlink_bound(struct cluster *cluster, const struct pod_row *row)
{
	struct group_row *group = intern_row(&cluster->groups, row->group);

	*(row->previous ? &pod_row(cluster, row->previous)->next : &group->first_pod) = row->next;
	if (row->next)
		pod_row(cluster, row->next)->previous = row->previous;
	group_release(cluster, row->group);
	release_facets(cluster, row);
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

static void add_pending(struct cluster *cluster, const struct object_id *id, struct jv pod, uint32_t requests)
{
	struct pending_pod pending = { .pod = replace_row(cluster, id->key,
		                                          (struct pod_row){ .requests = requests }) };
	struct jv condition;

	JV_EACH (condition, jv_path(pod, "status.conditions")) {
		if (str_is(jv_str(jv_get(condition, "type")), "PodScheduled") &&
		    str_is(jv_str(jv_get(condition, "status")), "False") &&
		    str_is(jv_str(jv_get(condition, "reason")), "Unschedulable")) {
			pending.owner = hold_owner(cluster, id->namespace, pod);
			timestamp_parse(jv_str(jv_get(condition, "lastTransitionTime")), &pending.since_s);
			break;
		}
	}
	pod_row(cluster, pending.pod)->pending_index = (uint32_t)cluster->pending.len;
	*VEC_PUSH(&cluster->pending) = pending;
	add_pending_requests(cluster, requests, 1);
}

static int parse_traits(struct arena *arena, struct jv pod, struct jv spec, struct pod_traits *ret,
                        struct err *err)
{
	struct jv metadata = jv_get(pod, "metadata");

	if (labels_parse(arena, metadata, "labels", &ret->labels, err) < 0)
		return field_within(err, "metadata");
	if (host_ports_parse(arena, spec, &ret->host_ports, err) < 0 ||
	    pod_terms_parse(arena, spec, "podAntiAffinity", NULL, &ret->anti_affinity, err) < 0)
		return field_within(err, "spec");
	ret->terminating = jv_present(jv_get(metadata, "deletionTimestamp"));
	volumes_pack_pod(&ret->facets[FACET_VOLUMES], ret->namespace, pod);
	devices_pack_pod(&ret->facets[FACET_DEVICES], ret->namespace, pod);
	standing_pack_pod(&ret->facets[FACET_STANDING], pod);
	return 0;
}

int pods_set(struct cluster *cluster, const struct object_id *id, struct jv pod, struct err *err)
{
	struct str phase = jv_str(jv_get(jv_get(pod, "status"), "phase"));
	AUTO_POD_TRAITS struct pod_traits traits = POD_TRAITS(id->namespace);
	struct arena *arena = &cluster->scratch;
	struct jv spec = jv_get(pod, "spec");
	struct resources requests;
	const char *node_name;

	if (str_is(phase, "Succeeded") || str_is(phase, "Failed")) {
		pods_delete(cluster, id);
		return 0;
	}
	if (field_text(arena, spec, "nodeName", &node_name, err) < 0)
		return field_within(err, "spec");
	if (pod_requests(arena, pod, &requests, err) < 0) {
		if (*node_name || jv_str(jv_path(pod, "status.nominatedNodeName")).len)
			return -EINVAL;
		requests = (struct resources){ 0 }; /* it takes no room, so it spoils no count */
	}
	requests = with_slot(arena, requests);
	if (!*node_name) {
		add_pending(cluster, id, pod, amounts_hold(cluster, &requests));
		return 0;
	}
	if (parse_traits(arena, pod, spec, &traits, err) < 0)
		return -EINVAL;

	int64_t started_s = 0;
	timestamp_parse(jv_str(jv_path(pod, "status.startTime")), &started_s);
	struct pod_row row = { .node = nodes_hold(cluster, str_of(node_name)),
		               .requests = amounts_hold(cluster, &requests),
		               .started_s = (uint32_t)CLAMP(started_s, 0, UINT32_MAX),
		               .group = group_hold(cluster, &traits) };
	hold_facets(cluster, &traits, &row);
	add_bound(cluster, id->key, row);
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
