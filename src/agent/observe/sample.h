/* The one-second sample of the node and its pods. */
#pragma once

#include "agent/observe/view.h"

/* Start with SAMPLER, and close its meter at the end. */
struct sampler {
	struct cgroup_meter meter; /* of the cgroup above all pods */
	int64_t all_ns;            /* its CPU counter, or -1 */
};

#define SAMPLER ((struct sampler){ CGROUP_METER, -1 })

void sample_take(struct sampler *sampler, struct node_view *view, int64_t now_ns);

/* Reads the memory of a pod that has a cgroup. On failure it becomes UNSET. */
void sample_pod_memory(const struct node_view *view, struct node_pod *pod);
