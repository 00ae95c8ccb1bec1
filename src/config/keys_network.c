#include "config/keys.h"

#define AT(member) offsetof(struct network_settings, member)

const struct config_key config_network_keys[] = {
	{ "interface", KEY_TEXT, AT(interface), .max = INTERFACE_NAME_MAX },
	{ "thresholdPercent", KEY_PERCENT, AT(threshold_pct), 1, 100 },
	{ NULL },
};
