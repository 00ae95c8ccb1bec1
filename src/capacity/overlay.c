#include "capacity/overlay.h"

#include "capacity/devices/devices.h"
#include "capacity/recall.h"
#include "capacity/standing.h"
#include "capacity/volumes/volumes.h"

#define HOSTNAME_LABEL "kubernetes.io/hostname"

void overlay_remove_pod(struct cluster *copy, uint32_t pod)
{
	if (pod_row(copy, pod)->facets[FACET_DEVICES])
		devices_release(copy, pod);
	pods_remove(copy, pod);
}

/* One entry of a list of requests. The last has no column. */
struct share {
	const struct cluster_column *column;
	int64_t amount;
};

/* NULL if a resource is too rare to have a column. */
static const struct share *shares_of(struct arena *arena, const struct cluster *copy, uint32_t requests)
{
	struct resources list = cluster_amounts(arena, copy, requests);
	struct share *shares = ARENA_NEW(arena, struct share, list.count + 1);

	for (size_t i = 0; i < list.count; i++) {
		shares[i] = (struct share){ cluster_column(copy, list.items[i].name),
			                    resource_amount(&list.items[i]) };
		if (!shares[i].column)
			return NULL;
	}
	return shares;
}

void overlay_waive_requests(struct cluster *copy, const uint32_t *pods, size_t count)
{
	AUTO_ARENA struct arena arena = { 0 };
	/* NOLINTNEXTLINE(bugprone-sizeof-expression): the elements are pointers. */
	const struct share **known = ARENA_NEW(&arena, const struct share *, intern_bound(&copy->amounts));

	for (size_t i = 0; i < count; i++) {
		const struct pod_row *row = pod_row(copy, pods[i]);
		const struct share *share = known[row->requests] =
			known[row->requests] ?: shares_of(&arena, copy, row->requests);

		if (!share)
			pods_remove(copy, pods[i]);
		for (; share && share->column; share++) {
			const struct cluster_column *column = share->column;

			column->requested[row->node] -= share->amount;
			column->free[row->node] = (int64_t)MAX(
				column->allocatable[row->node] - column->requested[row->node], -INT64_MAX);
		}
	}
}

static void set_taints(struct cluster *copy, uint32_t slot, const struct taints *taints)
{
	AUTO_BUF struct buf packed = BUF(PTRDIFF_MAX);
	uint32_t before = copy->node_taints[slot];

	for (const struct taint *taint = taints->items; taint && taint < taints->items + taints->count;
	     taint++)
		buf_printf(&packed, "%s%c%s%c%s%c", taint->key, 0, taint->value, 0, taint->effect, 0);
	copy->node_taints[slot] = packed.len ? intern_hold(&copy->taint_sets, buf_str(&packed)) : 0;
	if (before)
		intern_release(&copy->taint_sets, before);
}

void overlay_close_node(struct cluster *copy, uint32_t slot)
{
	AUTO_ARENA struct arena arena = { 0 };
	struct taints taints = recall_taints(&arena, copy, copy->node_taints[slot]);
	struct resources allocatable = { 0 };
	struct node_row *row = intern_row(&copy->nodes, slot);
	struct resources before = cluster_amounts(&arena, copy, row->allocatable);

	/* The node controller adds this taint, and a spread that honours taints then leaves the node out. */
	*ARENA_PUSH(&arena, taints.items, taints.count) =
		(struct taint){ "node.kubernetes.io/unschedulable", "", "NoSchedule" };
	set_taints(copy, slot, &taints);
	copy->node_flags[slot] |= NODE_CORDONED;

	resources_fill(&arena, &allocatable, &before);
	resources_entry(&arena, &allocatable, "pods")->milli = 0;
	uint32_t closed = amounts_hold(copy, &allocatable);
	columns_add_allocatable(copy, slot, closed, 1);
	columns_add_allocatable(copy, slot, row->allocatable, -1);
	intern_release(&copy->amounts, row->allocatable);
	row->allocatable = closed;
}

/* What the new nodes are made from. The node that it describes holds the strings. */
struct pattern {
	uint32_t slot;
	const char *name, *hostname;
	struct labels labels;
	struct taints taints;
};

static uint32_t add_node(struct cluster *copy, const struct pattern *like, const char *name)
{
	AUTO_ARENA struct arena arena = { 0 };
	uint32_t slot = nodes_hold(copy, str_of(name));
	struct labels labels = { 0 };

	for (size_t i = 0; i < like->labels.count; i++) {
		struct label label = like->labels.items[i];

		if (strcmp(label.value, like->name) == 0 || strcmp(label.value, like->hostname) == 0)
			label.value = name;
		*ARENA_PUSH(&arena, labels.items, labels.count) = label;
	}
	label_index_set(&copy->node_labels, slot, label_index_hold(&arena, &copy->node_labels, &labels),
	                labels.count);

	struct node_row *row = intern_row(&copy->nodes, slot);
	*row = *(const struct node_row *)intern_row(&copy->nodes, like->slot);
	intern_hold_id(&copy->amounts, row->allocatable);
	columns_add_allocatable(copy, slot, row->allocatable, 1);
	set_taints(copy, slot, &like->taints);
	copy->node_flags[slot] = NODE_PRESENT | NODE_READY;
	volumes_clone_node(copy, like->name, name);
	devices_clone_node(copy, like->name, name);
	return slot;
}

static void clone_pod(struct cluster *copy, uint32_t pod, const int32_t *counts)
{
	AUTO_ARENA struct arena arena = { 0 };
	const struct pod_row *row = pod_row(copy, pod);
	struct group_traits group = recall_group(&arena, copy, row->group);
	AUTO_POD_TRAITS struct pod_traits traits = POD_TRAITS(group.namespace);
	struct str standing = pod_facet(copy, row, FACET_STANDING);

	if (group.terminating)
		return;
	arena_reset(&copy->scratch);
	for (size_t i = 0; i < group.labels.count + group.marks.count; i++)
		*ARENA_PUSH(&copy->scratch, traits.labels.items, traits.labels.count) =
			i < group.labels.count ? group.labels.items[i]
					       : group.marks.items[i - group.labels.count];
	buf_add(&traits.facets[FACET_STANDING], standing.at, standing.len);
	pods_reserve(copy, &traits, cluster_amounts(&arena, copy, row->requests), counts);
}

void overlay_add_nodes(struct cluster *copy, uint32_t like, size_t count)
{
	AUTO_ARENA struct arena arena = { 0 };
	struct pattern pattern = { like, cluster_node_name(copy, like),
		                   .labels = recall_node_labels(&arena, copy, like) };
	struct taints taints = recall_taints(&arena, copy, copy->node_taints[like]);
	int32_t *counts = ARENA_NEW(&arena, int32_t, cluster_node_slots(copy) + count);

	pattern.hostname = labels_get(&pattern.labels, HOSTNAME_LABEL) ?: pattern.name;
	for (size_t i = 0; i < taints.count; i++)
		if (!taint_is_transient(taints.items[i].key))
			*ARENA_PUSH(&arena, pattern.taints.items, pattern.taints.count) = taints.items[i];
	for (size_t number = 1; count; number++) {
		AUTO_FREE char *name = xasprintf("%s-new-%zu", pattern.name, number);

		if (!intern_find(&copy->nodes, str_of(name))) {
			counts[add_node(copy, &pattern, name)] = 1;
			count--;
		}
	}
	INTERN_EACH (pod, &copy->pods)
		if (pod_row(copy, pod)->node == like &&
		    standing_of(copy, pod_row(copy, pod)).flags & STANDING_OF_NODE)
			clone_pod(copy, pod, counts);
}
