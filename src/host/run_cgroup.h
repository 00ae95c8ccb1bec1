/*
 * The cgroup of one `gleaner run`: gleaner-run-PID-XXXX/command, or gleaner-adopted-PID-XXXX/command for
 * processes that were running before.
 *
 * It is made at the root, since cpu.idle yields only to siblings, or below the twins of run_origin.h.
 * Settings go on the upper level. The lower one holds the processes, which lets the upper one hand the cpu
 * controller down, and systemd cannot take away a controller that is handed down.
 */
#pragma once

#include "host/run_origin.h"

enum run_kind {
	RUN_COMMAND,
	RUN_ADOPTED, /* nothing in such a cgroup is ever killed */
};

/* It must stay where it was made, as run_cgroup_top points into it. */
struct run_cgroup {
	/* The host's hierarchies. On v1 the root of the memory one may be the caller's cgroup, or left out.
	 */
	struct cgroupfs fs;
	enum run_kind kind;
	char name[CGROUP_PATH_SIZE]; /* its path, with the twins above it */
	int lock;                    /* held for as long as the run lives */
	int memory_parent;           /* the caller's memory cgroup, or -1 */
};

int run_cgroup_make_for(const struct run_origin *origin, enum run_kind kind, struct run_cgroup *out,
                        struct err *err);
/* One at the root, whatever limits the caller has. `proc` is a descriptor of /proc. */
int run_cgroup_make(const struct cgroupfs *fs, int proc, struct run_cgroup *out, struct err *err);
/* Moves a process (0: this one) in. */
int run_cgroup_join(const struct run_cgroup *run, const struct procfs *proc, pid_t process, struct err *err);
/* Kills what is still in a command's. */
int run_cgroup_remove(struct run_cgroup *run, struct err *err);
/* The same for the cgroups of runs that were killed. Returns how many were still in use after a moment. */
int run_cgroup_sweep(const struct cgroupfs *fs);

/* A limit on memory and swap together, for a new cgroup. */
int run_cgroup_limit_memory(const struct run_cgroup *run, int64_t bytes, struct err *err);
/* How many of its processes the kernel has killed for want of memory. */
int64_t run_cgroup_oom_kills(const struct run_cgroup *run);

/* Moves a process (0: this one) in one hierarchy. Its threads keep their CPU affinity. */
int cgroup_move(struct cgroup to, enum cgroup_ctrl ctrl, const struct procfs *proc, pid_t process,
                struct err *err);

static inline struct cgroup run_cgroup_top(const struct run_cgroup *run)
{
	return (struct cgroup){ &run->fs, run->name };
}
