/* The `gleaner.disk` block. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum disk_priority {
	DISK_PRIORITY_NONE,
	DISK_PRIORITY_LOW,  /* the last level of the best-effort class */
	DISK_PRIORITY_IDLE, /* the idle class: served while nobody else uses the disk */
};

struct disk_settings {
	enum disk_priority priority; /* of batch pods' threads */
	bool lowest_weight;          /* for batch pods' cgroups */
	int64_t evict_margin_pct;    /* of a file system, ahead of the kubelet's threshold; 0 is off */
};

#define DISK_SETTINGS_DEFAULTS ((struct disk_settings){ DISK_PRIORITY_LOW, true, 5 })
