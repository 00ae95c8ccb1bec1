/* What a cluster holds of a workload already: how many replicas, which of them have nodes, and whether the
 * others have room. */
#pragma once

#include "place/site.h"

/* Completes every holding, from the objects that were looked up. */
void held_read(struct plan *plan);

/* Sets a share's job, and what it holds. */
void held_count(const struct plan *plan, struct plan_item *item, size_t source, const struct site *site);

/* Takes the pods that a share gives up out of its site: `count` of those that are bound. */
void held_release(struct plan_item *item, size_t source, struct site *site, size_t count);

/* Held replicas without a node will take room that still looks free. Reserves it, and sets `stuck`. */
void held_reserve(struct plan_item *item, size_t source, struct site *site);

/* The pod of a role as the cluster runs it now. */
const struct workload *held_pod(const struct holding *holding, size_t role);
