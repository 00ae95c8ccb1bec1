#include "enforce/control.h"

#include "enforce/io_priority.h"
#include "enforce/oom_score.h"
#include "enforce/qos_files.h"
#include "host/cgroup_limits.h"
#include "policy/desired_io.h"
#include "policy/desired_qos.h"

static int changed(int result)
{
	return result < 0 ? result : 1;
}

static bool has_memory_limit(const struct kernel_features *kernel)
{
	return kernel->memory_limit;
}

static int64_t in_whole_pages(int64_t bytes, struct control_value current)
{
	(void)current;
	return memory_limit_rounded(bytes);
}

static int read_memory_limit(struct cgroup cg, struct control_value *out, struct err *err)
{
	return cgroup_get_memory_limit(cg, &out->value, err);
}

static int write_memory_limit(struct cgroup cg, const struct procfs *proc, int64_t bytes, struct err *err)
{
	(void)proc;
	return changed(memory_limit_set_safely(cg, bytes, err));
}

static bool has_cpu_idle(const struct kernel_features *kernel)
{
	return kernel->cpu_idle;
}

static int read_cpu_idle(struct cgroup cg, struct control_value *out, struct err *err)
{
	return knob_read_int(cg, KNOB_CPU_IDLE, &out->value, err);
}

static int write_cpu_idle(struct cgroup cg, const struct procfs *proc, int64_t idle, struct err *err)
{
	(void)proc;
	return changed(knob_write_int(cg, KNOB_CPU_IDLE, idle, err));
}

static int read_cpu_weight(struct cgroup cg, struct control_value *out, struct err *err)
{
	return knob_read_int(cg, KNOB_CPU_WEIGHT, &out->value, err);
}

static int write_cpu_weight(struct cgroup cg, const struct procfs *proc, int64_t weight, struct err *err)
{
	(void)proc;
	return changed(knob_write_int(cg, KNOB_CPU_WEIGHT, weight, err));
}

static bool has_cpu_quota(const struct kernel_features *kernel)
{
	return kernel->cpu_quota;
}

static int64_t in_microseconds(int64_t mcpu, struct control_value current)
{
	return quota_us_for(mcpu, current.period_us);
}

static int read_cpu_quota(struct cgroup cg, struct control_value *out, struct err *err)
{
	struct quota quota = { 0 };
	int r = cgroup_get_quota(cg, &quota, err);

	*out = (struct control_value){ quota.us, quota.period_us };
	return r;
}

static int write_cpu_quota(struct cgroup cg, const struct procfs *proc, int64_t us, struct err *err)
{
	(void)proc;
	return changed(cgroup_set_quota(cg, us, err));
}

static int write_thread_class(struct cgroup cg, const struct procfs *proc, int64_t class, struct err *err)
{
	int threads = cgroup_set_thread_class(cg, (enum thread_class) class, err);

	(void)proc;
	return MIN(threads, 1);
}

#define MEMORY_QOS .needs = "cgroup v2", .scope = FOR_ALL, .optional = true, .set_by_koordlet = true

const struct control controls[CONTROLS] = {
	[CONTROL_MEMORY_LIMIT] = { "memoryLimit", desired_memory_limit, has_memory_limit, in_whole_pages,
	                           read_memory_limit, write_memory_limit, memory_limit_reclaims,
	                           .knobs = { KNOB_MEMORY_LIMIT, KNOB_MEMORY_LIMIT },
	                           .needs = "the memory controller" },
	[CONTROL_CPU_IDLE] = { "cpuIdle", desired_cpu_idle, has_cpu_idle, NULL, read_cpu_idle, write_cpu_idle,
	                       .knobs = { KNOB_CPU_IDLE, KNOB_CPU_IDLE }, .needs = "Linux 5.15" },
	[CONTROL_CPU_WEIGHT] = { "cpuWeight", desired_cpu_weight, NULL, NULL, read_cpu_weight,
	                         write_cpu_weight, .knobs = { KNOB_CPU_WEIGHT, KNOB_CPU_WEIGHT },
	                         .read_back = true },
	[CONTROL_CPU_QUOTA] = { "cpuQuota", desired_cpu_quota, has_cpu_quota, in_microseconds, read_cpu_quota,
	                        write_cpu_quota, .knobs = { KNOB_CPU_QUOTA, KNOB_CPU_PERIOD }, .nested = true,
	                        .needs = "CONFIG_CFS_BANDWIDTH" },
	[CONTROL_THREAD_CLASS] = { "threadClass", desired_thread_class, .write = write_thread_class },
	[CONTROL_OOM_SCORE] = { "oomScore", desired_oom_score, .write = oom_score_set },
	[CONTROL_IO_PRIORITY] = { "ioPriority", desired_io_priority, .write = io_priority_set },
	[CONTROL_PIDS_LIMIT] = { "pidsLimit", desired_pids_limit, has_pids_limit, NULL, read_pids_limit,
	                         write_pids_limit, .knobs = { KNOB_PIDS_MAX, KNOB_PIDS_MAX },
	                         .needs = "the pids controller", .optional = true,
	                         .original = ORIGINAL_CEILING },
	[CONTROL_MEMORY_MIN] = { "memoryMin", desired_memory_min, has_memory_protection, in_whole_pages,
	                         read_memory_min, write_memory_min,
	                         .knobs = { KNOB_MEMORY_MIN, KNOB_MEMORY_MIN }, MEMORY_QOS },
	[CONTROL_MEMORY_LOW] = { "memoryLow", desired_memory_low, has_memory_protection, in_whole_pages,
	                         read_memory_low, write_memory_low,
	                         .knobs = { KNOB_MEMORY_LOW, KNOB_MEMORY_LOW }, MEMORY_QOS },
	[CONTROL_MEMORY_HIGH] = { "memoryHigh", desired_memory_high, has_memory_protection, in_whole_pages,
	                          read_memory_high, write_memory_high, memory_limit_reclaims,
	                          .knobs = { KNOB_MEMORY_HIGH, KNOB_MEMORY_HIGH }, MEMORY_QOS,
	                          .original = ORIGINAL_CEILING },
	[CONTROL_SERVICE_QUOTA] = { "serviceCpuQuota", desired_service_quota, has_cpu_quota, in_microseconds,
	                            read_cpu_quota, write_cpu_quota,
	                            .knobs = { KNOB_CPU_QUOTA, KNOB_CPU_PERIOD }, .nested = true,
	                            .needs = "CONFIG_CFS_BANDWIDTH", .scope = FOR_SERVICES, .optional = true,
	                            .original = ORIGINAL_SCALED },
	[CONTROL_CPU_BURST] = { "cpuBurst", desired_cpu_burst, has_cpu_burst, in_microseconds, read_cpu_burst,
	                        write_cpu_burst, .knobs = { KNOB_CPU_BURST, KNOB_CPU_BURST },
	                        .needs = "Linux 5.14", .scope = FOR_SERVICES, .optional = true,
	                        .set_by_koordlet = true },
	[CONTROL_CPUSET] = { "cpuset", desired_cpuset, has_cpuset, .knobs = { KNOB_CPUSET, KNOB_CPUSET },
	                     .needs = "the cpuset controller", .scope = FOR_ALL, .optional = true,
	                     .text_to_write = cpuset_to_write },
	[CONTROL_SERVICE_OOM_SCORE] = { "serviceOomScore", desired_service_oom_score, .write = oom_score_set,
	                                .scope = FOR_SERVICES, .optional = true },
	[CONTROL_CACHE_GROUP] = { "resctrlGroup", desired_cache_group, .scope = FOR_ALL, .optional = true,
	                          .assign = assign_cache_group },
	[CONTROL_CORE_GROUP] = { "coreScheduling", desired_core_group, has_core_scheduling,
	                         .needs = "CONFIG_SCHED_CORE and SMT", .scope = FOR_ALL, .optional = true,
	                         .assign = assign_core_group },
};

int64_t control_target(const struct control *control, struct desired desired, struct control_value current)
{
	int64_t least = control->to_kernel ? control->to_kernel(desired.least, current) : desired.least;
	int64_t most = control->to_kernel ? control->to_kernel(desired.most, current) : desired.most;

	if (current.value > most)
		return desired.lift_if_above ? NO_LIMIT : most;
	return MAX(current.value, least);
}

int control_write(const struct control *control, struct cgroup cg, const struct procfs *proc, int64_t value,
                  struct err *err)
{
	return cg.fs->read_only ? 0 : control->write(cg, proc, value, err);
}

int control_set(enum control_id id, struct cgroup cg, const struct procfs *proc, int64_t value,
                struct err *err)
{
	const struct control *control = &controls[id];
	struct control_value current = { 0 };

	if (control->read) {
		int r = control->read(cg, &current, err);
		if (r < 0)
			return r;
		value = control_target(control, desired_exactly(value, "given"), current);
		if (value == current.value)
			return 0;
	}
	return control_write(control, cg, proc, value, err);
}

unsigned controls_in_file(const struct cgroupfs *fs, const char *file)
{
	unsigned found = 0;

	for (enum control_id id = 0; id < CONTROLS; id++)
		for (size_t i = 0; control_is_in_file(&controls[id]) && i < ARRAY_LEN(controls[id].knobs);
		     i++)
			if (str_is(str_of(knob_file(fs, controls[id].knobs[i])), file))
				found |= 1U << id;
	return found;
}
