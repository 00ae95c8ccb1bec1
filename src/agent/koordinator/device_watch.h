/* The devices that are not NVML's: RDMA cards, and accelerators that files describe. */
#pragma once

#include "agent/context.h"
#include "agent/koordinator/device_files.h"

/* What one source has given. After a failure, the last good reading stands. */
struct device_source {
	bool known;
	char error[sizeof((struct err){ 0 }.text)];
};

/* Start from {0}, and keep it at its address. */
struct device_watch {
	bool looked;         /* both sources have been tried */
	uint64_t generation; /* goes up with each change */
	struct device_source rdma, files;
	json_t *cards; /* from rdma_entries_read, or NULL */
	struct described_devices described;

	bool had_cards, had_described; /* at some time in this run: what the Device has of them is ours */

	struct worker *worker; /* its own, since a card's firmware can take a minute to answer */
	bool looking;
	int64_t due_ns;
};

/* Looks every few seconds. A node that has neither kind never starts the thread. */
void device_watch_tick(struct device_watch *watch, const struct context *context);

/* Waits for a look that is under way. */
void device_watch_clear(struct device_watch *watch);
