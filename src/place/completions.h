/*
 * Divides a Job's completions along with its parallelism, so that the clusters together do its work once.
 * Kubernetes lets a Job keep the completions that it was created with and no other; a CronJob's may change.
 */
#pragma once

#include "place/plan.h"

/* Those that no cluster's Job has taken on yet. Negative if the workload has none, or they have too many. */
int64_t completions_left(const struct plan *plan, const struct plan_item *item);

/* Completes each share's `assigned`, whose replicas are set. */
int completions_assign(const struct plan *plan, struct plan_item *item, bool duplicated, struct err *err);
