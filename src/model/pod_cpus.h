/* Where Koordinator's scheduler has placed a pod: the annotation scheduling.koordinator.sh/resource-status.
 */
#pragma once

#include <stdint.h>

#include "base/str.h"

#define RESOURCE_STATUS_KEY "scheduling.koordinator.sh/resource-status"

/* The pod's author may have written it. All zeros is no placement. */
struct pod_cpus {
	char *list;          /* its own CPUs, or NULL */
	uint64_t numa_nodes; /* a bit for each NUMA node that it was given CPU on */
	char *problem;       /* why the annotation counts for nothing, or NULL */
};

/* A pod can be given no more CPUs of its own than the `request_mcpu` that it pays for. */
struct pod_cpus pod_cpus_parse(struct str annotation, int64_t request_mcpu);
void pod_cpus_clear(struct pod_cpus *cpus);
