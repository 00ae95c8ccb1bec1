/* Keeps the CPU quota and the memory cap of a run's cgroup in step with the host. */
#pragma once

#include "config/config.h"
#include "enforce/adaptive_driver.h"
#include "host/busy_threads.h"
#include "host/cgroup_usage.h"
#include "host/run_origin.h"
#include "host/systemd_unit.h"

/* Fill in the fields above the first gap, and call run_limits_start. */
struct run_limits {
	const struct config *config;
	const struct procfs *proc;
	struct cgroup cgroup;
	struct run_origin *origin;     /* NULL for a unit, which stays where it is */
	struct systemd_unit *unit;     /* if set, systemd is asked to write the quota */
	int64_t most_mcpu, most_bytes; /* never exceeded; may be NO_LIMIT */
	bool caps_memory;
	bool has_quota; /* the kernel has CPU quotas */
	bool verbose;

	struct cgroup_meter meter;
	int64_t capacity_mcpu;
	bool smt;
	bool failure_told, twins_told;

	/* Once a second: what cpuSuppressThresholdPercent leaves, or NO_LIMIT where that does not apply. */
	int64_t ceiling_mcpu;
	int64_t slow_at_ns, slow_host_ns, slow_batch_ns;

	struct adaptive_driver driver;
	struct busy_threads services;
	int64_t fast_due_ns;
	int64_t budget_mcpu;
};

/* Writes the first limits, so call it before the command starts. */
void run_limits_start(struct run_limits *limits);
/* Does what is due, and returns when on the monotonic clock to call it again. */
int64_t run_limits_step(struct run_limits *limits, int64_t now_ns);
void run_limits_free(struct run_limits *limits);
