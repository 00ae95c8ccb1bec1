#include "advice/drain.h"

#include "advice/budgets.h"
#include "advice/displaced.h"
#include "advice/shapes.h"
#include "base/cancel.h"
#include "capacity/overlay.h"

enum {
	STEPS_MAX = 25 * 1000 * 1000, /* batches times nodes */
	BATCHES_MAX = 20000,
};

struct drain {
	struct arena arena;
	const struct cluster *cluster;
	struct cluster *copy;
	struct budgets budgets;
	json_t *displaced;
	struct strings homeless, held; /* lines: pods that find no node, and pods that stop the drain */
};

static void note_pod(struct drain *drain, uint32_t pod, const char *to, const char *why)
{
	struct arena *arena = &drain->arena;
	const struct pod_row *row = pod_row(drain->cluster, pod);
	const char *key = recall_pod_key(drain->cluster, pod);
	/* A drain waits for each replacement, so only a budget that allows nothing stops it. */
	const char *held = budgets_refusal(arena, &drain->budgets, pod, false);
	json_t *entry = pod_json(key);

	if (!held && standing_of(drain->cluster, row).flags & STANDING_BARE)
		held = "it has no controller, so someone must create it again";
	json_object_update_new(entry, json_pack("{so so so so}", "from",
	                                        fit_text_json(cluster_node_name(drain->cluster, row->node)),
	                                        "to", fit_text_json(to), "why", fit_text_json(why),
	                                        "obstacle", fit_text_json(held)));
	json_array_append_new(drain->displaced, entry);
	if (!to)
		*ARENA_PUSH(arena, drain->homeless.items, drain->homeless.count) =
			arena_printf(arena, "%s: %s", pod_text(key), why);
	if (held)
		*ARENA_PUSH(arena, drain->held.items, drain->held.count) =
			arena_printf(arena, "%s: %s", pod_text(key), held);
}

static void place_batch(struct drain *drain, const struct batch *batch)
{
	AUTO_WORKLOAD struct workload workload = { 0 };
	AUTO_FIT struct fit fit = { 0 };
	const size_t slots = cluster_node_slots(drain->copy);
	AUTO_FREE int64_t *before =
		xmemdup(cluster_column(drain->copy, "pods")->free, slots, sizeof(*before));
	size_t placed = 0;
	struct err err;

	if (batch_workload(drain->cluster, batch, &workload, &err) == 0) {
		fit_reserve(drain->copy, &workload, workload.wanted);
		const int64_t *after = cluster_column(drain->copy, "pods")->free;

		for (size_t slot = 0; slot < slots; slot++)
			for (int64_t i = after[slot]; i < before[slot]; i++)
				note_pod(drain, batch->pods[placed++], cluster_node_name(drain->copy, slot),
				         NULL);
		if (placed < batch->count)
			fit_count(drain->copy, &workload, &fit);
	} else {
		fit_unknown(err.text, &fit);
	}
	while (placed < batch->count)
		note_pod(drain, batch->pods[placed++], NULL, fit_explain(&drain->arena, &fit));
}

static void list(struct advice_sheet *sheet, const char *heading, const struct strings *lines)
{
	if (lines->count)
		sheet_line(sheet, "%s", heading);
	for (size_t i = 0; i < lines->count; i++)
		sheet_item(sheet, i, lines->count, "%s", lines->items[i]);
}

static void write_lines(struct advice_sheet *sheet, struct drain *drain, size_t nodes, size_t pods)
{
	struct arena *arena = &drain->arena;

	sheet_line(sheet, "With %s drained: %s displaced, %zu placed elsewhere.%s",
	           counted(arena, (int64_t)nodes, "node"), counted(arena, (int64_t)pods, "pod"),
	           pods - drain->homeless.count,
	           pods > drain->homeless.count
	                   ? " The scheduler may pick other nodes for them, which can change the answer."
	                   : "");
	list(sheet, "No room for:", &drain->homeless);
	list(sheet, "The drain would stop at:", &drain->held);
	if (pods && cluster_incomplete(drain->cluster, KIND_DISRUPTION_BUDGET))
		sheet_line(sheet, "Not all disruption budgets could be read.");
}

static void drain_free(struct drain *drain)
{
	budgets_free(&drain->budgets);
	arena_free(&drain->arena);
}

int drain_nodes(struct advice_sheet *sheet, const struct cluster *cluster, struct cluster *copy,
                const uint8_t *nodes, json_t *report, struct err *err)
{
	__attribute__((cleanup(drain_free))) struct drain drain = {
		.cluster = cluster, .copy = copy, .displaced = json_object_get(report, "displaced")
	};
	uint32_t *slots = NULL, *pods = NULL;
	size_t node_count = 0, pod_count = 0;
	struct batch *batches;

	for (uint32_t slot = 0; slot < cluster_node_slots(cluster); slot++)
		if (nodes[slot])
			*ARENA_PUSH(&drain.arena, slots, node_count) = slot;
	sort_nodes(cluster, slots, node_count);
	for (size_t i = 0; i < node_count; i++) {
		overlay_close_node(copy, slots[i]);
		json_array_append_new(json_object_get(report, "drained"),
		                      fit_text_json(cluster_node_name(cluster, slots[i])));
	}
	INTERN_EACH (pod, &cluster->pods) {
		const struct pod_row *row = pod_row(cluster, pod);

		if (!nodes[row->node] || standing_of(cluster, row).flags & STANDING_OF_NODE)
			continue;
		overlay_remove_pod(copy, pod);
		if (pod_is_displaced(cluster, pod))
			*ARENA_PUSH(&drain.arena, pods, pod_count) = pod;
	}

	size_t batch_count = displaced_batches(&drain.arena, cluster, pods, pod_count, &batches);
	size_t most = MIN(BATCHES_MAX, STEPS_MAX / cluster_node_slots(copy));
	if (batch_count > most)
		return err_set(
			err, E2BIG,
			"the drain displaces %zu unlike pods; in a cluster of this size the limit is %zu",
			batch_count, most);
	budgets_begin(&drain.budgets, cluster);
	for (size_t i = 0; i < batch_count && !cancelled(); i++)
		place_batch(&drain, &batches[i]);
	write_lines(sheet, &drain, node_count, pod_count);
	return 0;
}
