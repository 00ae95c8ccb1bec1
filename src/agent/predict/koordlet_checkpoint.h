/* Reads what koordlet has stored of one model, so that a node that switches to us does not start cold. */
#pragma once

#include "agent/predict/history.h"

#define KOORDLET_CHECKPOINT_MAX_BYTES (64 << 10)

/* Fills an empty model; false leaves it empty. The settings are taken to be those that koordlet had. */
bool koordlet_checkpoint_parse(struct str text, const struct prediction_settings *settings, int64_t unix_s,
                               struct usage_model *model);
