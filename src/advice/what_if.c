#include "advice/what_if.h"

#include "advice/drain.h"
#include "advice/shapes.h"
#include "capacity/overlay.h"
#include "capacity/recall.h"

#define ZONE_LABEL "topology.kubernetes.io/zone"

/* A mask of the nodes that a change is about, or NULL if there is none. */
static uint8_t *select_nodes(struct arena *arena, const struct cluster *cluster,
                             const struct node_change *change)
{
	const size_t slots = cluster_node_slots(cluster);
	uint8_t *mask = ARENA_NEW(arena, uint8_t, slots);
	uint32_t named = change->selector.count ? 0 : intern_find(&cluster->nodes, str_of(change->text));
	struct selector selector = change->selector;

	if (cluster->node_flags[named]) {
		mask[named] = 1;
		return mask;
	}
	if (!selector.count)
		selector_require(arena, &selector, INSTANCE_TYPE_LABEL, SELECTOR_IN, change->text);
	for (size_t slot = 0; slot < slots; slot++)
		mask[slot] = cluster->node_flags[slot] & NODE_PRESENT;
	label_index_select(&cluster->node_labels, &selector, mask, slots);
	return memchr(mask, 1, slots) ? mask : NULL;
}

static uint32_t commonest_shape(struct arena *arena, const struct cluster *cluster, const uint32_t *shapes,
                                const uint8_t *mask)
{
	const size_t slots = cluster_node_slots(cluster);
	size_t *nodes = ARENA_NEW(arena, size_t, slots + 1), best = 0;

	for (size_t slot = 0; slot < slots; slot++)
		nodes[shapes[slot]] += mask[slot];
	for (size_t slot = 0; slot < slots; slot++)
		if (mask[slot] && (COMPARE(nodes[shapes[slot]], nodes[shapes[best]])
		                           ?: node_precedes(cluster, slot, best)) > 0)
			best = slot;
	return shapes[best];
}

/* New nodes are of the commonest shape among the selected ones, and take turns over its zones, as a node
 * group's do. */
static void add_nodes(struct advice_sheet *sheet, const struct cluster *cluster, struct cluster *copy,
                      const uint32_t *shapes, uint8_t *mask, int64_t count, json_t *added)
{
	AUTO_ARENA struct arena arena = { 0 };
	uint32_t shape = commonest_shape(&arena, cluster, shapes, mask), *likes;

	for (size_t slot = 0; slot < cluster_node_slots(cluster); slot++)
		mask[slot] &= shapes[slot] == shape;
	size_t zones = one_node_per_domain(&arena, cluster, mask, ZONE_LABEL, &likes);
	for (size_t i = 0; i < zones; i++) {
		int64_t share = share_of(count, zones, i);
		const char *like = cluster_node_name(cluster, likes[i]);

		if (!share)
			break;
		overlay_add_nodes(copy, likes[i], (size_t)share);
		json_array_append_new(
			added, json_pack("{so sI}", "like", fit_text_json(like), "nodes", (json_int_t)share));
		sheet_line(sheet, "With %s like %s (%s).", counted(&arena, share, "new node"), like,
		           shape_text(&arena, cluster, likes[i]));
	}
}

int what_if_apply(struct advice_sheet *sheet, const char *name, const struct cluster *cluster,
                  const struct advice_options *options, struct what_if_matches *matches, struct cluster **ret,
                  struct err *err)
{
	*ret = NULL;
	if (!options->change_count)
		return 0;

	AUTO_ARENA struct arena arena = { 0 };
	AUTO_CLUSTER struct cluster *copy = NULL;
	json_auto_t *report = json_pack("{s[] s[] s[]}", "added", "drained", "displaced");
	const uint32_t *shapes = NULL;
	uint8_t *drained = NULL;

	for (size_t i = 0; i < options->change_count; i++) {
		const struct node_change *change = &options->changes[i];

		if (change->cluster && strcmp(change->cluster, name) != 0)
			continue;
		uint8_t *mask = cluster ? select_nodes(&arena, cluster, change) : NULL;
		matches->found[i] |= mask || !cluster;
		if (!mask)
			continue;
		copy = copy ?: cluster_copy(cluster);
		if (change->drains) {
			drained = drained ?: mask;
			for (size_t slot = 0; slot < cluster_node_slots(cluster); slot++)
				drained[slot] |= mask[slot];
		} else {
			shapes = shapes ?: node_shapes(&arena, cluster);
			add_nodes(sheet, cluster, copy, shapes, mask, change->count,
			          json_object_get(report, "added"));
		}
	}
	if (drained && drain_nodes(sheet, cluster, copy, drained, report, err) < 0)
		return -err->code;
	if (cluster)
		json_object_set(sheet->keys, "whatIf", report);
	*ret = TAKE(copy);
	return 0;
}

int what_if_check(const struct advice_options *options, const struct what_if_matches *matches,
                  struct err *err)
{
	for (size_t i = 0; i < options->change_count; i++) {
		const struct node_change *change = &options->changes[i];

		if (!matches->found[i])
			return err_set(err, ENOENT, "%s: no node%s%.200s %s \"%.200s\"",
			               change->drains ? "drain" : "add-nodes",
			               change->cluster ? " in a cluster named " : "", change->cluster ?: "",
			               change->selector.count ? "matches" : "has the name or instance type",
			               change->text);
	}
	return 0;
}
