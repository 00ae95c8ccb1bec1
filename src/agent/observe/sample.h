/* The one-second sample of the node and its pods. */
#pragma once

#include "agent/observe/view.h"

void sample_take(struct node_view *view, int64_t now_ns);

/* Reads the memory of a pod that has a cgroup. On failure it becomes UNSET. */
void sample_pod_memory(const struct node_view *view, struct node_pod *pod);
