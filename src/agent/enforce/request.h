/* Turns the node view into the plain facts that one sync of a pod goes by. */
#pragma once

#include "agent/context.h"
#include "enforce/pod_sync.h"

/* With no share of the CPU budget, and for the values in files alone. */
struct sync_request sync_request_for(const struct context *context, const struct control_settings *settings,
                                     const struct node_pod *pod);

/* For memory_cap_bytes, from the scope that leaves the pod the least to grow by. */
struct memory_cap_input cap_input_for(const struct context *context, int64_t cap_pct,
                                      const struct node_pod *pod);

/* The caller frees it. */
char *agent_resctrl_mount(const struct agent_options *options);
