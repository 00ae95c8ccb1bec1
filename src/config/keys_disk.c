#include "config/keys.h"

#define AT(member) offsetof(struct disk_settings, member)

const struct config_key config_disk_keys[] = {
	{ "enable", KEY_BOOL, AT(enable) },
	{ NULL },
};
