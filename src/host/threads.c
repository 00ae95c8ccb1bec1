#include "host/threads.h"

#include <sched.h>
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/timestamp.h"

#define SHORT_SLICE_NS (100 * NS_PER_US) /* the least that the kernel allows */
#define LONG_SLICE_NS (100 * NS_PER_MS)  /* release 0.1.0 gave this to batch threads, with SCHED_BATCH */

enum {
	DEPTH_MAX = 8,
	PASSES_MAX = 4,
	OWN_NICE = 15,
	POLICY_EXT = 7,    /* SCHED_EXT */
	RESET_ON_FORK = 1, /* SCHED_FLAG_RESET_ON_FORK */
};

/* The kernel's struct sched_attr, first version, which older C libraries lack. */
struct scheduling {
	uint32_t size, policy;
	uint64_t flags;
	int32_t nice;
	uint32_t priority;
	uint64_t runtime_ns, deadline_ns, period_ns;
};

static int add_own_members(struct cgroup cg, enum knob knob, pid_list *out, struct err *err)
{
	AUTO_BUF struct buf text = BUF((size_t)MEMBERS_MAX * 8);
	AUTO_FD int fd = knob_open(cg, knob, err);

	if (fd < 0)
		return fd;
	int r = fd_read(fd, &text, err);
	if (r < 0 && r != -EFBIG)
		return r;

	/* Only whole lines: a list cut at the limit may end in part of an id, which is another process's. */
	const char *end = memrchr(buf_cstr(&text), '\n', text.len);
	struct str rest = { text.at, end ? (size_t)(end - text.at) : 0 };
	for (struct str word; out->len < MEMBERS_MAX && str_word(&rest, &word);) {
		int64_t id;
		/* One outside our PID namespace reads as 0, which to the kernel means us. */
		if (str_to_int(word, &id) && id > 0 && id <= INT32_MAX)
			*VEC_PUSH(out) = (pid_t)id;
	}
	return 0;
}

static int add_members(struct cgroup cg, enum knob knob, int depth, pid_list *out, struct err *err)
{
	int r = add_own_members(cg, knob, out, err);

	if (r < 0 || depth == DEPTH_MAX || cgroup_is_leaf(cg))
		return r;
	AUTO_DIR DIR *children = cgroup_list(cg, CTRL_CPU);
	for (const char *name; children && out->len < MEMBERS_MAX && (name = dir_next_dir(children));) {
		char path[CGROUP_PATH_SIZE];
		/* A child that has vanished, or is threaded and lists no processes, adds nothing. */
		add_members(cgroup_child(cg, name, path), knob, depth + 1, out, NULL);
	}
	return 0;
}

int cgroup_members(struct cgroup cg, enum knob knob, pid_list *out, struct err *err)
{
	out->len = 0;
	return add_members(cg, knob, 0, out, err);
}

static int get_scheduling(pid_t thread, struct scheduling *out)
{
	*out = (struct scheduling){ 0 };
	return (int)syscall(SYS_sched_getattr, thread, out, sizeof(*out), 0);
}

static const uint32_t policies[] = {
	[THREAD_NORMAL] = SCHED_OTHER, [THREAD_SHORT_SLICE] = SCHED_BATCH, [THREAD_IDLE] = SCHED_IDLE,
	[THREAD_EXT] = POLICY_EXT,     [THREAD_PLAIN_IDLE] = SCHED_IDLE,
};

static bool is_in_class(const struct scheduling *now, enum thread_class class)
{
	bool our_slice = now->runtime_ns == SHORT_SLICE_NS || now->runtime_ns == LONG_SLICE_NS;

	if (class == THREAD_NORMAL)
		return now->policy == SCHED_OTHER || (now->policy == SCHED_BATCH && !our_slice);
	if (class == THREAD_PLAIN_IDLE)
		return now->policy == SCHED_IDLE && !(now->flags & RESET_ON_FORK);
	/* A kernel without slices reports 0. */
	return now->policy == policies[class] && !(now->flags & RESET_ON_FORK) &&
	       (now->runtime_ns == SHORT_SLICE_NS || now->runtime_ns == 0);
}

static int set_scheduling(pid_t thread, int32_t nice, uint32_t policy, uint64_t slice_ns)
{
	struct scheduling next = {
		.size = sizeof(next), .policy = policy, .nice = nice, .runtime_ns = slice_ns
	};

	return (int)syscall(SYS_sched_setattr, thread, &next, 0);
}

int thread_set_class(pid_t thread, enum thread_class class, struct err *err)
{
	struct scheduling now;

	if (get_scheduling(thread, &now) < 0)
		return err_sys(err, "read the scheduling of thread %d", thread);
	bool fair = now.policy == SCHED_OTHER || now.policy == SCHED_BATCH || now.policy == SCHED_IDLE ||
	            now.policy == POLICY_EXT;
	if (!fair || is_in_class(&now, class))
		return 0;
	/* SCHED_IDLE takes no slice, but keeps the one from before. It works without, if this is refused. */
	if (class == THREAD_IDLE && now.runtime_ns)
		set_scheduling(thread, now.nice, SCHED_BATCH, SHORT_SLICE_NS);
	bool usual_slice = class == THREAD_NORMAL || class == THREAD_PLAIN_IDLE;
	if (set_scheduling(thread, now.nice, policies[class], usual_slice ? 0 : SHORT_SLICE_NS) < 0)
		return err_sys(err, "set the scheduling of thread %d", thread);
	return 1;
}

int cgroup_set_thread_class(struct cgroup cg, enum thread_class class, struct err *err)
{
	pid_list threads = { 0 };
	int changed = 0;
	int r = 0;

	/* A thread made by one that we had not reached yet shows in the next pass. */
	for (int pass = 0, before = -1; pass < PASSES_MAX && r == 0 && changed != before; pass++) {
		before = changed;
		r = cgroup_members(cg, KNOB_THREADS, &threads, err);
		VEC_EACH (thread, &threads) {
			struct err cause;
			int result = thread_set_class(*thread, class, &cause);

			changed += result > 0;
			if (result < 0 && result != -ESRCH)
				r = err_set(err, cause.code, "%s", cause.text);
		}
	}
	free(threads.at);
	if (r == 0 && !threads.len && !changed)
		return err_set(err, ESRCH,
		               "none of its threads can be seen; is this the host's PID namespace?");
	return r < 0 ? r : changed;
}

void thread_step_back(void)
{
	struct scheduling now;

	if (get_scheduling(0, &now) == 0 && now.policy == SCHED_OTHER && now.nice >= 0)
		set_scheduling(0, MAX(now.nice, OWN_NICE), SCHED_BATCH, SHORT_SLICE_NS);
}

bool kernel_has_slices(void)
{
	struct scheduling now;

	/* Kernels that take a slice also report it; older ones leave the field 0. */
	return get_scheduling(0, &now) == 0 && now.runtime_ns > 0;
}
