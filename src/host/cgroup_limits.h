/* A cgroup's limits, in the same units on v1 and v2. NO_LIMIT is no limit. */
#pragma once

#include "host/cgroup.h"
#include "model/cpuset.h"
#include "model/pod.h"
#include "model/scheduling.h"

enum {
	QUOTA_MIN_US = 1000, /* the kernel's */
	CPU_LIST_SIZE = 4096,
};

struct quota {
	int64_t us; /* per period, or NO_LIMIT */
	int64_t period_us;
};

/* For a file that holds a number or "max". */
int knob_read_limit(struct cgroup cg, enum knob knob, int64_t *out, struct err *err);
int knob_write_limit(struct cgroup cg, enum knob knob, int64_t value, struct err *err);

/* The quota that gives `mcpu`, within what the kernel accepts. */
int64_t quota_us_for(int64_t mcpu, int64_t period_us);
int cgroup_get_quota(struct cgroup cg, struct quota *out, struct err *err);
/* Keeps the period, and lowers a burst that is in the way. On v1 no quota may exceed an ancestor's. */
int cgroup_set_quota(struct cgroup cg, int64_t quota_us, struct err *err);

/* The value of KNOB_CPU_WEIGHT on this host for a request, as Koordinator computes it. */
int64_t cgroup_weight_for(const struct cgroupfs *fs, int64_t request_mcpu);

/* As the kernel will read it back: in whole pages. */
int64_t memory_limit_rounded(int64_t bytes);
int cgroup_get_memory_limit(struct cgroup cg, int64_t *bytes, struct err *err);
/* Below what reclaim can free, v1 fails with -EBUSY and v2 kills: check first. */
int cgroup_set_memory_limit(struct cgroup cg, int64_t bytes, struct err *err);

/* The lower of the limit and, on v2, memory.high. NO_LIMIT also where neither can be read. */
int64_t cgroup_memory_ceiling(struct cgroup cg);

/* `knob` is KNOB_CPUSET or KNOB_CPUSET_EFFECTIVE. */
int cgroup_get_cpus(struct cgroup cg, enum knob knob, struct cpuset *out, struct err *err);
int cgroup_set_cpus(struct cgroup cg, const struct cpuset *cpus, struct err *err);
