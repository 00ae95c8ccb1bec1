#include "agent/suppress/thread_waits.h"

#include "agent/sample.h"

enum {
	CONSIDERED_MAX = 64,
	WATCHED_MAX = 8,
};

static int most_active_first(const void *a, const void *b)
{
	const struct thread_wait *x = a;
	const struct thread_wait *y = b;

	return COMPARE(y->activity_ns, x->activity_ns) ?: COMPARE(x->id, y->id);
}

void thread_waits_choose(struct thread_waits *waits, struct cgroup cg, const struct procfs *proc,
                         int64_t now_ns)
{
	struct thread_waits next = { 0 };
	pid_list considered = { 0 };

	cgroup_members(cg, KNOB_THREADS, &considered, NULL);
	considered.len = MIN(considered.len, CONSIDERED_MAX);
	VEC_EACH (id, &considered) {
		struct thread_wait thread = { .id = *id, .read_at_ns = now_ns };

		if (proc_thread_times(proc, *id, &thread.run_ns, &thread.wait_ns) < 0)
			continue;
		thread.read_wait_ns = thread.wait_ns;
		for (size_t i = 0; i < waits->threads.len; i++) {
			const struct thread_wait *old = &waits->threads.at[i];

			if (old->id != *id)
				continue;
			thread.activity_ns =
				add_saturating(thread.run_ns - old->run_ns, thread.wait_ns - old->wait_ns);
			if (i < WATCHED_MAX) {
				thread.read_wait_ns = old->read_wait_ns;
				thread.read_at_ns = old->read_at_ns;
			}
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
		int64_t run_ns;
		int64_t wait_ns;

		if (proc_thread_times(proc, thread->id, &run_ns, &wait_ns) < 0)
			continue;
		int64_t mcpu = rate_mcpu(thread->read_wait_ns, wait_ns, now_ns - thread->read_at_ns);
		known = true;
		*sum_mcpu += CLAMP(mcpu, 0, 1000);
		thread->read_wait_ns = wait_ns;
		thread->read_at_ns = now_ns;
	}
	return known;
}

void thread_waits_clear(struct thread_waits *waits)
{
	free(waits->threads.at);
	*waits = (struct thread_waits){ 0 };
}
