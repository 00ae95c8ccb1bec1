/* Reading and writing the optional controls. Each function is a member of a row in control.c. */
#pragma once

#include "enforce/control_value.h"
#include "host/kernel.h"
#include "policy/desired.h"

typedef bool control_supported(const struct kernel_features *kernel);
typedef int control_reader(struct cgroup cg, struct control_value *out, struct err *err);
typedef int control_writer(struct cgroup cg, const struct procfs *proc, int64_t value, struct err *err);
typedef int control_assigner(struct cgroup cg, const struct procfs *proc, struct process_groups *groups,
                             struct desired desired, struct err *err);

control_supported has_pids_limit, has_memory_protection, has_cpu_burst, has_cpuset, has_core_scheduling;
control_reader read_pids_limit, read_memory_min, read_memory_low, read_memory_high, read_cpu_burst;
control_writer write_pids_limit, write_memory_min, write_memory_low, write_memory_high, write_cpu_burst;
control_assigner assign_cache_group, assign_core_group;

/* Only CPUs that the cgroup's parent has are written. */
int cpuset_to_write(struct cgroup cg, struct desired desired, char **out, struct err *err);
