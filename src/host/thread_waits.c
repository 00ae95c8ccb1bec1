#include "host/thread_waits.h"

#include "model/amount.h"

enum {
	CONSIDERED_MAX = 64,
	WATCHED_MAX = 8,
};

bool thread_times_advance(const struct procfs *proc, struct thread_times *times, struct thread_times *since)
{
	struct thread_times now = *times;

	if (proc_thread_times(proc, now.thread, &now.run_ns, &now.wait_ns) < 0)
		return false;
	*since = (struct thread_times){ now.thread, MAX(now.run_ns - times->run_ns, 0),
		                        MAX(now.wait_ns - times->wait_ns, 0), now.process };
	*times = now;
	return true;
}

static const struct thread_wait *find(const struct thread_waits *waits, pid_t id)
{
	VEC_EACH (thread, &waits->threads)
		if (thread->chosen.thread == id)
			return thread;
	return NULL;
}

static int most_active_first(const void *a, const void *b)
{
	const struct thread_wait *x = a;
	const struct thread_wait *y = b;

	return COMPARE(y->activity_ns, x->activity_ns) ?: COMPARE(x->chosen.thread, y->chosen.thread);
}

void thread_waits_choose(struct thread_waits *waits, struct cgroup cg, const struct procfs *proc,
                         int64_t now_ns)
{
	struct thread_waits next = { 0 };
	pid_list considered = { 0 };

	cgroup_members(cg, KNOB_THREADS, &considered, NULL);
	considered.len = MIN(considered.len, CONSIDERED_MAX);
	VEC_EACH (id, &considered) {
		const struct thread_wait *old = find(waits, *id);
		struct thread_wait thread = old ? *old : (struct thread_wait){ { *id } };
		struct thread_times since;

		if (!thread_times_advance(proc, &thread.chosen, &since))
			continue;
		thread.activity_ns = old ? add_saturating(since.run_ns, since.wait_ns) : 0;
		if (!old || old - waits->threads.at >= WATCHED_MAX) {
			thread.read = thread.chosen;
			thread.read_at_ns = now_ns;
		}
		*VEC_PUSH(&next.threads) = thread;
	}
	sort_array(next.threads.at, next.threads.len, sizeof(*next.threads.at), most_active_first);
	free(considered.at);
	thread_waits_clear(waits);
	*waits = next;
}

bool thread_waits_read(struct thread_waits *waits, const struct procfs *proc, int64_t now_ns,
                       int64_t *sum_mcpu)
{
	bool known = waits->threads.len == 0;

	*sum_mcpu = 0;
	for (size_t i = 0; i < MIN(waits->threads.len, WATCHED_MAX); i++) {
		struct thread_wait *thread = &waits->threads.at[i];
		struct thread_times since;

		if (!thread_times_advance(proc, &thread->read, &since))
			continue;
		int64_t mcpu = rate_mcpu(0, since.wait_ns, now_ns - thread->read_at_ns);
		known = true;
		*sum_mcpu += CLAMP(mcpu, 0, 1000);
		thread->read_at_ns = now_ns;
	}
	return known;
}

void thread_waits_clear(struct thread_waits *waits)
{
	free(waits->threads.at);
	*waits = (struct thread_waits){ 0 };
}
