/* Which CPUs are whose: pinned by the kubelet or by Koordinator's scheduler, reserved, or shared. */
#pragma once

#include "agent/context.h"

/* The CPUs that nobody holds alone. Batch work may also use those of LSR pods. */
struct cpu_pools {
	struct cpuset shared, batch;
};

/* False while the Node's reserved CPUs are unknown. The caller knows whether the kubelet's pins are. */
bool cpu_pools_find(const struct context *context, struct cpu_pools *out);

/* Under koordlet's -disable-query-kubelet-config, the kubelet counts as having pinned nothing. */
bool kubelet_is_ignored(const struct context *context);
/* A reservation is a list of CPUs, or else an amount. */
struct cpuset reserved_cpus(const struct topology *topology, const char *list, int64_t mcpu);
/* The list of the CPUs that the scheduler has given a live pod, or NULL. */
const char *scheduled_cpus(const struct context *context, const struct node_pod *pod);
/* Koordinator moves the pods that it manages off the CPUs that the kubelet gave them. */
bool stays_pinned(const struct context *context, const struct pinned_pod *pinned);

/* Fails if a pod's scheduled CPUs are reserved, or another pod had any of them first. */
int scheduled_cpus_check(const struct context *context, const struct node_pod *pod, struct err *err);

/* What the kubelet would give a pod's containers. */
struct cpuset kubelet_cpus_for(const struct node_view *view, const struct node_pod *pod);
