#include "host/run_cgroup.h"

#include <sched.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "host/kill.h"

#define PREFIX "gleaner-run-"
#define LEAF "command"

enum {
	MAKE_TRIES = 4,
	REMOVE_TRIES = 1000, /* a process that frees many gigabytes takes seconds to die */
	SWEEP_TRIES = 20,
	RETRY_US = 10 * 1000,
	DEPTH_MAX = 8,
	CPUS_MAX = 8192,
};

/* On v1 the command stays in its other hierarchies, so systemd still tracks it. The first holds the lock. */
static const enum cgroup_ctrl joined[] = { CTRL_CPU, CTRL_CPUACCT, CTRL_MEMORY };

/* Whether a list such as "cpu,cpuacct" has the name. */
static bool lists(struct str names, const char *name)
{
	for (struct str each; str_next(&names, ',', &each);)
		if (str_is(each, name))
			return true;
	return false;
}

/* Our path in a controller's hierarchy, from the text of /proc/self/cgroup; empty for the root. */
static struct str own_path(const struct cgroupfs *fs, struct str text, const char *controller)
{
	for (struct str line, id, names; str_next(&text, '\n', &line);) {
		if (!str_next(&line, ':', &id) || !str_next(&line, ':', &names))
			continue;
		if ((fs->mode == CGROUP_V2 ? str_is(id, "0") : lists(names, controller)) &&
		    str_skip(&line, "/"))
			return line;
	}
	return STR("");
}

static int get_quota_mcpu(struct cgroup cg, int64_t *mcpu, struct err *err)
{
	struct quota quota;
	int r = cgroup_get_quota(cg, &quota, err);

	if (r == 0)
		*mcpu = quota.us == NO_LIMIT ? NO_LIMIT : quota.us * 1000 / quota.period_us;
	return r;
}

static int64_t tightest(const struct cgroupfs *fs, struct str own,
                        int (*get)(struct cgroup, int64_t *, struct err *))
{
	AUTO_FREE char *path = str_dup(own);
	int64_t least = NO_LIMIT;

	while (*path) {
		int64_t limit;
		char *slash = strrchr(path, '/');

		if (get((struct cgroup){ fs, path }, &limit, NULL) == 0)
			least = MIN(least, limit);
		*(slash ? slash : path) = '\0';
	}
	return least;
}

static int inherit_limits(struct run_cgroup *run, int proc, struct err *err)
{
	AUTO_BUF struct buf text = BUF(64 << 10);
	int r = file_read(proc, "self/cgroup", &text, err);

	if (r < 0)
		return r;
	struct str cpu_path = own_path(run->fs, buf_str(&text), "cpu");
	if (str_starts(cpu_path, PREFIX))
		return err_set(err, EALREADY, "already part of a run");
	run->inherited_mcpu = tightest(run->fs, cpu_path, get_quota_mcpu);
	run->inherited_bytes =
		tightest(run->fs, own_path(run->fs, buf_str(&text), "memory"), cgroup_get_memory_limit);
	return 0;
}

/* Controllers that the kernel lacks are found out later, by their missing files. */
static void hand_controllers_down(const struct cgroupfs *fs, const char *path)
{
	AUTO_FREE char *file = xasprintf("%s/cgroup.subtree_control", path);

	if (fs->mode == CGROUP_V2) {
		file_write(fs->fd[CTRL_CPU], file, "+cpu", NULL);
		file_write(fs->fd[CTRL_CPU], file, "+memory", NULL);
	}
}

/* A container's root is an ordinary cgroup with processes in it, which may hand nothing down. */
static bool root_is_occupied(const struct cgroupfs *fs)
{
	struct str members = { 0 };
	char space[16];

	return fs->mode == CGROUP_V2 && faccessat(fs->fd[CTRL_CPU], "cgroup.type", F_OK, 0) == 0 &&
	       knob_peek((struct cgroup){ fs, "." }, KNOB_PROCESSES, space, sizeof(space), &members, NULL) ==
	               0 &&
	       members.len > 0;
}

static int try_lock(const struct cgroupfs *fs, const char *name)
{
	AUTO_FD int fd = openat(fs->fd[CTRL_CPU], name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (fd < 0 || flock(fd, LOCK_EX | LOCK_NB) < 0 || faccessat(fd, "cgroup.procs", F_OK, 0) < 0)
		return -1;
	return fd_take(&fd);
}

/* Between mkdir and flock, another run may take ours for abandoned and remove it. */
static int claim_name(struct run_cgroup *run, struct err *err)
{
	for (int i = 0; i < MAKE_TRIES; i++) {
		snprintf(run->name, sizeof(run->name), PREFIX "%d-%04x", getpid(),
		         (unsigned)clock_mono_ns() & 0xffff);
		/* Others may read its files, but not open the directory to take the lock. */
		if (mkdirat(run->fs->fd[CTRL_CPU], run->name, 0711) < 0 && errno != EEXIST)
			return err_sys(err, "make a cgroup in %s", run->fs->mount[CTRL_CPU]);
		run->lock = try_lock(run->fs, run->name);
		if (run->lock >= 0)
			return 0;
	}
	return err_set(err, EBUSY, "could not lock a cgroup in %s", run->fs->mount[CTRL_CPU]);
}

/* Hierarchies may be one and the same, so the directory may be there already. */
static int make_everywhere(const struct cgroupfs *fs, const char *path, struct err *err)
{
	for (size_t i = 0; i < ARRAY_LEN(joined); i++) {
		int root = fs->fd[joined[i]];

		if (root >= 0 && mkdirat(root, path, 0755) < 0 && errno != EEXIST)
			return err_sys(err, "make a cgroup in %s", fs->mount[joined[i]]);
	}
	return 0;
}

int run_cgroup_make(const struct cgroupfs *fs, int proc, struct run_cgroup *out, struct err *err)
{
	struct run_cgroup run = { .fs = fs };
	char leaf[CGROUP_PATH_SIZE];
	int r = inherit_limits(&run, proc, err);

	if (r < 0)
		return r;
	if (root_is_occupied(fs))
		return err_set(err, EBUSY, "%s is a container's cgroup", fs->mount[CTRL_CPU]);
	r = claim_name(&run, err);
	if (r < 0)
		return r;
	hand_controllers_down(fs, ".");
	hand_controllers_down(fs, run.name);
	r = make_everywhere(fs, run.name, err);
	if (r == 0)
		r = make_everywhere(fs, cgroup_child(run_cgroup_top(&run), LEAF, leaf).path, err);
	if (r < 0)
		run_cgroup_remove(&run, NULL);
	else
		*out = run;
	return r;
}

int run_cgroup_join(const struct run_cgroup *run, struct err *err)
{
	AUTO_FREE char *file = xasprintf("%s/" LEAF "/cgroup.procs", run->name);
	cpu_set_t cpus[CPUS_MAX / CPU_SETSIZE];
	/* On v2 the move leaves our cpuset too, and the kernel then widens the affinity. */
	bool cpus_known = sched_getaffinity(0, sizeof(cpus), cpus) == 0;

	for (size_t i = 0; i < ARRAY_LEN(joined); i++) {
		int root = run->fs->fd[joined[i]];
		int r = root < 0 ? 0 : file_write(root, file, "0", err);

		if (r < 0)
			return r;
	}
	if (cpus_known && sched_setaffinity(0, sizeof(cpus), cpus) < 0)
		return err_sys(err, "keep the CPU affinity");
	return 0;
}

/* The command may have made cgroups of its own. */
static int remove_tree(int parent, const char *name, int depth)
{
	AUTO_DIR DIR *dir = depth < DEPTH_MAX ? dir_open(parent, name) : NULL;

	for (const char *child; dir && (child = dir_next_dir(dir));)
		remove_tree(dirfd(dir), child, depth + 1);
	return unlinkat(parent, name, AT_REMOVEDIR) < 0 && errno != ENOENT ? -errno : 0;
}

static int destroy(struct cgroup cg, int tries)
{
	for (;;) {
		int r = 0;

		cgroup_kill(cg, NULL, NULL);
		/* The locked one goes last, so that a sweep finds whatever is left. */
		for (size_t i = ARRAY_LEN(joined); i-- > 0 && r == 0;)
			if (cg.fs->fd[joined[i]] >= 0)
				r = remove_tree(cg.fs->fd[joined[i]], cg.path, 0);
		if (r != -EBUSY || --tries == 0)
			return r;
		usleep(RETRY_US);
	}
}

int run_cgroup_remove(struct run_cgroup *run, struct err *err)
{
	int r = destroy(run_cgroup_top(run), REMOVE_TRIES);

	fd_drop(&run->lock);
	return r < 0 ? err_set(err, -r, "remove cgroup %s: %s", run->name, strerror(-r)) : 0;
}

void run_cgroup_sweep(const struct cgroupfs *fs)
{
	AUTO_DIR DIR *root = cgroup_list((struct cgroup){ fs, "." }, CTRL_CPU);

	for (const char *name; root && (name = dir_next_dir(root));) {
		AUTO_FD int lock = str_starts(str_of(name), PREFIX) ? try_lock(fs, name) : -1;

		if (lock >= 0)
			destroy((struct cgroup){ fs, name }, SWEEP_TRIES);
	}
}
