#include "run/adoption.h"

#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/log.h"
#include "host/run_cgroup.h"
#include "run/adopted.h"
#include "run/adoption_record.h"

#define RECORDS "/run/gleaner-run"
#define SHELTER "gleaner-released"

enum {
	PASSES_MAX = 64,
	SWEEPS_MAX = 50,
	FORK_US = 50 * 1000,
};

/* A descriptor that holds the lock of a directory, or -1. */
static int lock_directory(int parent, const char *path, bool wait)
{
	AUTO_FD int fd = openat(parent, path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);

	return fd < 0 || flock(fd, wait ? LOCK_EX : LOCK_EX | LOCK_NB) < 0 ? -1 : fd_take(&fd);
}

/*
 * If its old cgroup has been removed, a process goes to the nearest one above, whose limits still bind it. On
 * v2 that may take no processes, so it gets a child that does.
 */
static int move_home(const struct adoption *adoption, enum cgroup_ctrl ctrl, const char *path, pid_t process,
                     struct err *err)
{
	char above[CGROUP_PATH_SIZE], below[CGROUP_PATH_SIZE];
	struct cgroup home = { adoption->fs, path };
	int r = cgroup_move(home, ctrl, adoption->proc, process, err);

	while (cgroup_gone(r) && !cgroup_is_root(home)) {
		home = cgroup_parent(home, above);
		r = cgroup_move(home, ctrl, adoption->proc, process, err);
	}
	if (r == -EBUSY) {
		home = cgroup_child(home, SHELTER, below);
		mkdirat(home.fs->fd[ctrl], home.path, 0755);
		r = cgroup_move(home, ctrl, adoption->proc, process, err);
	}
	if (r == 0 && home.path != path && ctrl == CTRL_CPU)
		log_warn("cgroup %s is gone, so process %d goes to %s", path, process, home.path);
	return r == -ESRCH ? 0 : r;
}

/* The cpu hierarchy goes last, as that is where a second try would look. */
static int move_all_home(const struct adoption *adoption, const pid_list *processes, struct err *err)
{
	bool has_usage = adoption->fs->mode != CGROUP_V2 && adoption->fs->fd[CTRL_CPUACCT] >= 0;
	int r = 0;

	VEC_EACH (process, processes)
		if (adopted_find(adoption, *process))
			r = (has_usage ? move_home(adoption, CTRL_CPUACCT, adoption->home_usage, *process, err) : 0)
			    ?: move_home(adoption, CTRL_CPU, adoption->home, *process, err) ?: r;
	return r;
}

/* The kernel does not move a process that is exiting, and on a busy host that needs a weight to finish. */
static void end_idleness(struct cgroup cg)
{
	knob_write_int(cg, KNOB_CPU_IDLE, 0, NULL);
	knob_write_int(cg, KNOB_CPU_WEIGHT, cgroup_weight_for(cg.fs, 1000), NULL);
}

/*
 * What a thread starts before we reach it inherits our settings, and shows in the next pass. A fork that is
 * under way has copied them too, but its child is not listed yet, so the last pass comes after a pause.
 */
static int restore_threads(struct adoption *adoption, struct err *err)
{
	pid_list processes = { 0 };
	int r = 1;

	for (int pass = 0; pass < PASSES_MAX && r > 0; pass++) {
		if (pass)
			usleep(FORK_US);
		adopted_processes(adoption, &processes);
		if (adopted_note(adoption, &processes))
			adoption_save(adoption, NULL);
		r = adopted_restore(adoption, err);
	}
	free(processes.at);
	return MIN(r, 0);
}

static int empty_cgroup(struct adoption *adoption, struct err *err)
{
	pid_list processes = { 0 };
	int r = 0;

	for (int pass = 0; pass < PASSES_MAX && r == 0; pass++) {
		adopted_processes(adoption, &processes);
		if (!processes.len)
			break;
		adopted_note(adoption, &processes);
		r = move_all_home(adoption, &processes, err);
	}
	free(processes.at);
	if (r == 0)
		adoption->way = ADOPTION_IN_PLACE;
	return r;
}

static int put_back(struct adoption *adoption, struct err *err)
{
	int r = 0;

	if (adoption->way == ADOPTION_MOVED)
		end_idleness((struct cgroup){ adoption->fs, adoption->cgroup });
	restore_threads(adoption, NULL);
	if (adoption->way == ADOPTION_MOVED)
		r = empty_cgroup(adoption, err);
	else if (adoption->way == ADOPTION_UNIT)
		r = unit_put_back(&adoption->unit, adoption->limits_memory, err);
	/* Only now is a thread that was starved in the middle of a fork sure to finish it. */
	usleep(FORK_US);
	return restore_threads(adoption, err) ?: r;
}

static void forget(const struct adoption *adoption)
{
	adoption_record_remove(adoption->lock);
	rmdir(adoption->directory);
}

int adoption_release(struct adoption *adoption, struct err *err)
{
	int r = put_back(adoption, err);

	if (r == 0)
		forget(adoption);
	fd_drop(&adoption->lock);
	free(TAKE(adoption->threads.at));
	return r < 0 ? err_wrap(err, "could not put %s back", adoption->label) : 0;
}

/* Returns 1 if the directory had a record, and nobody held its lock. */
static int recover(const struct cgroupfs *fs, const struct procfs *proc, const char *directory, bool wait,
                   struct err *err)
{
	struct adoption adoption = { .fs = fs,
		                     .proc = proc,
		                     .lock = lock_directory(AT_FDCWD, directory, wait) };

	if (adoption.lock < 0)
		return 0;
	str_copy(adoption.directory, sizeof(adoption.directory), str_of(directory));
	int r = adoption_record_read(adoption.lock, &adoption, err);
	if (r < 0) {
		if (r == -ENOENT)
			forget(&adoption);
		fd_drop(&adoption.lock);
		free(adoption.threads.at);
		return r == -ENOENT ? 0 : err_wrap(err, "%s", directory);
	}
	r = adoption_release(&adoption, err);
	if (r == 0)
		log_info("%s is back as it was; the Gleaner that had adopted it is gone", adoption.label);
	return r ?: 1;
}

int adoptions_recover(const struct cgroupfs *fs, const struct procfs *proc, bool wait, struct err *err)
{
	AUTO_FD int lock = lock_directory(AT_FDCWD, RECORDS, wait);
	AUTO_DIR DIR *records = lock < 0 ? NULL : dir_open(lock, ".");
	int count = 0, r = 0;

	for (const char *name; records && (name = dir_next_dir(records));) {
		AUTO_FREE char *directory = xasprintf(RECORDS "/%s", name);
		struct err cause;
		int result = recover(fs, proc, directory, false, &cause);

		count += result > 0;
		if (result < 0)
			r = err_set(err, cause.code, "%s", cause.text);
	}
	return r ?: count;
}

/* A second adoption would take our settings for the thread's own, and put those back. */
static int check_overlap(const struct adoption *adoption, int records, const pid_list *processes,
                         struct err *err)
{
	AUTO_DIR DIR *list = dir_open(records, ".");
	int r = 0;

	for (const char *name; r == 0 && list && (name = dir_next_dir(list));) {
		AUTO_FD int directory = openat(records, name, O_PATH | O_DIRECTORY | O_CLOEXEC);
		struct adoption other = { .proc = adoption->proc };

		if (adoption_record_read(directory, &other, NULL) == 0)
			VEC_EACH (process, processes)
				if (adopted_find(&other, *process))
					r = err_set(err, EALREADY,
					            "it is under `gleaner run` already, with %s",
					            other.label);
		free(other.threads.at);
	}
	return r;
}

int adoption_open(struct adoption *adoption, const pid_list *processes, struct err *err)
{
	mkdir(RECORDS, 0700);
	AUTO_FD int records = lock_directory(AT_FDCWD, RECORDS, true);

	if (records < 0)
		return err_sys(err, "open " RECORDS);
	int r = check_overlap(adoption, records, processes, err);
	if (r < 0)
		return r;
	snprintf(adoption->directory, sizeof(adoption->directory), RECORDS "/%d-XXXXXX", getpid());
	adoption->lock =
		mkdtemp(adoption->directory) ? lock_directory(AT_FDCWD, adoption->directory, true) : -1;
	if (adoption->lock < 0)
		return err_sys(err, "make a directory in " RECORDS);
	adopted_note(adoption, processes);
	adoption->begun = true;
	r = adoption_save(adoption, err);
	if (r < 0) {
		forget(adoption);
		fd_drop(&adoption->lock);
		free(TAKE(adoption->threads.at));
	}
	return r;
}

int adoption_save(const struct adoption *adoption, struct err *err)
{
	return adoption_record_write(adoption->lock, adoption, err);
}

pid_t adoption_guard(struct adoption *adoption, struct err *err)
{
	pid_t guard = fork();

	if (guard != 0)
		return guard < 0 ? err_sys(err, "start a process") : guard;
	/* The lock comes free when the parent ends, however it does. Signals are still blocked from there. */
	setsid();
	fd_drop(&adoption->lock);
	int r = recover(adoption->fs, adoption->proc, adoption->directory, true, err);
	if (r < 0)
		log_error("%s; `gleaner run --release` tries again", err->text);
	for (int i = 0; r > 0 && i < SWEEPS_MAX; i++)
		r = run_cgroup_sweep(adoption->fs);
	_exit(0);
}
