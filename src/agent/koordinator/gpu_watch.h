/* The agent's knowledge of its GPUs: scans taken in, faults timed, and each change logged. */
#pragma once

#include <jansson.h>

#include "host/gpu_monitor.h"

struct context;

/* Start from {0}. */
struct gpu_watch {
	struct gpu_set set;
	bool listed;         /* the driver, or its absence, has said which cards there are */
	uint64_t generation; /* goes up when anything but their use changes */

	struct gpu_monitor *monitor;
	struct gpu_scan *last;
	bool start_failed;
};

void gpu_watch_tick(struct gpu_watch *watch, const struct context *context);

/* Takes in what an earlier run wrote to the Device. */
void gpu_watch_remember(struct gpu_watch *watch, const struct context *context, const json_t *device);

/* Lets go of NVML and forgets everything. Waits that long at most for NVML to close. */
void gpu_watch_clear(struct gpu_watch *watch, int64_t patience_ns);
