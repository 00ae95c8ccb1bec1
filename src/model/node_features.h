/* The features that a node must list in status.declaredFeatures before the scheduler gives it a pod. */
#pragma once

#include "model/selector.h"

/* Adds those that a pod with this spec needs to `features`, and any value that might need a new one to
 * `unknown`. */
void node_features_needed(struct arena *arena, struct jv spec, struct strings *features,
                          struct strings *unknown);
