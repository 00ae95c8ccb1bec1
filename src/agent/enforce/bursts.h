/* Follows the containers that may burst: reads their counters each second, and steps their quotas. */
#pragma once

#include "agent/context.h"
#include "enforce/pod_state.h"

/* Of the CPUs that services share. Batch work gives way, so its use does not count. */
enum pool_load shared_pool_load(const struct context *context);

/* Returns whether any container's quota is to change. */
bool bursts_step(const struct node_view *view, const struct node_pod *pod, const struct grant *grant,
                 enum pool_load load, struct pod_state *state);
