/*
 * The cgroup of one `gleaner run`: gleaner-run-PID-XXXX/command.
 *
 * It is made at the root, since cpu.idle yields only to siblings. Settings go on the upper level. The lower
 * one holds the processes, which lets the upper one hand the cpu controller down, and systemd cannot take
 * away a controller that is handed down.
 */
#pragma once

#include "host/cgroup_limits.h"

struct run_cgroup {
	const struct cgroupfs *fs;
	char name[48];
	int lock; /* held for as long as the run lives */
	/* The tightest limits on the cgroups that the command leaves for this one, or NO_LIMIT. */
	int64_t inherited_mcpu, inherited_bytes;
};

/* `proc` is a descriptor of /proc. -EALREADY if this process is itself part of a run. */
int run_cgroup_make(const struct cgroupfs *fs, int proc, struct run_cgroup *out, struct err *err);
/* Moves the calling process in. It keeps its CPU affinity. */
int run_cgroup_join(const struct run_cgroup *run, struct err *err);
/* Kills what is still in it. */
int run_cgroup_remove(struct run_cgroup *run, struct err *err);
/* The same for the cgroups of runs that were killed. */
void run_cgroup_sweep(const struct cgroupfs *fs);

static inline struct cgroup run_cgroup_top(const struct run_cgroup *run)
{
	return (struct cgroup){ run->fs, run->name };
}
