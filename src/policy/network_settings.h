/* The `gleaner.network` block. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct network_settings {
	bool enable;
};

#define NETWORK_SETTINGS_DEFAULTS ((struct network_settings){ .enable = false })
