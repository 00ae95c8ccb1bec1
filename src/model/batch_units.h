/* batch-cpu counts millicores, so "2" is not two cores and "500m" is not half of one. Kubernetes accepts both
 * without a word. This finds such slips. */
#pragma once

#include "base/jv.h"
#include "model/amount.h"

/* Where conversion keeps a pod's original values. */
#define ORIGINAL_ANNOTATION "gleaner.dev/original"

enum {
	BATCH_UNITS_WARNING_SIZE = 256
};

/* True, with one line that is safe to print, if this quantity of a container's batch resource is likely a
 * slip. `original` is the pod's ORIGINAL_ANNOTATION, or "": a 5 that was converted from 5m is meant. */
bool batch_units_check(const char *container, enum amount which, const char *quantity, const char *original,
                       char warning[BATCH_UNITS_WARNING_SIZE]);
/* The same for the first slip in a pod or a pod template. What cannot be read is passed over. */
bool batch_units_check_pod(struct jv pod, char warning[BATCH_UNITS_WARNING_SIZE]);
