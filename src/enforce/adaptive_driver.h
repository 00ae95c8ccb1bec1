/* Steps the `adaptive` controller for a cgroup of batch work. The agent and `gleaner run` both use it. */
#pragma once

#include "host/cgroup_usage.h"
#include "policy/adaptive_group.h"

#define ADAPTIVE_FIRST_STEP_NS (100 * NS_PER_MS)

/* Start with ADAPTIVE_DRIVER. The owner keeps the first four fields up to date. */
struct adaptive_driver {
	int64_t capacity_mcpu, floor_mcpu, ceiling_mcpu;
	int64_t correction_mcpu; /* batch work's usage outside the cgroup, less other work's inside it */

	struct adaptive_group controllers;
	struct cgroup_meter meter;
	int64_t cpu_ns, stepped_ns; /* cpu_ns is negative if it could not be read */
	int64_t used_mcpu;          /* by batch work, over the last step */
};

#define ADAPTIVE_DRIVER ((struct adaptive_driver){ .ceiling_mcpu = NO_LIMIT, .meter = CGROUP_METER })

/* Forgets what the controller has learned, and takes a first reading. */
void adaptive_driver_start(struct adaptive_driver *driver, struct cgroup batch, int64_t now_ns);
/* The decision says when to call again. */
struct group_decision adaptive_driver_step(struct adaptive_driver *driver, struct cgroup batch,
                                           const struct service_wait *services, size_t count, int64_t now_ns);
void adaptive_driver_free(struct adaptive_driver *driver);
