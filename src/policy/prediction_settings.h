/* The `gleaner.prediction` block. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct prediction_settings {
	bool enable;
};

#define PREDICTION_SETTINGS_DEFAULTS ((struct prediction_settings){ .enable = true })
