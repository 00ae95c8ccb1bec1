/* A cgroup's cycles and instructions, from the CPUs' performance counters. */
#pragma once

#include "host/cgroup.h"
#include "model/cpuset.h"

enum {
	COUNTERS_PER_CPU = 2 /* each takes a descriptor */
};

/* All zeros is closed. */
struct perf_counters {
	VEC(int) fds; /* for each CPU, the leader of a group and its other member */
};

struct cycle_counts {
	double cycles, instructions;
};

/* Whether this machine has such counters, and we may use them. */
int perf_counters_check(int cpu, struct err *err);

/* Starts counting. It interrupts each CPU, as reading does, and can block. -ENOENT: no such cgroup. */
int perf_counters_open(struct cgroup cg, const struct cpuset *cpus, struct perf_counters *out,
                       struct err *err);

/* Since they were opened, scaled up for the time in which others had the hardware. False if they never had
 * it. */
bool perf_counters_read(const struct perf_counters *counters, struct cycle_counts *out);

void perf_counters_close(struct perf_counters *counters);
