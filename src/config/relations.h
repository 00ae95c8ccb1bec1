/* Checks settings against each other: the order of paired thresholds, and keys that need a partner. */
#pragma once

#include "config/keys.h"

/* On failure reader->path names the key at fault. */
int config_check_relations(struct config_reader *reader, struct err *err);
