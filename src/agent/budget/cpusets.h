/* The `cpuset` policy: which CPUs batch work may have, and getting that written off the event loop. */
#pragma once

#include "agent/context.h"

/* Set `context` and leave the rest zero. Call worker_finish before it goes. */
struct cpusets {
	const struct context *context;
	bool narrowed;                                    /* by this agent, and not given back yet */
	bool writing;                                     /* the worker has a job of ours */
	uint64_t restored_generation, widened_generation; /* the kubepods_generation for which that is done */
	struct err err;                                   /* of the last job */
};

/* The CPUs that batch work must stay off, and those that it shares with LSR pods. */
void cpusets_reserved(const struct context *context, struct cpuset *excluded, struct cpuset *lsr);

/*
 * Call each second. Starts to confine the containers of all BestEffort pods to `cpus`, or with NULL to give
 * them back what they had. Returns the failure of the call before, if it had one.
 */
int cpusets_set(struct cpusets *cpusets, const struct cpuset *cpus, struct err *err);

/* Gives them back before it returns. */
int cpusets_restore_now(const struct node_view *view, bool were_narrowed, struct err *err);
