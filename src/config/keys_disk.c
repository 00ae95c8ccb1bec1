/* The keys of gleaner.disk. */
#include "config/keys.h"

#define AT(member) offsetof(struct disk_settings, member)

static const char *const priority_names[] = { "none", "low", "idle", NULL };

const struct config_key config_disk_keys[] = {
	{ "ioPriority", KEY_CHOICE, AT(priority), .choices = priority_names },
	{ "lowestWeight", KEY_BOOL, AT(lowest_weight) },
	{ "evictMarginPercent", KEY_PERCENT, AT(evict_margin_pct), 0, 100 },
	{ NULL },
};
