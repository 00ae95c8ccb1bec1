#include "run/twins.h"

#include <inttypes.h>

#include "enforce/control.h"
#include "host/cgroup_usage.h"
#include "model/amount.h"

#define MIB (INT64_C(1) << 20)

enum {
	/* Writing a quota refills it, so the original's use counts in steps of this part of its limit. */
	CPU_STEPS = 20,
	DEPTH_MAX = 16,
};

/* On v1 no quota may exceed one above it, so those below give way first. */
static void lower_quotas_below(struct cgroup cg, int64_t mcpu, int depth)
{
	AUTO_DIR DIR *children = depth < DEPTH_MAX ? cgroup_list(cg, CTRL_CPU) : NULL;

	for (const char *name; children && (name = dir_next_dir(children));) {
		char space[CGROUP_PATH_SIZE];
		struct cgroup child = cgroup_child(cg, name, space);
		int64_t child_mcpu = cgroup_quota_mcpu(child);

		lower_quotas_below(child, mcpu, depth + 1);
		if (child_mcpu != NO_LIMIT && child_mcpu > mcpu)
			control_set(CONTROL_CPU_QUOTA, child, NULL, mcpu, NULL);
	}
}

int64_t twins_least_mcpu(struct cgroup twin)
{
	char space[CGROUP_PATH_SIZE];
	int64_t mcpu = NO_LIMIT;

	for (; !cgroup_is_root(twin); twin = cgroup_parent(twin, space))
		mcpu = MIN(mcpu, cgroup_quota_mcpu(twin));
	return mcpu;
}

/* Since the last call, or UNSET. */
static int64_t used_mcpu(struct twin *twin, struct cgroup original, int64_t now_ns)
{
	__attribute__((cleanup(cgroup_meter_close))) struct cgroup_meter meter = CGROUP_METER;
	struct twin before = *twin;

	if (!twin->metered)
		return 0;
	twin->at_ns = cgroup_cpu_ns(original, &meter, &twin->cpu_ns, NULL) == 0 ? now_ns : 0;
	return before.at_ns && twin->at_ns ? rate_mcpu(before.cpu_ns, twin->cpu_ns, now_ns - before.at_ns)
	                                   : UNSET;
}

static int share_cpu(struct twin *twin, struct cgroup original, struct cgroup cg, int64_t now_ns,
                     struct err *err)
{
	int64_t current_mcpu = cgroup_quota_mcpu(cg);
	char space[CGROUP_PATH_SIZE];
	struct quota quota;

	if (cgroup_get_quota(original, &quota, NULL) < 0)
		return 0;
	int64_t mcpu = cgroup_quota_mcpu(original);
	if (mcpu != NO_LIMIT) {
		int64_t used = used_mcpu(twin, original, now_ns);

		/* Until there is a reading, what other runs have worked out stands. */
		mcpu = used == UNSET ? MIN(mcpu, current_mcpu)
		                     : MAX(mcpu - used + used % MAX(mcpu / CPU_STEPS, 1), 0);
		mcpu = MIN(mcpu, twins_least_mcpu(cgroup_parent(cg, space)));
	}
	if (mcpu == current_mcpu)
		return 0;
	if (cg.fs->mode != CGROUP_V2 && mcpu < current_mcpu)
		lower_quotas_below(cg, mcpu, 0);
	int r = control_set(CONTROL_CPU_QUOTA, cg, NULL, mcpu, err);
	/* Another run has raised its own quota meanwhile. The next second puts that right. */
	return r == -EINVAL && current_mcpu != NO_LIMIT ? 0 : MIN(r, 0);
}

/* False if the cgroup lacks the file. */
static bool read_number(struct cgroup cg, const char *name, int64_t *out)
{
	AUTO_FREE char *file = xasprintf("%s/%s", cg.path, name);
	int r = file_read_int(cg.fs->fd[CTRL_CPU], file, out, NULL);

	if (r == -EINVAL)
		*out = NO_LIMIT; /* "max" */
	return r == 0 || r == -EINVAL;
}

static int64_t left_of(int64_t limit, int64_t used)
{
	return limit == NO_LIMIT ? NO_LIMIT : MAX(limit - used, 0);
}

/* For a limit of v2 that kills nothing when it is set below the usage. */
static int share(struct cgroup original, struct cgroup cg, const char *name, int64_t used, struct err *err)
{
	int64_t limit, current = NO_LIMIT;

	if (!read_number(original, name, &limit))
		return 0;
	int64_t left = left_of(limit, used);
	read_number(cg, name, &current);
	if (left == current)
		return 0;
	AUTO_FREE char *file = xasprintf("%s/%s", cg.path, name);
	AUTO_FREE char *text = left == NO_LIMIT ? xstrdup("max") : xasprintf("%" PRId64, left);
	return file_write(cg.fs->fd[CTRL_CPU], file, text, err);
}

static int share_memory(struct cgroup original, struct cgroup cg, struct err *err)
{
	__attribute__((cleanup(cgroup_meter_close))) struct cgroup_meter meter = CGROUP_METER;
	int64_t limit_bytes, swap_bytes = 0;
	struct memory_usage usage;

	if (cgroup_get_memory_limit(original, &limit_bytes, NULL) < 0 ||
	    cgroup_memory(original, &meter, &usage, NULL) < 0)
		return 0;
	/* Page cache would give way to a run inside the original, so it takes no room here. */
	int64_t used_bytes = (unreclaimable_bytes(usage) + MIB - 1) / MIB * MIB;
	read_number(original, "memory.swap.current", &swap_bytes);

	int r = share(original, cg, "memory.high", used_bytes, err);
	r = share(original, cg, "memory.swap.max", swap_bytes, err) ?: r;
	int limited = control_set(CONTROL_MEMORY_LIMIT, cg, NULL, left_of(limit_bytes, used_bytes), err);
	if (limited == CONTROL_OVER_LIMIT)
		return err_set(err, -limited,
		               "cgroup %s has grown, and with its runs now holds more than its memory limit; "
		               "they can grow no further",
		               original.path);
	return MIN(limited, 0) ?: r;
}

int twins_update(struct run_origin *origin, int64_t now_ns, struct err *err)
{
	int r = 0;

	VEC_EACH (twin, &origin->twins) {
		struct cgroup original = { origin->fs, twin->original };
		struct cgroup cg = { origin->fs, twin->path };
		int64_t tasks;

		r = share_cpu(twin, original, cg, now_ns, err) ?: r;
		if (origin->fs->mode != CGROUP_V2)
			continue;
		if (read_number(original, "pids.current", &tasks))
			r = share(original, cg, "pids.max", tasks, err) ?: r;
		r = share_memory(original, cg, err) ?: r;
	}
	return r;
}
