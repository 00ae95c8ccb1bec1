/* Works out which CPUs, and how much of them, batch pods could ever use. */
#pragma once

#include "agent/observe/view.h"

/* What seldom changes. Set `isolated` and zero the rest. */
struct reach_reader {
	struct cpuset isolated;
	struct cpuset allowed; /* by the pods' top cgroup; empty if that is not known */
	int64_t quota_mcpu, read_ns;
	uint64_t kubepods_generation;
};

/* After each sample. */
struct cpu_reach cpu_reach_find(struct reach_reader *reader, const struct node_view *view);
