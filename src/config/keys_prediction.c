#include "config/keys.h"

#define AT(member) offsetof(struct prediction_settings, member)

const struct config_key config_prediction_keys[] = {
	{ "enable", KEY_BOOL, AT(enable) },
	{ NULL },
};
