/* Fills in a plan. It does no I/O. */
#pragma once

#include "place/plan.h"

/*
 * Takes the workloads in order, and takes each one's room out of the sources' clusters. `weights` has one for
 * each source, or is NULL. Fails where the plan would need a change that Kubernetes does not allow.
 */
int plan_decide(struct plan *plan, enum divide_strategy strategy, const int32_t *weights, struct err *err);
