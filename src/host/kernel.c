#include "host/kernel.h"

#include "host/cgroup_usage.h"
#include "host/core_cookies.h"

static bool has_knob(struct cgroup cg, enum knob knob)
{
	AUTO_FD int fd = knob_open(cg, knob, NULL);

	return fd >= 0;
}

static void probe_cpu_files(struct cgroup cg, struct kernel_features *support)
{
	support->cpu_idle |= has_knob(cg, KNOB_CPU_IDLE);
	support->cpu_quota |= has_knob(cg, KNOB_CPU_QUOTA);
	support->cpu_burst |= has_knob(cg, KNOB_CPU_BURST);
}

static bool has_controller(const struct cgroupfs *fs, enum cgroup_ctrl ctrl, const char *name)
{
	struct str names = { 0 };
	char space[256];

	if (fs->mode != CGROUP_V2)
		return fs->fd[ctrl] >= 0;
	file_peek(fs->fd[ctrl], "cgroup.controllers", space, sizeof(space), &names, NULL);
	for (struct str word; str_word(&names, &word);)
		if (str_is(word, name))
			return true;
	return false;
}

struct kernel_features kernel_probe(const struct cgroupfs *fs, const char *sample, const struct procfs *proc)
{
	struct cgroup root = { fs, "." };
	struct pressure pressure;
	int64_t run_ns;
	int64_t wait_ns;
	struct kernel_features support = {
		.slices = kernel_has_slices(),
		/* Both came in the same release. The first pod that is made idle shows whether that holds
		   here. */
		.idle_has_weight = fs->mode != CGROUP_V2 || kernel_has_slices(),
		.memory_limit = has_controller(fs, CTRL_MEMORY, "memory"),
		.cpuset = has_controller(fs, CTRL_CPUSET, "cpuset"),
		.pids_limit = has_controller(fs, CTRL_PIDS, "pids"),
		.core_scheduling = kernel_has_core_scheduling(),
		.cgroup_pressure =
			fs->mode != CGROUP_V1 && proc_pressure(proc, PRESSURE_CPU, &pressure, NULL) == 0,
		.thread_stats = proc_thread_times(proc, 1, &run_ns, &wait_ns) == 0,
	};

	support.memory_protection = support.memory_limit && fs->mode == CGROUP_V2;
	probe_cpu_files(sample ? (struct cgroup){ fs, sample } : root, &support);
	/* The root of v2 has none of the cpu controller's files. */
	AUTO_DIR DIR *children = sample ? NULL : cgroup_list(root, CTRL_CPU);
	for (const char *name; children && !support.cpu_quota && (name = dir_next_dir(children));)
		probe_cpu_files((struct cgroup){ fs, name }, &support);
	return support;
}
