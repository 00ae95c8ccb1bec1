#include "enforce/qos_files.h"

#include "host/cgroup_limits.h"
#include "host/resctrl.h"

bool has_pids_limit(const struct kernel_features *kernel)
{
	return kernel->pids_limit;
}

bool has_memory_protection(const struct kernel_features *kernel)
{
	return kernel->memory_protection;
}

bool has_cpu_burst(const struct kernel_features *kernel)
{
	return kernel->cpu_burst;
}

bool has_cpuset(const struct kernel_features *kernel)
{
	return kernel->cpuset;
}

bool has_core_scheduling(const struct kernel_features *kernel)
{
	return kernel->core_scheduling;
}

/* Defines read_NAME and write_NAME for a file that holds a number or "max". */
#define LIMIT_FILE(name, knob)                                                                               \
	int read_##name(struct cgroup cg, struct control_value *out, struct err *err)                        \
	{                                                                                                    \
		return knob_read_limit(cg, knob, &out->value, err);                                          \
	}                                                                                                    \
	int write_##name(struct cgroup cg, const struct procfs *proc, int64_t value, struct err *err)        \
	{                                                                                                    \
		(void)proc;                                                                                  \
		return knob_write_limit(cg, knob, value, err) ?: 1;                                          \
	}

LIMIT_FILE(pids_limit, KNOB_PIDS_MAX)
LIMIT_FILE(memory_min, KNOB_MEMORY_MIN)
LIMIT_FILE(memory_low, KNOB_MEMORY_LOW)
LIMIT_FILE(memory_high, KNOB_MEMORY_HIGH)

int read_cpu_burst(struct cgroup cg, struct control_value *out, struct err *err)
{
	struct quota quota = { 0 };
	int r = cgroup_get_quota(cg, &quota, err);

	out->period_us = quota.period_us;
	return r ?: knob_read_int(cg, KNOB_CPU_BURST, &out->value, err);
}

int write_cpu_burst(struct cgroup cg, const struct procfs *proc, int64_t value, struct err *err)
{
	(void)proc;
	return knob_write_int(cg, KNOB_CPU_BURST, value, err) ?: 1;
}

int cpuset_to_write(struct cgroup cg, struct desired desired, char **out, struct err *err)
{
	struct cpuset now, allowed, wanted = cpuset_of(desired.text);
	char path[CGROUP_PATH_SIZE];
	int r = cgroup_get_cpus(cg, KNOB_CPUSET, &now, err);

	if (r < 0 || cpuset_equal(&now, &wanted))
		return r;
	/* On v2 an empty one follows its parent. On v1 it is still being set up. */
	if (cpuset_is_empty(&now) && (desired.undo || cg.fs->mode != CGROUP_V2))
		return 0;
	r = cgroup_get_cpus(cgroup_parent(cg, path), KNOB_CPUSET_EFFECTIVE, &allowed, err);
	if (r < 0)
		return r;
	cpuset_intersect(&wanted, &allowed);
	if (cpuset_is_empty(&wanted))
		return err_set(err, ENOSPC, "%s has none of CPUs %s", path, desired.text);
	if (!cpuset_equal(&now, &wanted))
		*out = cpuset_format(&wanted);
	return 0;
}

int assign_cache_group(struct cgroup cg, const struct procfs *proc, struct process_groups *groups,
                       struct desired desired, struct err *err)
{
	pid_list threads = { 0 };
	int r = cgroup_members(cg, KNOB_THREADS, &threads, err)
	                ?: resctrl_assign(groups->resctrl, proc, desired.text, &threads, err);

	free(threads.at);
	return r;
}

int assign_core_group(struct cgroup cg, const struct procfs *proc, struct process_groups *groups,
                      struct desired desired, struct err *err)
{
	uint64_t group = desired.undo ? 0 : (uint64_t)desired.most;
	pid_list processes = { 0 };
	int r = cgroup_members(cg, KNOB_PROCESSES, &processes, err)
	                ?: core_cookies_give(&groups->cookies, group, &processes, err);

	(void)proc;
	free(processes.at);
	return r;
}
