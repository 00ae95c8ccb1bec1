#include "host/run_cgroup.h"

#include <inttypes.h>
#include <sched.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "host/cgroup_usage.h"
#include "host/kill.h"
#include "host/process.h"

#define LEAF "command"
#define MEMORY_NOTE "memory-parent"

enum {
	MAKE_TRIES = 8,
	REMOVE_TRIES = 1000, /* a process that frees many gigabytes takes seconds to die */
	SWEEP_TRIES = 20,
	RETRY_US = 10 * 1000,
	DEPTH_MAX = 8,
	CPUS_MAX = 8192,
};

/* On v1 the command stays in its other hierarchies, so systemd still tracks it. The first holds the lock. */
static const enum cgroup_ctrl joined[] = { CTRL_CPU, CTRL_CPUACCT, CTRL_MEMORY };

/* Controllers that the kernel lacks are found out later, by their missing files. */
static void hand_controllers_down(struct cgroup cg)
{
	AUTO_FREE char *file = xasprintf("%s/cgroup.subtree_control", cg.path);

	if (cg.fs->mode != CGROUP_V2)
		return;
	file_write(cg.fs->fd[CTRL_CPU], file, "+cpu", NULL);
	file_write(cg.fs->fd[CTRL_CPU], file, "+memory", NULL);
	/* If anything on the host has such a limit, the root hands this one down already. */
	if (!cgroup_is_root(cg))
		file_write(cg.fs->fd[CTRL_CPU], file, "+pids", NULL);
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

/* With the twins above it. Hierarchies may be one and the same, so it may be there already. */
static int make_directory(struct cgroup cg, enum cgroup_ctrl ctrl, mode_t mode)
{
	char space[CGROUP_PATH_SIZE];
	struct cgroup parent = cgroup_parent(cg, space);

	/* A run that ends removes the twins that are empty, which ours are for a moment. */
	for (int i = 0; i < MAKE_TRIES; i++) {
		if (!cgroup_is_root(parent) && make_directory(parent, ctrl, 0755) < 0)
			return -1;
		if (mkdirat(cg.fs->fd[ctrl], cg.path, mode) == 0 || errno == EEXIST)
			return 0;
		if (!cgroup_gone(-errno))
			break;
	}
	return -1;
}

/* Between mkdir and flock, another run may take ours for abandoned and remove it. */
static int claim_name(struct run_cgroup *run, const char *parent, struct err *err)
{
	for (int i = 0; i < MAKE_TRIES; i++) {
		AUTO_FREE char *name =
			xasprintf("%s%d-%04x", run->kind == RUN_ADOPTED ? ADOPTED_PREFIX : RUN_PREFIX,
		                  getpid(), (unsigned)clock_mono_ns() & 0xffff);
		struct cgroup cg = cgroup_child((struct cgroup){ &run->fs, parent }, name, run->name);

		/* Others may read its files, but not open the directory to take the lock. */
		if (make_directory(cg, CTRL_CPU, 0711) < 0)
			return err_sys(err, "make a cgroup in %s", run->fs.mount[CTRL_CPU]);
		run->lock = try_lock(&run->fs, run->name);
		if (run->lock >= 0)
			return 0;
	}
	return err_set(err, EBUSY, "could not lock a cgroup in %s", run->fs.mount[CTRL_CPU]);
}

static void hand_down_from_root(struct cgroup cg)
{
	char space[CGROUP_PATH_SIZE];

	if (!cgroup_is_root(cg))
		hand_down_from_root(cgroup_parent(cg, space));
	hand_controllers_down(cg);
}

static int make_leaves(const struct run_cgroup *run, struct err *err)
{
	char space[CGROUP_PATH_SIZE];
	struct cgroup leaf = cgroup_child(run_cgroup_top(run), LEAF, space);

	for (size_t i = 0; i < ARRAY_LEN(joined); i++)
		if (run->fs.fd[joined[i]] >= 0 && make_directory(leaf, joined[i], 0755) < 0)
			return err_sys(err, "make a cgroup in %s", run->fs.mount[joined[i]]);
	return 0;
}

static int nest_memory(struct run_cgroup *run, const char *parent, struct err *err)
{
	run->memory_parent = openat(run->fs.fd[CTRL_MEMORY], parent, O_PATH | O_DIRECTORY | O_CLOEXEC);
	run->fs.fd[CTRL_MEMORY] = run->memory_parent;
	return run->memory_parent < 0 ? err_sys(err, "open memory cgroup %s", parent) : 0;
}

/* A cgroup that has no twin for its limit on tasks still must not lose that limit. */
static int copy_task_limit(const struct run_cgroup *run, int64_t tasks, struct err *err)
{
	AUTO_FREE char *file = xasprintf("%s/pids.max", run->name);
	AUTO_FREE char *text = xasprintf("%" PRId64, tasks);

	return tasks == NO_LIMIT ? 0 : file_write(run->fs.fd[CTRL_CPU], file, text, err);
}

int run_cgroup_make_for(const struct run_origin *origin, enum run_kind kind, struct run_cgroup *out,
                        struct err *err)
{
	*out = (struct run_cgroup){ .fs = *origin->fs, .kind = kind, .lock = -1, .memory_parent = -1 };
	if (root_is_occupied(&out->fs))
		return err_set(err, EBUSY, "%s is a container's cgroup", out->fs.mount[CTRL_CPU]);
	int r = claim_name(out, origin->parent, err);
	if (r < 0)
		return r;
	if (kind == RUN_ADOPTED && out->fs.mode != CGROUP_V2) {
		out->fs.fd[CTRL_MEMORY] = -1;
	} else if (origin->nests_memory) {
		cgroup_note_write(run_cgroup_top(out), MEMORY_NOTE, origin->memory); /* for a sweep */
		r = nest_memory(out, origin->memory, err);
	}
	hand_down_from_root(run_cgroup_top(out));
	r = r ?: make_leaves(out, err) ?: copy_task_limit(out, origin->least_tasks, err);
	if (r < 0)
		run_cgroup_remove(out, NULL);
	return r;
}

int run_cgroup_make(const struct cgroupfs *fs, int proc, struct run_cgroup *out, struct err *err)
{
	AUTO_FREE char *own = process_cgroup(&(struct procfs){ .dir = proc }, fs, 0, "cpu");
	char root[] = ".";

	if (own && strstr(own, RUN_PREFIX))
		return err_set(err, EALREADY, "already part of a run");
	return run_cgroup_make_for(&(struct run_origin){ .fs = fs, .parent = root, .least_tasks = NO_LIMIT },
	                           RUN_COMMAND, out, err);
}

struct affinity {
	pid_t thread;
	cpu_set_t cpus[CPUS_MAX / CPU_SETSIZE];
};

int cgroup_move(struct cgroup to, enum cgroup_ctrl ctrl, const struct procfs *proc, pid_t process,
                struct err *err)
{
	AUTO_FREE char *file = xasprintf("%s/cgroup.procs", to.path);
	AUTO_FREE char *id = xasprintf("%d", process);
	VEC(struct affinity) before = { 0 };
	pid_list threads = { 0 };

	/* On v2 a move changes the cpuset too, and the kernel then widens the affinity. */
	if (!process)
		*VEC_PUSH(&threads) = 0;
	else if (to.fs->mode == CGROUP_V2)
		process_threads(proc, process, &threads);
	VEC_EACH (thread, &threads) {
		struct affinity affinity = { *thread };

		if (sched_getaffinity(*thread, sizeof(affinity.cpus), affinity.cpus) == 0)
			*VEC_PUSH(&before) = affinity;
	}
	int r = file_write(to.fs->fd[ctrl], file, id, err);
	VEC_EACH (each, &before)
		if (r == 0 && sched_setaffinity(each->thread, sizeof(each->cpus), each->cpus) < 0 &&
		    errno != ESRCH)
			r = err_sys(err, "keep the CPU affinity");
	free(before.at);
	free(threads.at);
	return r;
}

int run_cgroup_join(const struct run_cgroup *run, const struct procfs *proc, pid_t process, struct err *err)
{
	size_t hierarchies = run->fs.mode == CGROUP_V2 ? 1 : ARRAY_LEN(joined);
	char space[CGROUP_PATH_SIZE];
	struct cgroup leaf = cgroup_child(run_cgroup_top(run), LEAF, space);
	int r = 0;

	for (size_t i = 0; i < hierarchies && r == 0; i++)
		if (run->fs.fd[joined[i]] >= 0)
			r = cgroup_move(leaf, joined[i], proc, process, err);
	return r;
}

int run_cgroup_limit_memory(const struct run_cgroup *run, int64_t bytes, struct err *err)
{
	bool v2 = run->fs.mode == CGROUP_V2;
	AUTO_FREE char *file =
		xasprintf("%s/%s", run->name, v2 ? "memory.swap.max" : "memory.memsw.limit_in_bytes");
	AUTO_FREE char *text = xasprintf("%" PRId64, v2 ? 0 : bytes);
	int r = cgroup_set_memory_limit(run_cgroup_top(run), bytes, err);

	if (r < 0)
		return r;
	r = file_write(run->fs.fd[CTRL_MEMORY], file, text, err);
	return r == -ENOENT ? 0 : r; /* the kernel does not count swap */
}

int64_t run_cgroup_oom_kills(const struct run_cgroup *run)
{
	/* v1 counts them only in the cgroup of the process. */
	AUTO_FREE char *file = xasprintf(
		"%s/%s", run->name, run->fs.mode == CGROUP_V2 ? "memory.events" : LEAF "/memory.oom_control");
	struct str text = { 0 };
	char space[256];
	int64_t kills;

	file_peek(run->fs.fd[CTRL_MEMORY], file, space, sizeof(space), &text, NULL);
	return stat_field(text, "oom_kill", &kills) ? kills : 0;
}

/* The command may have made cgroups of its own. */
static int remove_tree(int parent, const char *name, int depth)
{
	AUTO_DIR DIR *dir = depth < DEPTH_MAX ? dir_open(parent, name) : NULL;

	for (const char *child; dir && (child = dir_next_dir(dir));)
		remove_tree(dirfd(dir), child, depth + 1);
	return unlinkat(parent, name, AT_REMOVEDIR) < 0 && errno != ENOENT ? -errno : 0;
}

/* The kernel refuses to remove one that another run is in. */
static void remove_twins_above(struct cgroup cg)
{
	char space[CGROUP_PATH_SIZE];

	for (cg = cgroup_parent(cg, space); !cgroup_is_root(cg); cg = cgroup_parent(cg, space))
		for (size_t i = ARRAY_LEN(joined); i-- > 0;)
			if (cg.fs->fd[joined[i]] >= 0)
				unlinkat(cg.fs->fd[joined[i]], cg.path, AT_REMOVEDIR);
}

static int destroy(struct run_cgroup *run, int tries)
{
	struct cgroup cg = run_cgroup_top(run);
	int r;

	for (;; usleep(RETRY_US)) {
		if (run->kind == RUN_COMMAND)
			cgroup_kill(cg, NULL, NULL);
		r = 0;
		/* The locked one goes last, so that a sweep finds whatever is left. */
		for (size_t i = ARRAY_LEN(joined); i-- > 0 && r == 0;)
			if (cg.fs->fd[joined[i]] >= 0)
				r = remove_tree(cg.fs->fd[joined[i]], cg.path, 0);
		if (r != -EBUSY || --tries == 0)
			break;
	}
	remove_twins_above(cg);
	fd_drop(&run->lock);
	fd_drop(&run->memory_parent);
	return r;
}

int run_cgroup_remove(struct run_cgroup *run, struct err *err)
{
	int r = destroy(run, REMOVE_TRIES);

	return r < 0 ? err_set(err, -r, "remove cgroup %s: %s", run->name, strerror(-r)) : 0;
}

static int sweep_run(struct cgroup cg, enum run_kind kind)
{
	struct run_cgroup run = {
		.fs = *cg.fs, .kind = kind, .lock = try_lock(cg.fs, cg.path), .memory_parent = -1
	};
	char parent[CGROUP_PATH_SIZE];

	if (run.lock < 0)
		return 0;
	str_copy(run.name, sizeof(run.name), str_of(cg.path));
	if (cgroup_note_read(cg, MEMORY_NOTE, parent, sizeof(parent)) == 0)
		nest_memory(&run, parent, NULL);
	return destroy(&run, SWEEP_TRIES) == -EBUSY;
}

static int sweep_below(struct cgroup cg)
{
	AUTO_DIR DIR *children = cgroup_list(cg, CTRL_CPU);
	int busy = 0;

	for (const char *name; children && (name = dir_next_dir(children));) {
		char space[CGROUP_PATH_SIZE];
		struct cgroup child = cgroup_child(cg, name, space);

		if (str_starts(str_of(name), RUN_PREFIX))
			busy += sweep_run(child, RUN_COMMAND);
		else if (str_starts(str_of(name), ADOPTED_PREFIX))
			busy += sweep_run(child, RUN_ADOPTED);
		else if (str_starts(str_of(name), TWIN_PREFIX))
			busy += sweep_below(child);
	}
	return busy;
}

int run_cgroup_sweep(const struct cgroupfs *fs)
{
	return sweep_below((struct cgroup){ fs, "." });
}
