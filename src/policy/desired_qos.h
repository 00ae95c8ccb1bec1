/* The rules of the controls that a pod has only while something asks for them. Each gives UNDO otherwise. */
#pragma once

#include "policy/desired.h"

control_rule desired_memory_min;    /* bytes */
control_rule desired_memory_low;    /* bytes */
control_rule desired_memory_high;   /* bytes */
control_rule desired_service_quota; /* millicores */
control_rule desired_cpu_burst;     /* millicores: so much of a period may be saved up */
control_rule desired_cpuset;        /* text */
control_rule desired_pids_limit;
control_rule desired_service_oom_score;
control_rule desired_cache_group; /* text */
control_rule desired_core_group;

/*
 * The pids.max of each of `pods` batch pods, which have `pct` of the node's process ids between them. While
 * the node has plenty left, each may have enough for a large program, even if that is more than its share.
 */
int64_t batch_pids_limit(int64_t capacity, int64_t used, int64_t pct, int64_t pods);

/* The oom_score_adj that the kubelet gives a container. */
int64_t kubelet_oom_score(const struct pod *pod, const struct container *container, int64_t node_bytes);
