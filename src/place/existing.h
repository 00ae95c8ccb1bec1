/* Asks the live clusters what they have of a plan's workloads. */
#pragma once

#include "place/plan.h"

/* Sets their holdings' `live`, `lacks_kind` or `lookup_error`. Clusters are asked concurrently. */
void existing_read(struct plan *plan);

/* Takes over a cluster's copy of the workload. */
void existing_take(struct holding *holding, json_t *live);
/* The cluster does not serve the workload's kind. */
void existing_lacks_kind(const struct plan *plan, const struct plan_item *item, struct holding *holding);
