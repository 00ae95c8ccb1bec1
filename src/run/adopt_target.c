#include "run/adopt_target.h"

#include <poll.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "run/adopted.h"

/* The innermost unit in a cgroup's path, or nothing. */
static struct str unit_in(const char *path)
{
	struct str unit = STR("");

	for (struct str rest = str_of(path), name; str_next(&rest, '/', &name);)
		if (str_ends(name, ".service") || str_ends(name, ".scope") || str_ends(name, ".socket") ||
		    str_ends(name, ".mount"))
			unit = name;
	return unit;
}

/*
 * On v2 systemd knows a unit's processes only by their cgroup. It could not stop one that had left, and it
 * ends a unit that is empty. Only a login session that has other processes can spare some.
 */
static int check_systemd(const struct adoption *adoption, const struct adopt_target *target, struct err *err)
{
	struct str unit = unit_in(adoption->home);
	pid_list members = { 0 };

	if (!unit.len)
		return 0;
	cgroup_members((struct cgroup){ adoption->fs, adoption->home }, KNOB_PROCESSES, &members, NULL);
	size_t others = 0;
	VEC_EACH (member, &members) {
		struct task task;

		others += task_read(adoption->proc, *member, &task) && *member != getpid();
	}
	free(members.at);
	if (str_starts(unit, "session-") && str_ends(unit, ".scope") && others > target->processes.len)
		return 0;
	if (strstr(adoption->home, "/user@"))
		return err_set(err, EBUSY, "a user's systemd keeps track of it as part of %.*s",
		               STR_ARG(unit));
	return err_set(err, EBUSY, "systemd keeps track of it as part of %.*s, all of which --unit can adopt",
	               STR_ARG(unit));
}

/* Fails if the processes would lose a limit by leaving their cgroup, or could not come back. */
static int check_move(const struct adoption *adoption, const struct adopt_target *target, struct err *err)
{
	const struct run_origin *origin = &target->origin;
	const struct cgroupfs *fs = adoption->fs;
	const char *bond = run_origin_bond(origin, true);

	if (str_starts(str_of(origin->cpu), "..") || faccessat(fs->fd[CTRL_CPU], origin->cpu, F_OK, 0) < 0)
		return err_set(err, ENOENT, "its cgroup cannot be seen from here");
	if (origin->unshared)
		return err_set(err, EBUSY, "its cgroup has a limit that cannot be shared with another");
	if (fs->mode != CGROUP_V2)
		return 0;
	if (bond || origin->limits_memory)
		return err_set(err, EBUSY, "its cgroup has %s", bond ?: "a memory limit");
	return check_systemd(adoption, target, err);
}

/* Ids from /proc would name other processes if it were that of another PID namespace. */
static bool proc_is_ours(const struct procfs *proc)
{
	AUTO_FREE char *own = xasprintf("%d", getpid());
	char link[16];
	ssize_t len = readlinkat(proc->dir, "self", link, sizeof(link));

	return len > 0 && str_is((struct str){ link, (size_t)len }, own);
}

/* A name is the process's own choice, and may be cut in the middle of a character. */
static void label_process(struct adoption *adoption, const struct task *process)
{
	snprintf(adoption->label, sizeof(adoption->label), "process %d (%s)", process->id, process->name);
	for (char *c = adoption->label; *c; c++)
		if (*c < ' ' || *c > '~')
			*c = '?';
}

int adopt_target_process(pid_t id, struct adoption *adoption, struct adopt_target *out, struct err *err)
{
	const struct procfs *proc = adoption->proc;

	/* The descriptor is bound to this one process, whoever gets its id later. */
	*out = (struct adopt_target){ .pidfd = (int)syscall(SYS_pidfd_open, id, 0) };
	int code = errno;
	snprintf(adoption->label, sizeof(adoption->label), "process %d", id);
	if (!proc_is_ours(proc))
		return err_set(err, EINVAL, "/proc is that of another PID namespace");
	if (!task_read(proc, id, &out->process))
		return err_set(err, ESRCH, "there is no such process");
	if (out->pidfd < 0 && (code == EINVAL || code == ENOENT))
		return err_set(err, EINVAL, "that is the id of a thread; give that of its process");
	if (out->pidfd < 0)
		return err_set(err, code, "%s", strerror(code));
	label_process(adoption, &out->process);
	const char *refusal = adopted_refusal(adoption, &out->process);
	if (refusal)
		return err_set(err, EPERM, "it %s", refusal);

	int r = run_origin_read(adoption->fs, proc, id, &out->origin, err);
	if (r < 0)
		return r;
	if (!str_copy(adoption->home, sizeof(adoption->home), str_of(out->origin.cpu)) ||
	    !str_copy(adoption->home_usage, sizeof(adoption->home_usage), str_of(out->origin.cpuacct)))
		return err_set(err, ENAMETOOLONG, "the path of its cgroup is too long");
	*VEC_PUSH(&out->processes) = id;
	adopted_add_descendants(adoption, &out->processes);
	adoption->way =
		check_move(adoption, out, &out->why_in_place) == 0 ? ADOPTION_MOVED : ADOPTION_IN_PLACE;
	/* If it is still alive, all that we have read was about it. */
	return poll(&(struct pollfd){ .fd = out->pidfd, .events = POLLIN }, 1, 0)
	               ? err_set(err, ESRCH, "it has ended")
	               : 0;
}

int adopt_target_unit(const char *name, struct adoption *adoption, struct adopt_target *out, struct err *err)
{
	*out = (struct adopt_target){ .pidfd = -1 };
	adoption->way = ADOPTION_UNIT;
	str_copy(adoption->label, sizeof(adoption->label), STR("the unit"));
	int r = unit_find(adoption->fs, name, &adoption->unit, err);
	if (r < 0)
		return r;
	str_copy(adoption->label, sizeof(adoption->label), str_of(adoption->unit.name));
	if (strstr(adoption->unit.path, "kubepods"))
		return err_set(err, EPERM,
		               "it holds Kubernetes pods, which are for the kubelet and the agent to manage");
	if (adoption->limits_memory && adoption->fs->mode != CGROUP_V2)
		return err_set(err, EOPNOTSUPP,
		               "--memory needs cgroup v2 here, since a limit of v1 would kill");

	adopted_processes(adoption, &out->processes);
	VEC_EACH (id, &out->processes) {
		struct task process;
		const char *refusal =
			task_read(adoption->proc, *id, &process) ? adopted_refusal(adoption, &process) : NULL;

		if (refusal && task_read(adoption->proc, *id, &process) && !process.ended)
			return err_set(err, EPERM, "its process %d (%s) %s", *id, process.name, refusal);
	}
	return out->processes.len ? 0 : err_set(err, ESRCH, "it has no processes");
}

void adopt_target_free(struct adopt_target *target)
{
	free(TAKE(target->processes.at));
	fd_drop(&target->pidfd);
	run_origin_free(&target->origin);
}
