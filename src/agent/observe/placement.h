/*
 * Checks that each batch pod's containers are in its cgroup, and finds those that are not. The runtime puts
 * them elsewhere when its cgroup driver is not the kubelet's.
 */
#pragma once

#include "agent/observe/observation.h"
#include "base/backoff.h"

/* All zeros is the start. */
struct placement {
	struct backoff searches;
	int64_t next_search_ns;
};

/* Before each sample. Sets the pods' `outside`, `misplaced` and `lost`. */
void placement_check(struct placement *placement, struct observation *seen, int64_t now_ns);
