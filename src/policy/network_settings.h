/* The `gleaner.network` block. The switch, the floors and the ceilings are in beClass.networkQOS. */
#pragma once

#include <stdint.h>

enum {
	INTERFACE_NAME_MAX = 15
};

struct network_settings {
	char interface[INTERFACE_NAME_MAX + 1]; /* the node's link; "" is that of the default route */
	int64_t threshold_pct;                  /* of the link, for services and batch pods together */
};

#define NETWORK_SETTINGS_DEFAULTS ((struct network_settings){ .threshold_pct = 80 })
