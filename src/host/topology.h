/* Reads the machine's CPU and NUMA layout from sysfs. */
#pragma once

#include "base/err.h"
#include "model/topology.h"

/*
 * `sysfs` and `procfs` are mount points, such as "/sys" and "/proc". `out` is set only on
 * success; release it with topology_clear. A kernel without NUMA gives one node, 0.
 */
int topology_read(const char *sysfs, const char *procfs, struct topology *out, struct err *err);

/* Only the online CPUs: one small read, to notice hot-plugging. */
int topology_read_online(const char *sysfs, struct cpuset *out, struct err *err);

/* The CPUs that isolcpus= keeps the scheduler from spreading work to. Empty if that cannot be read. */
struct cpuset topology_read_isolated(const char *sysfs);

/* Reads the sizes of the known NUMA nodes again, and says whether any changed. On failure none does. */
bool topology_refresh_memory(const char *sysfs, const char *procfs, struct topology *topology);

/* One NUMA node's memory that is neither free nor reclaimable, or -1. */
int64_t topology_node_used_bytes(const char *sysfs, int node);

/* Replaces all but printable ASCII with '?'. Hardware names itself in any bytes, and JSON
 * takes only UTF-8. */
void firmware_text_clean(char *text);
