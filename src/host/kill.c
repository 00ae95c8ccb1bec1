#include "host/kill.h"

#include <errno.h>
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
	PASSES_MAX = 4,
	PIDFDS_MAX = 512, /* open at one time */
};

static int by_id(const void *a, const void *b)
{
	return (*(const pid_t *)a > *(const pid_t *)b) - (*(const pid_t *)a < *(const pid_t *)b);
}

/*
 * A process may end, and another get its id, at any moment. A pidfd is bound to one process, so one whose id
 * is still in the cgroup after it was opened is either a member or dead.
 */
static int kill_some(struct cgroup cg, const pid_t *ids, size_t count, struct err *err)
{
	pid_list members = { 0 };
	int pidfds[PIDFDS_MAX];
	int r = 0;

	for (size_t i = 0; i < count; i++) {
		pidfds[i] = (int)syscall(SYS_pidfd_open, ids[i], 0);
		if (pidfds[i] < 0 && errno != ESRCH && errno != EINVAL)
			r = err_sys(err, "open process %d", ids[i]);
	}
	cgroup_members(cg, KNOB_PROCESSES, &members, NULL);
	sort_array(members.at, members.len, sizeof(pid_t), by_id);
	for (size_t i = 0; i < count; i++) {
		if (pidfds[i] >= 0 && members.len &&
		    bsearch(&ids[i], members.at, members.len, sizeof(pid_t), by_id) &&
		    syscall(SYS_pidfd_send_signal, pidfds[i], SIGKILL, NULL, 0) < 0 && errno != ESRCH)
			r = err_sys(err, "kill process %d", ids[i]);
		fd_drop(&pidfds[i]);
	}
	free(members.at);
	return r;
}

/* Later passes catch the children of those that forked meanwhile. */
static int kill_one_by_one(struct cgroup cg, pid_list *members, struct err *err)
{
	int r = 0;

	for (int pass = 0; pass < PASSES_MAX && members->len; pass++) {
		for (size_t i = 0; i < members->len; i += PIDFDS_MAX)
			r = kill_some(cg, members->at + i, MIN(members->len - i, (size_t)PIDFDS_MAX), err)
			            ?: r;
		cgroup_members(cg, KNOB_PROCESSES, members, NULL);
	}
	return r;
}

int cgroup_kill(struct cgroup cg, pid_list *killed, struct err *err)
{
	pid_list members = { 0 };
	int r = cgroup_members(cg, KNOB_PROCESSES, &members, err);
	int count = (int)members.len;

	for (size_t i = 0; killed && i < members.len; i++)
		*VEC_PUSH(killed) = members.at[i];
	/* cgroup.kill needs v2 and Linux 5.14. */
	if (count && !cg.fs->read_only && knob_write(cg, KNOB_KILL, "1", NULL) < 0)
		r = kill_one_by_one(cg, &members, err);
	free(members.at);
	return r < 0 ? r : count;
}

void release_memory_of_killed(const pid_list *killed)
{
	VEC_EACH (id, killed) {
		AUTO_FD int pidfd = (int)syscall(SYS_pidfd_open, *id, 0);

		if (pidfd >= 0)
			syscall(SYS_process_mrelease, pidfd, 0);
	}
}
