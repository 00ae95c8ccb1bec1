/* Fills in a plan. It does no I/O. */
#pragma once

#include "place/plan.h"

/*
 * Lets the workloads take their room in file order, and if one then finds none, tries other orders and nodes.
 * It may change the sources' clusters. `weights` has one for each source, or is NULL. Fails where the plan
 * would need a change that Kubernetes does not allow.
 */
int plan_decide(struct plan *plan, enum divide_strategy strategy, const int32_t *weights, struct err *err);
