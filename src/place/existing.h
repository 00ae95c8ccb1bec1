/* Asks the live clusters what they have of a plan's workloads. */
#pragma once

#include "place/plan.h"

/* Sets every share's `live` or `lookup_error`. Clusters are asked concurrently. */
void existing_read(struct plan *plan);

/*
 * Waits until the pods that a share adds have nodes, so that the next count sees their room as taken. Returns
 * how many are still without one at the deadline, on the monotonic clock.
 */
int64_t existing_await(const struct plan_item *item, const struct plan_share *share,
                       struct kube_client *client, int64_t deadline_ns, struct err *err);
