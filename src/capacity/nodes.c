#include "base/buf.h"
#include "capacity/state.h"
#include "model/field.h"
#include "model/known_fields.h"

struct parsed_node {
	struct labels labels;
	struct resources allocatable;
	struct buf taints;
	struct strings unknown;
	uint8_t flags;
};

static void parsed_node_free(struct parsed_node *node)
{
	buf_free(&node->taints);
}

static int pack_taints(struct arena *arena, struct jv spec, struct parsed_node *node, struct err *err)
{
	struct jv taints, item;

	if (field_objects(spec, "taints", &taints, err) < 0)
		return -EINVAL;
	JV_EACH (item, taints) {
		struct taint taint;

		if (taint_parse(arena, item, &taint, err) < 0)
			return field_within(err, "taints");
		if (!taint_effect_known(taint.effect))
			unknown_value(arena, "spec.taints[].effect", taint.effect, &node->unknown);
		else if (strcmp(taint.effect, "PreferNoSchedule") != 0)
			buf_printf(&node->taints, "%s%c%s%c%s%c", taint.key, 0, taint.value, 0, taint.effect,
			           0);
	}
	return 0;
}

static bool is_ready(struct jv status)
{
	struct jv condition;

	JV_EACH (condition, jv_get(status, "conditions")) {
		struct jv value = jv_get(condition, "status");

		if (str_is(jv_str(jv_get(condition, "type")), "Ready"))
			return str_is(jv_str(value), "True") || jv_true(value);
	}
	return false;
}

static int index_features(struct arena *arena, struct jv status, struct labels *labels, struct err *err)
{
	struct strings features;

	if (strings_parse(arena, status, "declaredFeatures", &features, err) < 0)
		return -EINVAL;
	for (size_t i = 0; i < features.count; i++)
		index_label(arena, labels, arena_printf(arena, NODE_FEATURE "%s", features.items[i]), "");
	if (features.count)
		index_label(arena, labels, NODE_FEATURE, "");
	return 0;
}

/* From a version such as v1.34.3-eks-1. */
static void index_minor(struct arena *arena, struct jv status, struct labels *labels)
{
	struct str version = jv_str(jv_path(status, "nodeInfo.kubeletVersion")), minor;
	int64_t number;

	if (str_skip(&version, "v1.") && str_next(&version, '.', &minor) && str_to_int(minor, &number) &&
	    number > 0 && number < INT16_MAX)
		index_label(arena, labels, NODE_MINOR, arena_printf(arena, "%d", (int)number));
}

static int parse_node(struct arena *arena, struct jv node, struct parsed_node *ret, struct err *err)
{
	struct jv spec, status;
	bool cordoned = false;

	if (labels_parse(arena, jv_get(node, "metadata"), "labels", &ret->labels, err) < 0)
		return field_within(err, "metadata");
	if (field_object(node, "spec", &spec, err) < 0 || field_object(node, "status", &status, err) < 0)
		return -EINVAL;
	if (field_bool(spec, "unschedulable", &cordoned, err) < 0 || pack_taints(arena, spec, ret, err) < 0)
		return field_within(err, "spec");
	/* The API server defaults allocatable to capacity. */
	const char *key = jv_present(jv_get(status, "allocatable")) ? "allocatable" : "capacity";
	if (resources_parse(arena, status, key, &ret->allocatable, err) < 0 ||
	    index_features(arena, status, &ret->labels, err) < 0)
		return field_within(err, "status");
	index_minor(arena, status, &ret->labels);
	unknown_in_node(arena, node, &ret->unknown);
	index_unknown_fields(arena, &ret->labels, &ret->unknown);
	ret->flags = NODE_PRESENT | (cordoned ? NODE_CORDONED : 0) | (is_ready(status) ? NODE_READY : 0);
	return 0;
}

uint32_t nodes_hold(struct cluster *cluster, struct str name)
{
	uint32_t slot = intern_hold(&cluster->nodes, name);

	if (slot >= cluster->slot_cap)
		columns_grow(cluster);
	return slot;
}

/* Undoes everything that a node brought but its labels. */
static void withdraw(struct cluster *cluster, uint32_t slot)
{
	const struct node_row *row = intern_row(&cluster->nodes, slot);

	columns_add_allocatable(cluster, slot, row->allocatable, -1);
	intern_release(&cluster->amounts, row->allocatable);
	if (cluster->node_taints[slot])
		intern_release(&cluster->taint_sets, cluster->node_taints[slot]);
	cluster->node_taints[slot] = 0;
	cluster->node_flags[slot] = 0;
	intern_release(&cluster->nodes, slot);
}

int nodes_set(struct cluster *cluster, const struct object_id *id, struct jv node, struct err *err)
{
	__attribute__((cleanup(parsed_node_free))) struct parsed_node parsed = { .taints = BUF(PTRDIFF_MAX) };
	struct arena *arena = &cluster->scratch;

	if (parse_node(arena, node, &parsed, err) < 0)
		return -EINVAL;

	uint32_t slot = nodes_hold(cluster, id->key);
	if (cluster->node_flags[slot])
		withdraw(cluster, slot);
	struct node_row *row = intern_row(&cluster->nodes, slot);
	row->epoch = cluster->kinds[KIND_NODE].epoch;
	row->allocatable = amounts_hold(cluster, &parsed.allocatable);
	columns_add_allocatable(cluster, slot, row->allocatable, 1);
	if (parsed.taints.len)
		cluster->node_taints[slot] = intern_hold(&cluster->taint_sets, buf_str(&parsed.taints));
	cluster->node_flags[slot] = parsed.flags;
	label_index_set(&cluster->node_labels, slot,
	                label_index_hold(arena, &cluster->node_labels, &parsed.labels), parsed.labels.count);
	return 0;
}

static void remove_node(struct cluster *cluster, uint32_t slot)
{
	if (!cluster->node_flags[slot])
		return;
	label_index_set(&cluster->node_labels, slot, NULL, 0);
	withdraw(cluster, slot);
}

void nodes_delete(struct cluster *cluster, const struct object_id *id)
{
	remove_node(cluster, intern_find(&cluster->nodes, id->key));
}

void nodes_sweep(struct cluster *cluster)
{
	INTERN_EACH (slot, &cluster->nodes) {
		const struct node_row *row = intern_row(&cluster->nodes, slot);

		if (row->epoch != cluster->kinds[KIND_NODE].epoch)
			remove_node(cluster, slot);
	}
}

int cluster_newest_kubelet(const struct cluster *cluster)
{
	struct postings minors = label_index_postings(&cluster->node_labels, NODE_MINOR);
	int64_t newest = 0, minor;

	for (uint32_t i = 0; i < minors.len; i++)
		if ((i == 0 || minors.at[i].value != minors.at[i - 1].value) &&
		    str_to_int(intern_text(&cluster->node_labels.values, minors.at[i].value), &minor))
			newest = MAX(newest, minor);
	return (int)newest;
}

size_t cluster_node_slots(const struct cluster *cluster)
{
	return intern_bound(&cluster->nodes);
}

const uint8_t *cluster_node_flags(const struct cluster *cluster)
{
	return cluster->node_flags;
}

const char *cluster_node_name(const struct cluster *cluster, size_t slot)
{
	return cluster->node_flags[slot] ? intern_text(&cluster->nodes, (uint32_t)slot).at : "";
}
