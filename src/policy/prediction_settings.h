/* The `gleaner.prediction` block. What koordlet has a flag for has koordlet's default. */
#pragma once

#include <stdbool.h>

#include "model/amount.h"

/* What the batch offer of memory leaves for all that is not batch work. */
enum memory_offer {
	MEMORY_OFFER_USAGE,      /* what that uses now */
	MEMORY_OFFER_LOOK_AHEAD, /* and the rise that came at this hour on earlier days */
	MEMORY_OFFER_PEAK,       /* its predicted peak, all day */
};

struct prediction_settings {
	bool enable;
	bool publish_mid;             /* publishMidResources */
	int64_t cold_start_s;         /* a pod's peak is believed once it has been watched for this long */
	int64_t margin_pct;           /* added to each peak */
	int64_t half_life_s[AMOUNTS]; /* of a sample's weight */
	int64_t training_s;           /* between samples of the histograms */
	int64_t checkpoint_s;         /* between writes of the file */
	enum memory_offer memory_offer;
	int64_t look_ahead_minutes;
};

#define PREDICTION_SETTINGS_DEFAULTS                                                                         \
	((struct prediction_settings){ .enable = true,                                                       \
	                               .cold_start_s = 24 * INT64_C(3600),                                   \
	                               .margin_pct = 10,                                                     \
	                               .half_life_s = { 12 * INT64_C(3600), 24 * INT64_C(3600) },            \
	                               .training_s = 60,                                                     \
	                               .checkpoint_s = 600,                                                  \
	                               .memory_offer = MEMORY_OFFER_LOOK_AHEAD,                              \
	                               .look_ahead_minutes = 60 })
