/* One sync of a pod: asks each control's rule, compares with what is there, and writes what differs. */
#pragma once

#include "enforce/pod_state.h"

/* A write that could keep its caller waiting. */
struct slow_write {
	enum control_id control;
	const char *path;
	int64_t value;
	const char *text; /* in place of the value, or NULL */
};

/* Makes it, on any thread. Returns as a control's `write` does. */
int slow_write_make(const struct slow_write *write, const struct cgroupfs *fs, const struct procfs *proc,
                    struct err *err);

struct sync_request {
	const struct cgroupfs *fs;
	const struct procfs *proc;
	const struct kernel_features *kernel;
	const struct control_settings *settings;
	int64_t now_ns;

	const struct pod *spec; /* or NULL */
	enum kube_qos qos;
	int64_t share_mcpu;
	bool starved, killed;
	int64_t cpu_ns;              /* the pod's CPU counter */
	struct memory_cap_input cap; /* but for the cgroup's charge and limit, which are read afresh */

	bool processes;   /* also the controls that each process has, which cost more */
	unsigned skipped; /* a bit for each control that is known to need nothing */

	/* If set, gets the slow writes instead. It makes them and calls pod_sync_finish_write, or drops them.
	 */
	void (*defer)(void *ctx, const struct slow_write *write);
	void *ctx;

	bool service;                  /* it is not batch work */
	const struct grant *grant;     /* NULL while it is not known */
	struct process_groups *groups; /* needed with `grant` */
};

struct sync_result {
	int writes, repairs;
	int writes_of[CONTROLS];
	bool unfinished; /* the runtime is still setting something up: sync again in a moment */
	struct err err;  /* the first failure; its code is 0 if there was none */
};

/*
 * The cpuset for a container that does not exist yet, within its pod's; or NULL. The caller frees it. Call it
 * after a sync.
 */
char *pod_sync_foresee_cpus(const struct pod_state *state, const struct sync_request *request,
                            const struct container *container);
/* Call pod_state_list first. */
struct sync_result pod_sync(struct pod_state *state, const struct sync_request *request);
/* Takes what control_write returned for a deferred write. */
struct sync_result pod_sync_finish_write(struct pod_state *state, const struct slow_write *write, int result,
                                         const struct err *err);
