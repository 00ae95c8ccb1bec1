#include "model/gpu.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/mem.h"

const char *const gpu_driver_state_names[GPU_DRIVER_STATES] = {
	[GPU_DRIVER_STARTING] = "starting", [GPU_DRIVER_ABSENT] = "absent", [GPU_DRIVER_FAILED] = "failed",
	[GPU_DRIVER_HUNG] = "hung",         [GPU_DRIVER_READY] = "ready",
};

struct gpu_card gpu_card_unknown(void)
{
	return (struct gpu_card){
		.minor = GPU_UNKNOWN,
		.numa_node = GPU_UNKNOWN,
		.memory_bytes = GPU_UNKNOWN,
		.used_bytes = GPU_UNKNOWN,
		.busy_pct = GPU_UNKNOWN,
	};
}

void gpu_scan_free(struct gpu_scan *scan)
{
	if (!scan)
		return;
	free(scan->cards);
	free(scan->uses.at);
	free(scan->xids.at);
	free(scan);
}

void gpu_xid_note(gpu_xid_list *list, const struct gpu_xid *xid)
{
	VEC_EACH (known, list)
		if (known->code == xid->code && strcmp(known->uuid, xid->uuid) == 0 &&
		    strcmp(known->bus_id, xid->bus_id) == 0)
			return;
	*VEC_PUSH(list) = *xid;
}

void gpu_set_clear(struct gpu_set *set)
{
	free(set->gpus);
	free(set->uses.at);
	*set = (struct gpu_set){ 0 };
}

bool gpu_same_card(const struct gpu_card *a, const struct gpu_card *b)
{
	if (a->uuid[0] && b->uuid[0])
		return strcmp(a->uuid, b->uuid) == 0;
	if (a->bus_id[0] && b->bus_id[0])
		return strcmp(a->bus_id, b->bus_id) == 0;
	return a->minor != GPU_UNKNOWN && a->minor == b->minor;
}

static struct gpu *find_gpu(const struct gpu_set *set, const struct gpu_card *card)
{
	for (size_t i = 0; i < set->n_gpus; i++)
		if (gpu_same_card(&set->gpus[i].card, card))
			return &set->gpus[i];
	return NULL;
}

static int compare_gpus(const void *a, const void *b)
{
	const struct gpu_card *x = &((const struct gpu *)a)->card;
	const struct gpu_card *y = &((const struct gpu *)b)->card;
	if (x->minor != y->minor)
		return x->minor < y->minor ? -1 : 1;
	return strcmp(x->uuid, y->uuid);
}

void gpu_set_remember(struct gpu_set *set, const struct gpu *gpu)
{
	struct gpu *known = find_gpu(set, &gpu->card);

	if (known && gpu->faulted && !known->faulted) {
		known->faulted = true;
		known->xid = gpu->xid;
		known->fault_ms = gpu->fault_ms;
	}
	if (known || set->n_gpus == GPU_MAX_CARDS)
		return;
	set->uses.len = 0; /* they point at cards by position */
	set->gpus = xrealloc(set->gpus, set->n_gpus + 1, sizeof(*set->gpus));
	set->gpus[set->n_gpus++] = *gpu;
	qsort(set->gpus, set->n_gpus, sizeof(*set->gpus), compare_gpus);
}

static void fill_unknowns(struct gpu_card *card, const struct gpu_card *before)
{
	if (!card->uuid[0])
		memcpy(card->uuid, before->uuid, sizeof(card->uuid));
	if (!card->model[0])
		memcpy(card->model, before->model, sizeof(card->model));
	if (!card->bus_id[0]) {
		memcpy(card->bus_id, before->bus_id, sizeof(card->bus_id));
		memcpy(card->pci_root, before->pci_root, sizeof(card->pci_root));
		card->numa_node = before->numa_node;
	}
	if (card->minor == GPU_UNKNOWN)
		card->minor = before->minor;
	if (card->memory_bytes == GPU_UNKNOWN)
		card->memory_bytes = before->memory_bytes;
	/* Only an answer lifts a verdict, or shows that the partitions are gone. */
	if (card->probe == GPU_PROBE_UNKNOWN && before->probe >= GPU_PROBE_RESET_REQUIRED)
		card->probe = before->probe;
	if (!card->mig_known) {
		card->partitioned = before->partitioned;
		card->n_instances = before->n_instances;
		memcpy(card->instances, before->instances, sizeof(card->instances));
	}
}

static bool is_on_bus(const struct gpu_scan *scan, const struct gpu_card *card)
{
	for (size_t i = 0; i < scan->bus.count; i++)
		if (strcmp(scan->bus.ids[i], card->bus_id) == 0)
			return true;
	return false;
}

/* Whether a card that was known is unaccounted for, rather than seen, replaced or taken out. */
static bool is_lost(const struct gpu_scan *scan, const struct gpu_card *known)
{
	for (size_t i = 0; i < scan->n_cards; i++) {
		const struct gpu_card *card = &scan->cards[i];
		if (gpu_same_card(card, known) ||
		    (card->bus_id[0] && strcmp(card->bus_id, known->bus_id) == 0))
			return false;
	}
	return !scan->complete || is_on_bus(scan, known);
}

static bool minor_is_taken(const struct gpu_scan *scan, int minor)
{
	for (size_t i = 0; i < scan->n_cards; i++)
		if (scan->cards[i].minor == minor)
			return true;
	return false;
}

static void take_cards(struct gpu_set *set, const struct gpu_scan *scan)
{
	struct gpu *gpus = xcalloc(scan->n_cards + set->n_gpus + 1, sizeof(*gpus));
	size_t count = 0;

	for (size_t i = 0; i < scan->n_cards; i++) {
		const struct gpu *before = find_gpu(set, &scan->cards[i]);
		struct gpu *gpu = &gpus[count++];
		if (before)
			*gpu = *before;
		gpu->card = scan->cards[i];
		if (before)
			fill_unknowns(&gpu->card, &before->card);
	}
	for (size_t i = 0; i < set->n_gpus && count < GPU_MAX_CARDS; i++) {
		if (!is_lost(scan, &set->gpus[i].card))
			continue;
		struct gpu *gpu = &gpus[count++];
		*gpu = set->gpus[i];
		gpu->card.probe = GPU_PROBE_LOST;
		/* Minors are dealt anew when the driver loads, and schedulers tell cards apart by them. */
		if (minor_is_taken(scan, gpu->card.minor))
			gpu->card.minor = GPU_UNKNOWN;
	}
	qsort(gpus, count, sizeof(*gpus), compare_gpus);
	free(set->gpus);
	set->gpus = gpus;
	set->n_gpus = count;
}

static void take_uses(struct gpu_set *set, const struct gpu_scan *scan)
{
	set->uses.len = 0;
	VEC_EACH (seen, &scan->uses) {
		const struct gpu *gpu = find_gpu(set, &scan->cards[seen->card]);
		if (!gpu)
			continue;
		struct gpu_use *use = VEC_PUSH(&set->uses);
		*use = *seen;
		use->card = (size_t)(gpu - set->gpus);
	}
}

static bool is_ignored(const struct gpu_rules *rules, uint32_t code)
{
	for (size_t i = 0; i < rules->n_ignored_xids; i++)
		if (rules->ignored_xids[i] == code)
			return true;
	return false;
}

static void take_xid(struct gpu_set *set, const struct gpu_xid *xid, const struct gpu_rules *rules,
                     int64_t now_ms)
{
	struct gpu_card named = gpu_card_unknown();
	memcpy(named.uuid, xid->uuid, sizeof(named.uuid));
	memcpy(named.bus_id, xid->bus_id, sizeof(named.bus_id));

	for (size_t i = 0; i < set->n_gpus; i++) {
		struct gpu *gpu = &set->gpus[i];
		if ((xid->uuid[0] || xid->bus_id[0]) && !gpu_same_card(&gpu->card, &named))
			continue;
		gpu->xids_seen++;
		if (is_ignored(rules, xid->code))
			continue;
		/* One fault sets off others: the first names the cause. */
		if (!gpu->faulted)
			gpu->xid = xid->code;
		gpu->faulted = true;
		gpu->fault_ms = now_ms;
	}
}

void gpu_set_update(struct gpu_set *set, const struct gpu_scan *scan, const struct gpu_rules *rules,
                    int64_t now_ms)
{
	bool ready = scan->state == GPU_DRIVER_READY;

	set->state = scan->state;
	memcpy(set->error, scan->error, sizeof(set->error));
	if (scan->driver[0])
		memcpy(set->driver, scan->driver, sizeof(set->driver));
	if (ready || scan->state == GPU_DRIVER_ABSENT)
		take_cards(set, scan);
	take_uses(set, scan);
	VEC_EACH (xid, &scan->xids)
		take_xid(set, xid, rules, now_ms);

	for (size_t i = 0; i < set->n_gpus; i++) {
		struct gpu *gpu = &set->gpus[i];
		if (!ready || gpu->card.probe == GPU_PROBE_LOST)
			gpu->card.used_bytes = gpu->card.busy_pct = GPU_UNKNOWN;
		else if (gpu->card.probe == GPU_PROBE_PASSED && now_ms - gpu->fault_ms >= rules->recovery_ms)
			gpu->faulted = false;
	}
}

static struct gpu_health verdict(bool working, bool offered, const char *reason, const char *message)
{
	struct gpu_health health = { .working = working, .offered = offered };
	snprintf(health.reason, sizeof(health.reason), "%s", reason);
	snprintf(health.message, sizeof(health.message), "%s", message);
	return health;
}

struct gpu_health gpu_health(const struct gpu *gpu)
{
	const struct gpu_card *card = &gpu->card;

	if (gpu->faulted) {
		struct gpu_health health = { 0 };
		snprintf(health.reason, sizeof(health.reason), GPU_REASON_XID "%" PRIu32, gpu->xid);
		snprintf(health.message, sizeof(health.message),
		         "the driver reported XID %" PRIu32 ", and the card has not recovered yet", gpu->xid);
		return health;
	}
	if (card->probe == GPU_PROBE_LOST)
		return verdict(false, false, GPU_REASON_LOST, "the driver cannot reach the card");
	if (card->probe == GPU_PROBE_RESET_REQUIRED)
		return verdict(false, false, GPU_REASON_RESET, "the driver asks for a reset or a repair");
	if (card->partitioned)
		return verdict(true, false, "MIGEnabled",
		               "the card is partitioned, so it is not offered whole");
	if (card->minor == GPU_UNKNOWN)
		return verdict(true, false, "MinorUnknown",
		               "the driver does not say which device file is the card's");
	if (!card->xid_events)
		return verdict(true, true, "DeviceHealthCheckNotSupported",
		               "the driver sends no XID events for the card, so only probes check it");
	return verdict(true, true, "", "");
}
