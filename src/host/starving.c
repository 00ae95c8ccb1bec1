#include "host/starving.h"

#include "base/timestamp.h"
#include "host/cgroup_limits.h"
#include "host/threads.h"

#define STALE_NS (5 * NS_PER_S)

enum {
	THREADS_READ_MAX = 64
};

static bool has_runnable_thread(struct cgroup cg, const struct procfs *proc)
{
	pid_list threads = { 0 };
	bool found = false;

	cgroup_members(cg, KNOB_THREADS, &threads, NULL);
	/* Of very many threads, an even sample. */
	for (size_t i = 0; i < threads.len && !found; i += threads.len / THREADS_READ_MAX + 1)
		found = proc_thread_is_runnable(proc, threads.at[i]);
	free(threads.at);
	return found;
}

bool cgroup_is_waiting(struct cgroup cg, struct cgroup_meter *meter, const struct procfs *proc,
                       struct waiting_gauge *gauge, int64_t now_ns)
{
	struct waiting_gauge before = *gauge;
	bool has_pressure = cgroup_wait_ns(cg, meter, &gauge->wait_ns, NULL) == 0;

	gauge->at_ns = now_ns;
	gauge->runnable = !has_pressure && has_runnable_thread(cg, proc);
	if (!before.at_ns || now_ns - before.at_ns > STALE_NS)
		return false;
	if (!has_pressure)
		return before.runnable && gauge->runnable;
	return (gauge->wait_ns - before.wait_ns) * 2 > now_ns - before.at_ns;
}

int64_t cgroup_siblings_weight(struct cgroup cg)
{
	const char *slash = strrchr(cg.path, '/');
	AUTO_FREE char *path = slash ? str_dup((struct str){ cg.path, slash - cg.path }) : xstrdup(".");
	struct cgroup parent = { cg.fs, path };
	AUTO_DIR DIR *children = cgroup_list(parent, CTRL_CPU);
	int64_t sum = 0;

	for (const char *name; children && (name = dir_next_dir(children));) {
		char space[CGROUP_PATH_SIZE];
		struct cgroup sibling = cgroup_child(parent, name, space);
		int64_t weight;

		if (strcmp(sibling.path, cg.path) != 0 &&
		    knob_read_int(sibling, KNOB_CPU_WEIGHT, &weight, NULL) == 0)
			sum += weight;
	}
	return MIN(sum, cgroup_weight_for(cg.fs, INT32_MAX));
}
