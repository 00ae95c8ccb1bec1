#include "run/adopted.h"

#include <sched.h>
#include <sys/stat.h>
#include <unistd.h>

#include "host/run_origin.h"

enum {
	POLICY_EXT = 7, /* SCHED_EXT */
	FOREBEARS_MAX = 64,
};

/* Everything on the host waits for these. The kernel keeps 15 characters of a name. */
static bool is_infrastructure(const char *name)
{
	static const char *const names[] = { "systemd",
		                             "kubelet",
		                             "containerd",
		                             "containerd-shim",
		                             "dockerd",
		                             "crio",
		                             "conmon",
		                             "k3s",
		                             "k3s-server",
		                             "k3s-agent",
		                             "rke2",
		                             "etcd",
		                             "dbus-daemon",
		                             "dbus-broker",
		                             "kube-apiserver",
		                             "systemd-journal",
		                             "systemd-logind",
		                             "systemd-network",
		                             "systemd-resolve",
		                             "systemd-udevd" };

	for (size_t i = 0; i < ARRAY_LEN(names); i++)
		if (strcmp(name, names[i]) == 0)
			return true;
	return false;
}

static bool in_our_pid_namespace(const struct procfs *proc, pid_t process)
{
	AUTO_FREE char *path = xasprintf("%d/ns/pid", process);
	struct stat ours, theirs;

	return fstatat(proc->dir, "self/ns/pid", &ours, 0) < 0 || fstatat(proc->dir, path, &theirs, 0) < 0 ||
	       ours.st_ino == theirs.st_ino;
}

const char *adopted_refusal(const struct adoption *adoption, const struct task *process)
{
	AUTO_FREE char *cgroup = process_cgroup(adoption->proc, adoption->fs, process->id, "cpu");

	if (process->id == 1)
		return "is the init process";
	if (process->kernel_thread)
		return "is a kernel thread";
	if (!cgroup || process->ended)
		return "has ended";
	if (process->id == getpid() || strcmp(process->name, "gleaner") == 0)
		return "is a Gleaner";
	if (strstr(cgroup, "kubepods"))
		return "belongs to a Kubernetes pod, which is for the kubelet and the agent to manage";
	if (strstr(cgroup, RUN_PREFIX) || strstr(cgroup, ADOPTED_PREFIX))
		return "is under `gleaner run` already";
	if (is_infrastructure(process->name))
		return "is one that the host or Kubernetes depends on";
	/* A unit's processes are not moved, so its containers lose nothing. */
	if (adoption->way != ADOPTION_UNIT && !in_our_pid_namespace(adoption->proc, process->id))
		return "is in a container, whose runtime manages its cgroup";
	return NULL;
}

static bool is_at_home(const struct adoption *adoption, pid_t process)
{
	AUTO_FREE char *cpu = process_cgroup(adoption->proc, adoption->fs, process, "cpu");
	AUTO_FREE char *usage = process_cgroup(adoption->proc, adoption->fs, process, "cpuacct");

	return cpu && usage && strcmp(cpu, adoption->home) == 0 && strcmp(usage, adoption->home_usage) == 0;
}

static int by_number(const void *a, const void *b)
{
	return COMPARE(*(const pid_t *)a, *(const pid_t *)b);
}

void adopted_add_descendants(const struct adoption *adoption, pid_list *family)
{
	size_t given = family->len;
	task_list all = { 0 };

	sort_array(family->at, given, sizeof(pid_t), by_number);
	process_list_all(adoption->proc, &all);
	for (size_t i = 0; all.len && i < family->len && family->len < MEMBERS_MAX; i++)
		for (const struct task *child = process_first_child(&all, family->at[i]);
		     child < all.at + all.len && child->parent == family->at[i]; child++)
			if (!bsearch(&child->id, family->at, given, sizeof(pid_t), by_number) &&
			    is_at_home(adoption, child->id) && !adopted_refusal(adoption, child))
				*VEC_PUSH(family) = child->id;
	free(all.at);
}

/* On v1 a unit is sure to have a cgroup only in systemd's own hierarchy. */
static void unit_processes(const struct adoption *adoption, pid_list *out)
{
	struct cgroupfs fs = *adoption->fs;
	AUTO_FD int own =
		fs.mode == CGROUP_V2 ? -1 : open("/sys/fs/cgroup/systemd", O_PATH | O_DIRECTORY | O_CLOEXEC);

	if (own >= 0)
		fs.fd[CTRL_CPU] = own;
	cgroup_members((struct cgroup){ &fs, adoption->unit.path }, KNOB_PROCESSES, out, NULL);
}

void adopted_processes(const struct adoption *adoption, pid_list *out)
{
	out->len = 0;
	if (adoption->way == ADOPTION_UNIT) {
		unit_processes(adoption, out);
	} else if (adoption->way == ADOPTION_MOVED) {
		cgroup_members((struct cgroup){ adoption->fs, adoption->cgroup }, KNOB_PROCESSES, out, NULL);
	} else {
		VEC_EACH (thread, &adoption->threads)
			if (thread->id == thread->process &&
			    task_is(adoption->proc, thread->id, thread->start_ticks))
				*VEC_PUSH(out) = thread->id;
		adopted_add_descendants(adoption, out);
	}
}

static int by_id(const void *a, const void *b)
{
	return COMPARE(((const struct adopted_thread *)a)->id, ((const struct adopted_thread *)b)->id);
}

static const struct adopted_thread *find_id(const adopted_list *threads, pid_t id)
{
	return threads->len ? bsearch(&(struct adopted_thread){ id }, threads->at, threads->len,
	                              sizeof(*threads->at), by_id)
	                    : NULL;
}

const struct adopted_thread *adopted_find(const struct adoption *adoption, pid_t thread)
{
	const struct adopted_thread *found = find_id(&adoption->threads, thread);

	return found && task_is(adoption->proc, thread, found->start_ticks) ? found : NULL;
}

static bool read_settings(const struct procfs *proc, pid_t thread, struct thread_settings *out)
{
	int64_t oom_score = 0;
	bool known = proc_get_oom_score(proc, thread, &oom_score) == 0;

	*out = (struct thread_settings){ sched_getscheduler(thread), thread_io_priority(thread),
		                         (int)oom_score };
	return known && out->policy >= 0;
}

/* What a new thread would have inherited without us: the settings of its process, or of a forebear. */
static struct thread_settings inheritance(const struct adoption *adoption, pid_t process)
{
	struct task task;

	for (int i = 0; i < FOREBEARS_MAX && task_read(adoption->proc, process, &task); i++) {
		const struct adopted_thread *noted = adopted_find(adoption, process);

		if (noted)
			return noted->before;
		process = task.parent;
	}
	return adoption->usual;
}

static bool is_real_time(int policy)
{
	policy &= ~SCHED_RESET_ON_FORK;
	return policy != SCHED_OTHER && policy != SCHED_BATCH && policy != SCHED_IDLE && policy != POLICY_EXT;
}

static struct thread_settings without_ours(const struct adoption *adoption, pid_t process,
                                           struct thread_settings now)
{
	struct thread_settings inherited = inheritance(adoption, process);

	if (now.policy == SCHED_IDLE || now.policy == SCHED_BATCH || now.policy == POLICY_EXT)
		now.policy = is_real_time(inherited.policy) ? SCHED_OTHER
		                                            : inherited.policy & ~SCHED_RESET_ON_FORK;
	if (adoption->idle_io && now.io_priority == IO_PRIORITY_IDLE)
		now.io_priority = inherited.io_priority;
	if (now.oom_score == OOM_FIRST)
		now.oom_score = inherited.oom_score;
	return now;
}

size_t adopted_note(struct adoption *adoption, const pid_list *processes)
{
	bool first = !adoption->begun;
	adopted_list next = { 0 };
	pid_list threads = { 0 };

	VEC_EACH (thread, &adoption->threads)
		if (task_is(adoption->proc, thread->id, thread->start_ticks))
			*VEC_PUSH(&next) = *thread;
	size_t kept = next.len;
	VEC_EACH (process, processes) {
		process_threads(adoption->proc, *process, &threads);
		VEC_EACH (id, &threads) {
			struct thread_settings now;
			struct task task;

			if (find_id(&(adopted_list){ next.at, kept }, *id) ||
			    !task_read(adoption->proc, *id, &task) ||
			    !read_settings(adoption->proc, *id, &now))
				continue;
			if (first && !next.len)
				adoption->usual = now;
			*VEC_PUSH(&next) =
				(struct adopted_thread){ *id, *process, task.start_ticks,
				                         first ? now
				                               : without_ours(adoption, *process, now) };
		}
	}
	sort_array(next.at, next.len, sizeof(*next.at), by_id);
	free(threads.at);
	free(adoption->threads.at);
	adoption->threads = next;
	return next.len - kept;
}

/* A thread may end at any moment, and that is no failure. */
static int unless_ended(const struct adoption *adoption, const struct adopted_thread *thread, int result)
{
	struct task task;

	return result < 0 && task_read(adoption->proc, thread->id, &task) && !task.ended ? result : 0;
}

static int demote(const struct adoption *adoption, const struct adopted_thread *thread,
                  enum thread_class class, struct err *err)
{
	int r = class == THREAD_NORMAL ? 0 : thread_set_class(thread->id, class, err);

	if (r >= 0 && adoption->idle_io)
		r = thread_set_io_priority(thread->id, IO_PRIORITY_IDLE, err);
	/* Somebody has chosen to protect a process that has a negative score. */
	if (r >= 0 && thread->id == thread->process && thread->before.oom_score >= 0)
		r = proc_set_oom_score(adoption->proc, thread->id, OOM_FIRST, err);
	return r;
}

int adopted_demote(const struct adoption *adoption, enum thread_class class, struct err *err)
{
	int r = 0;

	VEC_EACH (thread, &adoption->threads)
		if (task_is(adoption->proc, thread->id, thread->start_ticks))
			r = unless_ended(adoption, thread, demote(adoption, thread, class, err)) ?: r;
	return r;
}

/* Returns whether the thread differed from what it was. */
static int restore(const struct adoption *adoption, const struct adopted_thread *thread, struct err *err)
{
	const struct thread_settings *before = &thread->before;
	struct thread_settings now, after;

	if (!read_settings(adoption->proc, thread->id, &now))
		return 0;
	int r = thread_set_class(thread->id, THREAD_NORMAL, err);
	if (r > 0 && before->policy != SCHED_OTHER && !is_real_time(before->policy) &&
	    sched_setscheduler(thread->id, before->policy, &(struct sched_param){ 0 }) < 0)
		r = err_sys(err, "set the scheduling of thread %d", thread->id);
	if (adoption->idle_io && now.io_priority == IO_PRIORITY_IDLE)
		r = thread_set_io_priority(thread->id, before->io_priority, err) ?: r;
	if (thread->id == thread->process && now.oom_score == OOM_FIRST)
		r = proc_set_oom_score(adoption->proc, thread->id, before->oom_score, err) ?: r;
	if (r < 0)
		return unless_ended(adoption, thread, r);
	return read_settings(adoption->proc, thread->id, &after) && memcmp(&now, &after, sizeof(now)) != 0;
}

int adopted_restore(const struct adoption *adoption, struct err *err)
{
	int changed = 0, r = 0;

	VEC_EACH (thread, &adoption->threads) {
		int result = task_is(adoption->proc, thread->id, thread->start_ticks)
		                     ? restore(adoption, thread, err)
		                     : 0;

		changed += result > 0;
		r = MIN(r, result);
	}
	return r ?: changed;
}
