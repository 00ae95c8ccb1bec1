#include "host/perf_counters.h"

#include <linux/perf_event.h>
#include <sys/syscall.h>
#include <unistd.h>

/* What reading a group's leader gives, in the format asked for below. */
struct group_reading {
	uint64_t members, enabled_ns, running_ns, cycles, instructions;
};

/* `cgroup` is a descriptor, or -1 for all that runs on the CPU. */
static int open_counter(uint64_t event, int cgroup, int cpu, int leader)
{
	struct perf_event_attr attributes = {
		.type = PERF_TYPE_HARDWARE,
		.size = sizeof(attributes),
		.config = event,
		.read_format =
			PERF_FORMAT_GROUP | PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING,
	};
	unsigned long flags = PERF_FLAG_FD_CLOEXEC | (cgroup >= 0 ? PERF_FLAG_PID_CGROUP : 0);

	return (int)syscall(SYS_perf_event_open, &attributes, cgroup, cpu, leader, flags);
}

/* In a group, the two are always counted over the same instructions. */
static int open_group(int cgroup, int cpu, struct perf_counters *counters, struct err *err)
{
	AUTO_FD int cycles = open_counter(PERF_COUNT_HW_CPU_CYCLES, cgroup, cpu, -1);
	int instructions = cycles < 0 ? -1 : open_counter(PERF_COUNT_HW_INSTRUCTIONS, cgroup, cpu, cycles);

	if (instructions < 0)
		return err_sys(err, "open the counters of CPU %d", cpu);
	*VEC_PUSH(&counters->fds) = fd_take(&cycles);
	*VEC_PUSH(&counters->fds) = instructions;
	return 0;
}

int perf_counters_check(int cpu, struct err *err)
{
	struct perf_counters counters = { 0 };
	int r = open_group(-1, cpu, &counters, err);

	perf_counters_close(&counters);
	if (r == -ENOENT || r == -EOPNOTSUPP || r == -ENOSYS)
		return err_set(err, EOPNOTSUPP, "this machine has no counters of cycles and instructions");
	if (r == -EACCES || r == -EPERM)
		return err_set(err, EPERM, "perf_event_open is refused: it needs CAP_PERFMON");
	return r;
}

int perf_counters_open(struct cgroup cg, const struct cpuset *cpus, struct perf_counters *out,
                       struct err *err)
{
	/* Unless it is mounted as v1, the controller is in every v2 cgroup. */
	int root = cg.fs->fd[cg.fs->fd[CTRL_PERF_EVENT] >= 0 ? CTRL_PERF_EVENT : CTRL_PRESSURE];

	*out = (struct perf_counters){ 0 };
	if (root < 0)
		return err_set(err, EOPNOTSUPP, "no cgroup hierarchy has the controller perf_event");
	AUTO_FD int cgroup = openat(root, cg.path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (cgroup < 0)
		return err_sys(err, "open cgroup %s", cg.path);
	CPUSET_EACH (cpu, cpus) {
		int r = open_group(cgroup, cpu, out, err);

		if (r < 0 && r != -ENODEV) { /* which says that the CPU has gone offline */
			perf_counters_close(out);
			return r;
		}
	}
	return 0;
}

bool perf_counters_read(const struct perf_counters *counters, struct cycle_counts *out)
{
	bool has_run = false, was_counted = false;

	*out = (struct cycle_counts){ 0 };
	for (size_t i = 0; i < counters->fds.len; i += COUNTERS_PER_CPU) {
		struct group_reading group;

		if (read(counters->fds.at[i], &group, sizeof(group)) != sizeof(group))
			return false;
		has_run |= group.enabled_ns > 0;
		if (group.running_ns == 0)
			continue;
		double scale = (double)group.enabled_ns / (double)group.running_ns;
		out->cycles += (double)group.cycles * scale;
		out->instructions += (double)group.instructions * scale;
		was_counted = true;
	}
	return counters->fds.len && (was_counted || !has_run);
}

void perf_counters_close(struct perf_counters *counters)
{
	VEC_EACH (fd, &counters->fds)
		close(*fd);
	free(counters->fds.at);
	*counters = (struct perf_counters){ 0 };
}
