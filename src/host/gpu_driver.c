#include "host/gpu_driver.h"

#include <stdio.h>

#include "host/gpu_card.h"
#include "host/gpu_pci.h"
#include "host/topology.h"

/* NVML knows only the cards that answered when it started, so it is started again to find others. */
#define SCANS_PER_REVIEW 12
#define MAX_EVENTS_PER_POLL 1024

struct slot {
	struct nv_device *device;
	struct gpu_xid names; /* a card that has faulted may no longer tell them */
	bool registered;
	unsigned long long sampled_us;
};

struct gpu_driver {
	char *sysfs, *procfs, *library;
	struct nvml nvml;
	struct nv_events *events;
	struct slot *slots;
	unsigned n_slots;
	struct gpu_bus bus;
	gpu_xid_list xids;
	unsigned scans;
	size_t most_cards; /* in any scan since the PCI bus last changed */
	bool ailing;       /* the last scan missed a card, or had one that is lost or wants a reset */
};

struct gpu_driver *gpu_driver_new(const struct gpu_paths *paths)
{
	struct gpu_driver *driver = xcalloc(1, sizeof(*driver));

	driver->sysfs = xstrdup(paths->sysfs);
	driver->procfs = xstrdup(paths->procfs);
	driver->library = xstrdup(paths->library ? paths->library : NVML_LIBRARY);
	return driver;
}

static void disconnect(struct gpu_driver *driver)
{
	gpu_driver_poll_faults(driver);
	if (driver->events)
		(void)NVML_CALL(&driver->nvml, events_free, driver->events);
	driver->events = NULL;
	nvml_close(&driver->nvml);
	free(TAKE(driver->slots));
	driver->n_slots = 0;
}

void gpu_driver_free(struct gpu_driver *driver)
{
	disconnect(driver);
	free(driver->xids.at);
	free(driver->sysfs);
	free(driver->procfs);
	free(driver->library);
	free(driver);
}

bool gpu_driver_poll_faults(struct gpu_driver *driver)
{
	for (int i = 0; driver->events && i < MAX_EVENTS_PER_POLL; i++) {
		struct nv_event event = { 0 };
		struct gpu_xid xid = { 0 };
		if (NVML_CALL(&driver->nvml, events_wait, driver->events, &event, 0) != NV_OK)
			break;
		if (event.type != NV_EVENT_XID)
			continue;
		/* The event may name one MIG instance, but all of them share the card that failed. */
		for (unsigned slot = 0; slot < driver->n_slots; slot++)
			if (driver->slots[slot].device == event.device)
				xid = driver->slots[slot].names;
		xid.code = (uint32_t)event.data;
		gpu_xid_note(&driver->xids, &xid);
	}
	return driver->xids.len > 0;
}

static void review(struct gpu_driver *driver)
{
	struct gpu_bus bus;

	gpu_pci_list(driver->sysfs, &bus);
	bool changed =
		bus.count != driver->bus.count || memcmp(bus.ids, driver->bus.ids, sizeof(bus.ids)) != 0;
	if (changed)
		driver->most_cards = 0;
	if (changed || driver->ailing)
		disconnect(driver);
	driver->bus = bus;
}

static int count_cards(struct gpu_driver *driver, struct err *err)
{
	struct nvml *nvml = &driver->nvml;
	unsigned count;

	if (!nvml->library) {
		int rc = nvml_open(driver->library, nvml, err);
		if (rc < 0)
			return rc;
		if (!nvml->events_wait || NVML_CALL(nvml, events_new, &driver->events) != NV_OK)
			driver->events = NULL;
	}
	unsigned result = nvml->count(&count);
	if (result != NV_OK)
		return err_set(err, EIO, "count the cards: %s", nvml->describe(result));
	if (count > GPU_MAX_CARDS)
		return err_set(err, E2BIG, "NVML counts %u cards, and the limit is %d", count, GPU_MAX_CARDS);
	if (count == 0 && driver->bus.count > 0)
		return err_set(err, EIO, "NVML counts no card");

	driver->slots = xrealloc(driver->slots, count + 1, sizeof(*driver->slots));
	for (unsigned i = driver->n_slots; i < count; i++)
		driver->slots[i] = (struct slot){ 0 };
	driver->n_slots = count;
	return 0;
}

/* False for a card that cannot be told from any other. */
static bool scan_card(struct gpu_driver *driver, unsigned index, struct gpu_scan *scan)
{
	const struct nvml *nvml = &driver->nvml;
	struct slot *slot = &driver->slots[index];
	struct nv_device *device;

	unsigned result = nvml->device(index, &device);
	if (result != NV_OK) {
		snprintf(scan->error, sizeof(scan->error), "card %u: %s", index, nvml->describe(result));
		return false;
	}
	if (slot->device != device)
		*slot = (struct slot){ .device = device };
	if (driver->events && !slot->registered)
		slot->registered =
			NVML_CALL(nvml, events_register, device, NV_EVENT_XID, driver->events) == NV_OK;

	struct gpu_card card = gpu_card_read(nvml, device);
	if (!card.uuid[0] && !card.bus_id[0] && card.minor == GPU_UNKNOWN) {
		snprintf(scan->error, sizeof(scan->error), "card %u does not say which it is", index);
		return false;
	}
	if (card.uuid[0])
		memcpy(slot->names.uuid, card.uuid, sizeof(card.uuid));
	if (card.bus_id[0]) {
		memcpy(slot->names.bus_id, card.bus_id, sizeof(card.bus_id));
		gpu_pci_locate(driver->sysfs, &card);
	}
	card.xid_events = slot->registered;
	gpu_card_read_uses(nvml, device, scan->n_cards, driver->procfs, &slot->sampled_us, &scan->uses);
	scan->cards[scan->n_cards++] = card;
	driver->ailing |= card.probe >= GPU_PROBE_RESET_REQUIRED;
	return true;
}

static void scan_cards(struct gpu_driver *driver, struct gpu_scan *scan)
{
	scan->state = GPU_DRIVER_READY;
	if (NVML_CALL(&driver->nvml, driver_version, scan->driver, sizeof(scan->driver) - 1) != NV_OK)
		scan->driver[0] = '\0';
	scan->cards = xcalloc(driver->n_slots + 1, sizeof(*scan->cards));
	scan->complete = true;
	driver->ailing = false;
	for (unsigned i = 0; i < driver->n_slots; i++)
		scan->complete &= scan_card(driver, i, scan);
	driver->ailing |= !scan->complete || scan->n_cards == 0 || scan->n_cards < driver->most_cards;
	driver->most_cards = MAX(driver->most_cards, scan->n_cards);
}

struct gpu_scan *gpu_driver_scan(struct gpu_driver *driver)
{
	struct gpu_scan *scan = xcalloc(1, sizeof(*scan));
	struct err err;

	if (driver->scans++ % SCANS_PER_REVIEW == 0)
		review(driver);
	scan->bus = driver->bus;

	int rc = count_cards(driver, &err);
	if (rc == 0) {
		scan_cards(driver, scan);
	} else {
		if (driver->bus.count > 0)
			err_wrap(&err, "the PCI bus has NVIDIA cards (%zu)", driver->bus.count);
		scan->state = rc == -ENOENT && driver->bus.count == 0 ? GPU_DRIVER_ABSENT : GPU_DRIVER_FAILED;
		str_copy(scan->error, sizeof(scan->error), str_of(err.text));
		firmware_text_clean(scan->error);
		disconnect(driver);
	}
	scan->xids = driver->xids;
	driver->xids = (gpu_xid_list){ 0 };
	return scan;
}
