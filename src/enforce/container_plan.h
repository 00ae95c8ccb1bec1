/*
 * What the rules want of a container that does not exist yet, for the runtime to set itself. The other
 * controls are set just before it starts, since their undo needs to have seen the runtime's own values.
 */
#pragma once

#include "enforce/pod_sync.h"

/* UNSET leaves the runtime's value. */
struct container_plan {
	int64_t memory_limit_bytes;
	int64_t quota_mcpu;
	int64_t cpu_request_mcpu; /* for its weight */
	char *cpus;               /* the caller frees it; or NULL */
};

#define NO_CONTAINER_PLAN ((struct container_plan){ UNSET, UNSET, UNSET })

/* Call it after a sync. Nothing in the plan is a value that the kernel would refuse below the pod's cgroup.
 */
struct container_plan container_plan_for(const struct pod_state *state, const struct sync_request *request,
                                         const struct container *container);
