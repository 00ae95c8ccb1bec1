/* The CPUs of a pod's containers under Koordinator: its own, its NUMA nodes' shared ones, or all shared ones.
 */
#pragma once

#include "agent/enforce/cpu_pools.h"
#include "policy/grant.h"

/*
 * Sets the grant's CPUs. `pools` is NULL while they are unknown. Fails if the pod's placement is refused, and
 * then treats it as a pod that has none.
 */
int grant_cpus(const struct context *context, const struct cpu_pools *pools, const struct node_pod *pod,
               struct grant *grant, struct err *err);
