#include "config/keys.h"

#define AT(member) offsetof(struct network_settings, member)

const struct config_key config_network_keys[] = {
	{ "enable", KEY_BOOL, AT(enable) },
	{ NULL },
};
