/* The `gleaner.disk` block. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct disk_settings {
	bool enable;
};

#define DISK_SETTINGS_DEFAULTS ((struct disk_settings){ .enable = true })
