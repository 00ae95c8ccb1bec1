/* Keeps a run's command out of the services' way, and from starving. */
#pragma once

#include "config/config.h"
#include "host/programs.h"
#include "host/starving.h"
#include "host/systemd_unit.h"
#include "policy/floor.h"

/* Fill in the first six fields and call run_isolation_start. */
struct run_isolation {
	const struct config *config;
	const struct procfs *proc;
	struct cgroup cgroup;
	struct kernel_features support;
	bool verbose;
	struct systemd_unit *unit; /* if set, systemd is asked to write the weight */

	struct isolation in_force;
	struct programs programs;
	struct sched_ext_entry in_scheduler;
	char outermost[CGROUP_PATH_SIZE]; /* the cgroup whose weight competes with the services */
	unsigned ticks;
	bool look_again; /* at the threads */
	int64_t tick_due_ns, check_due_ns;

	struct cgroup_meter meter;
	struct waiting_gauge waiting;
	struct floor_state floor;
	int64_t weight; /* above the least only while the command is starved */
	int64_t sampled_ns, host_ns, batch_ns;
};

/* Before the command starts. That then gives itself the class `in_force.threads`. */
int run_isolation_start(struct run_isolation *isolation, struct err *err);
/* Gives that class to the threads of adopted work. */
void run_isolation_take_threads(struct run_isolation *isolation);
/* Does what is due, and returns when on the monotonic clock to call it again. */
int64_t run_isolation_step(struct run_isolation *isolation, int64_t now_ns);
void run_isolation_free(struct run_isolation *isolation);
