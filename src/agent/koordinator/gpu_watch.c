#include "agent/koordinator/gpu_watch.h"

#include "agent/context.h"
#include "agent/koordinator/device.h"
#include "base/clock.h"
#include "base/log.h"

#define SCAN_NS (5 * NS_PER_S)
#define HANG_NS (20 * NS_PER_S)

static void log_driver(const struct gpu_set *set)
{
	if (set->state == GPU_DRIVER_READY)
		log_info("GPUs: %zu, driver %s", set->n_gpus, set->driver[0] ? set->driver : "unknown");
	else if (set->state == GPU_DRIVER_ABSENT)
		log_info("GPUs: none (%s)", set->error);
	else
		log_warn("GPUs: NVML has %s, so they stay as last reported: %s",
		         gpu_driver_state_names[set->state], set->error);
}

static void log_health(const struct gpu *gpu, const struct gpu *before)
{
	struct gpu_health now = gpu_health(gpu),
			  then = before ? gpu_health(before) : (struct gpu_health){ 0 };

	if (strcmp(now.reason, then.reason) != 0)
		log_line(now.working ? LEVEL_INFO : LEVEL_WARN, "GPU %d (%s) is %s%s%s", gpu->card.minor,
		         gpu->card.uuid, now.working ? "healthy" : "unhealthy",
		         now.message[0] ? ": " : " again", now.message);
}

/* Whether the Device would say the same of both. */
static bool described_alike(const struct gpu *a, const struct gpu *b)
{
	const struct gpu_card *x = &a->card, *y = &b->card;
	struct gpu_health of_a = gpu_health(a), of_b = gpu_health(b);

	return x->minor == y->minor && x->numa_node == y->numa_node && x->memory_bytes == y->memory_bytes &&
	       x->partitioned == y->partitioned && strcmp(x->model, y->model) == 0 &&
	       strcmp(x->bus_id, y->bus_id) == 0 && strcmp(x->pci_root, y->pci_root) == 0 &&
	       strcmp(of_a.reason, of_b.reason) == 0;
}

static void take_scan(struct gpu_watch *watch, const struct context *context)
{
	const struct own_settings *settings = &context->config->gleaner;
	struct gpu_rules rules = { settings->gpu_ignored_xids.xids, settings->gpu_ignored_xids.count,
		                   settings->gpu_recovery_s * 1000 };
	struct gpu_set *set = &watch->set, before = *set;
	AUTO_FREE struct gpu *gpus_before = xcalloc(set->n_gpus + 1, sizeof(*gpus_before));

	for (size_t i = 0; i < set->n_gpus; i++)
		gpus_before[i] = set->gpus[i];
	gpu_set_update(set, watch->last, &rules, clock_mono_ns() / NS_PER_MS);
	watch->last->xids.len = 0;
	watch->listed |= set->state == GPU_DRIVER_READY || set->state == GPU_DRIVER_ABSENT;

	bool changed = set->state != before.state || set->n_gpus != before.n_gpus ||
	               strcmp(set->driver, before.driver) != 0;
	if (changed)
		log_driver(set);
	for (size_t i = 0; i < set->n_gpus; i++) {
		const struct gpu *was = NULL;
		for (size_t old = 0; old < before.n_gpus; old++)
			if (gpu_same_card(&gpus_before[old].card, &set->gpus[i].card))
				was = &gpus_before[old];
		log_health(&set->gpus[i], was);
		changed |= !was || strcmp(was->card.uuid, set->gpus[i].card.uuid) != 0 ||
		           !described_alike(was, &set->gpus[i]);
	}
	watch->generation += changed;
}

void gpu_watch_tick(struct gpu_watch *watch, const struct context *context)
{
	struct gpu_paths paths = { context->options->sysfs, context->options->procfs };
	struct err err;

	if (!watch->monitor &&
	    gpu_monitor_start(&paths, (struct gpu_timing){ SCAN_NS, HANG_NS }, &watch->monitor, &err) < 0) {
		if (!watch->start_failed)
			log_warn("GPUs: %s", err.text);
		watch->start_failed = true;
		return;
	}
	struct gpu_scan *scan = gpu_monitor_take(watch->monitor);
	if (!scan)
		return;
	gpu_scan_free(watch->last);
	watch->last = scan;
	take_scan(watch, context);
}

void gpu_watch_remember(struct gpu_watch *watch, const struct context *context, const json_t *device)
{
	device_remember(device, &watch->set, clock_mono_ns() / NS_PER_MS);
	for (size_t i = 0; i < watch->set.n_gpus; i++)
		if (watch->set.gpus[i].faulted && watch->set.gpus[i].xids_seen == 0)
			log_health(&watch->set.gpus[i], NULL);
	if (watch->last)
		take_scan(watch, context);
}

void gpu_watch_clear(struct gpu_watch *watch, int64_t patience_ns)
{
	gpu_monitor_stop(watch->monitor, patience_ns);
	gpu_scan_free(watch->last);
	gpu_set_clear(&watch->set);
	*watch = (struct gpu_watch){ 0 };
}
