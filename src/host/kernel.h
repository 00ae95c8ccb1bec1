/* Which protections this host's kernel allows. */
#pragma once

#include "host/proc.h"
#include "host/threads.h"

struct kernel_features {
	bool cpu_idle;          /* cpu.idle on a cgroup: Linux 5.15 */
	bool idle_has_weight;   /* the weight of an idle cgroup does not read 0: v1, or Linux 6.12 */
	bool slices;            /* a time slice per thread: Linux 6.12 */
	bool cpu_quota;         /* CONFIG_CFS_BANDWIDTH */
	bool memory_limit;      /* the memory controller */
	bool cpuset;            /* the cpuset controller */
	bool cgroup_pressure;   /* pressure per cgroup */
	bool thread_stats;      /* run-queue wait per thread */
	bool cpu_burst;         /* Linux 5.14 */
	bool memory_protection; /* memory.min, memory.low and memory.high: v2 */
	bool pids_limit;        /* the pids controller */
	bool core_scheduling;   /* CONFIG_SCHED_CORE, and SMT */
};

/* Only reads. `sample` is any cgroup that has the cpu controller, or NULL to look for one. */
struct kernel_features kernel_probe(const struct cgroupfs *fs, const char *sample, const struct procfs *proc);
