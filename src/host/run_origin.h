/*
 * The cgroups that a run's processes come from, and their limits.
 *
 * cpu.idle yields only to siblings, so a run has to leave them. Each one that has a limit gets a twin,
 * gleaner-limit-INODE, and twins nest as their originals do. All runs from there go below the twin, which is
 * held to what the original leaves of its limit.
 *
 * On cgroup v1 only the CPU needs this. Memory has a hierarchy of its own, where a run goes below the
 * original, and in the others it does not move.
 */
#pragma once

#include "host/cgroup_limits.h"
#include "host/proc.h"

#define RUN_PREFIX "gleaner-run-"
#define ADOPTED_PREFIX "gleaner-adopted-"
#define TWIN_PREFIX "gleaner-limit-"

struct twin {
	char *original, *path;
	bool metered;          /* the original's use of the CPU can be read */
	int64_t cpu_ns, at_ns; /* the last reading of that */
};

struct run_origin {
	const struct cgroupfs *fs;
	char *cpu, *cpuacct, *memory; /* the paths in these hierarchies */
	/* The tightest limits on the way from there to the root, or NO_LIMIT. */
	int64_t least_mcpu, least_bytes, least_tasks;
	bool limits_memory;     /* in any way, swap included */
	bool nests_memory;      /* the run's memory cgroup goes below `memory` */
	VEC(struct twin) twins; /* from the root down */
	char *parent;           /* of the run's cgroup: the last twin, or "." */
	const char *unshared;   /* a sentence on a limit that the run does not share, or NULL */
};

/* For a process, or this one if 0. -EALREADY if it is part of a run. Free `out` in any case. */
int run_origin_read(const struct cgroupfs *fs, const struct procfs *proc, pid_t process,
                    struct run_origin *out, struct err *err);
void run_origin_free(struct run_origin *origin);

/*
 * On v2, a limit that a process loses by leaving and that no twin has, such as "an I/O limit"; or NULL. Its
 * CPU affinity comes along, so a cpuset counts only if that is asked for.
 */
const char *run_origin_bond(const struct run_origin *origin, bool cpuset_too);

/* NO_LIMIT also where it cannot be read. */
static inline int64_t cgroup_quota_mcpu(struct cgroup cg)
{
	struct quota quota;

	return cgroup_get_quota(cg, &quota, NULL) < 0 || quota.us == NO_LIMIT
	               ? NO_LIMIT
	               : quota.us * 1000 / quota.period_us;
}
