#include "agent/koordinator/gpu_view.h"

#include <stdio.h>

#include "agent/context.h"
#include "base/prom.h"

static json_t *number_json(int64_t value)
{
	return value == GPU_UNKNOWN ? json_null() : json_integer(value);
}

static const char *or_null(const char *text)
{
	return text[0] ? text : NULL;
}

static json_t *card_json(const struct gpu_set *set, size_t index)
{
	const struct gpu_card *card = &set->gpus[index].card;
	struct gpu_health health = gpu_health(&set->gpus[index]);
	json_t *instances = json_array(), *pods = json_array();

	for (size_t i = 0; i < card->n_instances; i++)
		json_array_append_new(instances,
		                      json_pack("{ss?sosb}", "uuid", or_null(card->instances[i].uuid),
		                                "memoryBytes", number_json(card->instances[i].memory_bytes),
		                                "healthy", health.working));
	VEC_EACH (use, &set->uses)
		if (use->card == index)
			json_array_append_new(pods, json_pack("{sssoso}", "uid", use->pod_uid,
			                                      "memoryUsedBytes", number_json(use->used_bytes),
			                                      "busyPercent", number_json(use->busy_pct)));

	json_t *out = json_pack("{soss?ss?}", "minor", number_json(card->minor), "uuid", or_null(card->uuid),
	                        "model", or_null(card->model));
	json_object_update_new(out,
	                       json_pack("{ss?ss?so}", "busID", or_null(card->bus_id), "pciRoot",
	                                 or_null(card->pci_root), "numaNode", number_json(card->numa_node)));
	json_object_update_new(out, json_pack("{sososo}", "memoryBytes", number_json(card->memory_bytes),
	                                      "memoryUsedBytes", number_json(card->used_bytes), "busyPercent",
	                                      number_json(card->busy_pct)));
	json_object_update_new(out, json_pack("{sbsbss?ss?}", "healthy", health.working, "offered",
	                                      health.offered, "reason", or_null(health.reason), "message",
	                                      or_null(health.message)));
	json_object_update_new(
		out, json_pack("{sbsoso}", "mig", card->partitioned, "instances", instances, "pods", pods));
	return out;
}

json_t *gpu_view_json(const struct gpu_set *set)
{
	json_t *cards = json_array();

	for (size_t i = 0; i < set->n_gpus; i++)
		json_array_append_new(cards, card_json(set, i));
	return json_pack("{ssss?ss?so}", "state", gpu_driver_state_names[set->state], "error",
	                 or_null(set->error), "driver", or_null(set->driver), "cards", cards);
}

enum card_series {
	SERIES_HEALTHY,
	SERIES_MEMORY,
	SERIES_MEMORY_USED,
	SERIES_BUSY,
	SERIES_XIDS,
	CARD_SERIES,
};

static const struct {
	const char *name, *help;
} card_series[CARD_SERIES] = {
	[SERIES_HEALTHY] = { "gleaner_gpu_healthy", "Whether the card is sound." },
	[SERIES_MEMORY] = { "gleaner_gpu_memory_bytes", "The card's memory." },
	[SERIES_MEMORY_USED] = { "gleaner_gpu_memory_used_bytes", "The card's memory in use." },
	[SERIES_BUSY] = { "gleaner_gpu_busy_ratio", "The part of the time in which the card ran a kernel." },
	[SERIES_XIDS] = { "gleaner_gpu_xid_events_total",
	                  "XID events, ignored ones too; repeats within a second count once." },
};

#define CARD_LABELS(node, card, minor) "node", node, "uuid", (card)->uuid, "minor", minor

static void write_card(struct buf *out, enum card_series series, const char *node, const struct gpu *gpu)
{
	const struct gpu_card *card = &gpu->card;
	const int64_t values[CARD_SERIES] = {
		[SERIES_HEALTHY] = gpu_health(gpu).working,
		[SERIES_MEMORY] = card->memory_bytes,
		[SERIES_MEMORY_USED] = card->used_bytes,
		[SERIES_BUSY] = card->busy_pct,
		[SERIES_XIDS] = gpu->xids_seen,
	};
	AUTO_FREE char *minor = xasprintf("%d", card->minor);
	const char *const *labels = PROM_LABELS(CARD_LABELS(node, card, minor));

	if (values[series] == GPU_UNKNOWN)
		return;
	if (series == SERIES_BUSY)
		prom_real(out, card_series[series].name, labels, (double)values[series] / 100);
	else
		prom_int(out, card_series[series].name, labels, values[series]);
}

static void write_descriptions(struct buf *out, const struct gpu_set *set, const char *node)
{
	prom_family(out, "gleaner_gpu_info", PROM_GAUGE,
	            "Each card, and the reason if there is something to say of its health.");
	for (size_t i = 0; i < set->n_gpus; i++) {
		const struct gpu_card *card = &set->gpus[i].card;
		struct gpu_health health = gpu_health(&set->gpus[i]);
		AUTO_FREE char *minor = xasprintf("%d", card->minor);
		prom_int(out, "gleaner_gpu_info",
		         PROM_LABELS(CARD_LABELS(node, card, minor), "model", card->model, "driver",
		                     set->driver, "bus_id", card->bus_id, "reason", health.reason),
		         1);
	}
	prom_family(out, "gleaner_gpu_instance_healthy", PROM_GAUGE,
	            "Whether the card under a MIG instance is sound.");
	for (size_t i = 0; i < set->n_gpus; i++) {
		const struct gpu_card *card = &set->gpus[i].card;
		AUTO_FREE char *minor = xasprintf("%d", card->minor);
		for (size_t slot = 0; slot < card->n_instances; slot++)
			if (card->instances[slot].uuid[0])
				prom_int(out, "gleaner_gpu_instance_healthy",
				         PROM_LABELS(CARD_LABELS(node, card, minor), "instance_uuid",
				                     card->instances[slot].uuid),
				         gpu_health(&set->gpus[i]).working);
	}
}

static void write_pods(struct buf *out, const struct gpu_set *set, const struct context *context, bool memory)
{
	const char *name = memory ? "gleaner_pod_gpu_memory_used_bytes" : "gleaner_pod_gpu_busy_ratio";

	prom_family(out, name, PROM_GAUGE,
	            memory ? "A pod's memory on a card."
	                   : "The part of the time in which a card ran a pod's kernels.");
	VEC_EACH (use, &set->uses) {
		const struct node_pod *pod = pods_find(&context->view->pods, use->pod_uid);
		const struct gpu_card *card = &set->gpus[use->card].card;
		if (!pod || !pod->spec)
			continue;
		AUTO_FREE char *minor = xasprintf("%d", card->minor);
		const char *const *labels = PROM_LABELS(
			CARD_LABELS(context->options->node_name, card, minor), "pod_uid", pod->spec->uid,
			"pod_name", pod->spec->name, "pod_namespace", pod->spec->namespace);
		if (memory && use->used_bytes != GPU_UNKNOWN)
			prom_int(out, name, labels, use->used_bytes);
		if (!memory && use->busy_pct != GPU_UNKNOWN)
			prom_real(out, name, labels, (double)use->busy_pct / 100);
	}
}

void gpu_view_metrics(struct buf *out, const struct gpu_set *set, const struct context *context)
{
	const char *node = context->options->node_name;

	prom_family(out, "gleaner_gpu_driver_state", PROM_GAUGE, "1 for the state that NVML is in.");
	for (enum gpu_driver_state state = 0; state < GPU_DRIVER_STATES; state++)
		prom_int(out, "gleaner_gpu_driver_state",
		         PROM_LABELS("node", node, "state", gpu_driver_state_names[state]),
		         set->state == state);
	if (set->n_gpus == 0)
		return;
	write_descriptions(out, set, node);
	for (enum card_series series = 0; series < CARD_SERIES; series++) {
		prom_family(out, card_series[series].name, series == SERIES_XIDS ? PROM_COUNTER : PROM_GAUGE,
		            card_series[series].help);
		for (size_t i = 0; i < set->n_gpus; i++)
			write_card(out, series, node, &set->gpus[i]);
	}
	write_pods(out, set, context, true);
	write_pods(out, set, context, false);
}
