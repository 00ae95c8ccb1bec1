/*
 * The cpusets of BestEffort pods. Only containers are narrowed, never a pod or the best-effort cgroup: on v1
 * a new container could not start under a narrowed parent.
 */
#pragma once

#include "host/cgroup.h"
#include "model/cpuset.h"

/* It points at nothing else, so it can run on another thread: a write to a cpuset may block. */
struct cpuset_job {
	struct cgroupfs fs;
	char best_effort[CGROUP_PATH_SIZE];
	struct cpuset pinned, shared; /* as in struct kubelet_cpus */
	bool widen;                   /* first undo the narrowing that koordlet has left behind */
	bool narrow;                  /* to `cpus`; else give each container back what it had */
	struct cpuset cpus;
	bool were_narrowed; /* stands in for the notes on a kernel that has none */

	/* Set by the run. It goes on past a failure, and keeps the last. */
	struct cpuset container_cpus; /* what containers were widened to */
	int widened;                  /* how many cgroups */
	struct err err;
};

void cpuset_job_run(struct cpuset_job *job);
