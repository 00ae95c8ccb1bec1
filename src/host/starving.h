/* What the floor against starvation needs to know of a cgroup. */
#pragma once

#include "host/cgroup_usage.h"
#include "host/proc.h"

/* All zeros is the start. */
struct waiting_gauge {
	int64_t wait_ns, at_ns;
	bool runnable;
};

/*
 * Whether the cgroup had work that did not run for most of the time since the last call, a second ago. Where
 * it has no pressure file, whether it had a runnable thread both then and now.
 */
bool cgroup_is_waiting(struct cgroup cg, struct cgroup_meter *meter, const struct procfs *proc,
                       struct waiting_gauge *gauge, int64_t now_ns);

/* The sum of the weights of the cgroups beside this one, or the largest weight if that is less. */
int64_t cgroup_siblings_weight(struct cgroup cg);
