#include "host/busy_threads.h"

#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/clock.h"
#include "host/own_cpu.h"

#define LOOK_MIN_NS NS_PER_S
#define BUSY_MIN_NS (5 * NS_PER_MS) /* of running and waiting between two looks */

enum {
	LOOK_COST_DIVISOR = 500,
	THREADS_MAX = 1 << 18,
};

static int by_thread(const void *a, const void *b)
{
	return COMPARE(((const struct thread_times *)a)->thread, ((const struct thread_times *)b)->thread);
}

static int busiest_first(const void *a, const void *b)
{
	const struct thread_times *x = a, *y = b;

	return COMPARE(y->run_ns + y->wait_ns, x->run_ns + x->wait_ns);
}

static bool read_times(const struct procfs *proc, pid_t thread, struct thread_times *out)
{
	out->thread = thread;
	return proc_thread_times(proc, thread, &out->run_ns, &out->wait_ns) == 0;
}

static void list_everyone(const struct procfs *proc, thread_times_list *out)
{
	AUTO_DIR DIR *processes = dir_open(proc->dir, ".");
	int64_t id;

	for (const char *process; processes && (process = dir_next_dir(processes));) {
		if (!str_to_int(str_of(process), &id))
			continue;
		AUTO_FREE char *path = xasprintf("%s/task", process);
		AUTO_DIR DIR *threads = dir_open(proc->dir, path);
		struct thread_times times = { .process = (pid_t)id };

		for (const char *name; threads && out->len < THREADS_MAX && (name = dir_next_dir(threads));)
			if (str_to_int(str_of(name), &id) && read_times(proc, (pid_t)id, &times))
				*VEC_PUSH(out) = times;
	}
	sort_array(out->at, out->len, sizeof(*out->at), by_thread);
}

/* A thread that asked to be run last is no service, and its waiting is no harm. */
static bool is_service(pid_t thread, const pid_list *batch)
{
	int policy = sched_getscheduler(thread) & ~SCHED_RESET_ON_FORK;

	VEC_EACH (member, batch)
		if (*member == thread)
			return false;
	return thread != getpid() && policy == SCHED_OTHER && getpriority(PRIO_PROCESS, (id_t)thread) <= 0;
}

/* What each thread has done since the last look; one that is new, since it began. */
static thread_times_list rank(const thread_times_list *now, const thread_times_list *before)
{
	thread_times_list ranked = { 0 };

	VEC_EACH (times, now) {
		const struct thread_times *old =
			before->len ? bsearch(times, before->at, before->len, sizeof(*times), by_thread)
				    : NULL;
		struct thread_times since = { times->thread, times->run_ns - (old ? old->run_ns : 0),
			                      times->wait_ns - (old ? old->wait_ns : 0), times->process };

		if (since.run_ns + since.wait_ns >= BUSY_MIN_NS)
			*VEC_PUSH(&ranked) = since;
	}
	sort_array(ranked.at, ranked.len, sizeof(*ranked.at), busiest_first);
	return ranked;
}

static void look(struct busy_threads *busy, const struct procfs *proc, struct cgroup batch)
{
	int64_t start_ns = own_cpu_ns();
	thread_times_list now = { 0 };
	pid_list members = { 0 };

	list_everyone(proc, &now);
	thread_times_list ranked = rank(&now, &busy->everyone);

	cgroup_members(batch, KNOB_THREADS, &members, NULL);
	busy->count = 0;
	VEC_EACH (each, &ranked)
		if (busy->count < BUSY_THREADS_MAX && is_service(each->thread, &members) &&
		    read_times(proc, each->thread, &busy->followed[busy->count]))
			busy->followed[busy->count++].process = each->process;
	free(members.at);
	free(ranked.at);
	free(busy->everyone.at);
	busy->everyone = now;
	busy->next_look_ns =
		clock_mono_ns() + MAX(LOOK_MIN_NS, (own_cpu_ns() - start_ns) * LOOK_COST_DIVISOR);
}

size_t busy_threads_sample(struct busy_threads *busy, const struct procfs *proc, struct cgroup batch,
                           struct thread_times out[BUSY_THREADS_MAX])
{
	size_t count = 0;

	for (size_t i = 0; i < busy->count; i++) {
		struct thread_times *sum = out;
		struct thread_times since;

		if (!thread_times_advance(proc, &busy->followed[i], &since))
			continue;
		while (sum < out + count && sum->process != since.process)
			sum++;
		if (sum == out + count)
			out[count++] = (struct thread_times){ .process = since.process };
		sum->run_ns += since.run_ns;
		sum->wait_ns += since.wait_ns;
	}
	if (clock_mono_ns() >= busy->next_look_ns)
		look(busy, proc, batch);
	return count;
}

void busy_threads_free(struct busy_threads *busy)
{
	free(busy->everyone.at);
	*busy = (struct busy_threads){ 0 };
}
