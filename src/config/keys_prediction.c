/* The keys of gleaner.prediction. */
#include "config/keys.h"

#define AT(member) offsetof(struct prediction_settings, member)
#define MONTH_S (INT64_C(30) * DAY_S)

static const char *const memory_offer_names[] = { "usage", "lookAhead", "peak", NULL };

const struct config_key config_prediction_keys[] = {
	{ "enable", KEY_BOOL, AT(enable) },
	{ "publishMidResources", KEY_BOOL, AT(publish_mid) },
	{ "memoryOffer", KEY_CHOICE, AT(memory_offer), .choices = memory_offer_names },
	{ "memoryLookAheadMinutes", KEY_INT, AT(look_ahead_minutes), 1, 720 },
	{ "coldStartSeconds", KEY_INT, AT(cold_start_s), 0, MONTH_S },
	{ "safetyMarginPercent", KEY_PERCENT, AT(margin_pct), 0, 1000 },
	{ "cpuHalfLifeSeconds", KEY_INT, AT(half_life_s[AMOUNT_CPU]), 1, MONTH_S },
	{ "memoryHalfLifeSeconds", KEY_INT, AT(half_life_s[AMOUNT_MEMORY]), 1, MONTH_S },
	{ "trainingIntervalSeconds", KEY_INT, AT(training_s), 1, 900 },
	{ "checkpointIntervalSeconds", KEY_INT, AT(checkpoint_s), 1, DAY_S },
	{ NULL },
};
