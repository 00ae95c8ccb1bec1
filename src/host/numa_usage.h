/* How much of each NUMA node is in use. */
#pragma once

#include "host/cgroup.h"
#include "model/topology.h"

/* Each is -1 where it cannot be read. */
struct numa_usage {
	int64_t busy_ticks; /* of its CPUs since boot, in hundredths of a second */
	int64_t used_bytes; /* neither free nor reclaimable */
	int64_t pod_bytes;  /* anonymous and unevictable memory of all pods */
};

/* Fills one entry for each of topology->nodes. `pods` is the kubepods cgroup; its path may be NULL. */
void numa_usage_read(const struct topology *topology, const char *sysfs, const char *procfs,
                     struct cgroup pods, struct numa_usage *out);
