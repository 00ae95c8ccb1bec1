/*
 * Ends a batch thread's turn on a CPU on which a service is waiting, for kernels without sched_ext.
 *
 * The fair scheduler owes even the lightest cgroup a few microseconds now and then. It pays by picking a
 * batch thread, and does not look again until the next tick, milliseconds later. This program sees that pick
 * and wakes a real-time thread of ours on the same CPU. That thread goes straight back to sleep, which makes
 * the scheduler pick again. The debt has been paid by then, so it picks the service.
 *
 * It uses only hooks that have long been in wide use. Attaching to sched_set_need_resched_tp, which would
 * tell us more, overflows the kernel's stack on Linux 7.2.
 *
 * Batch threads are those with SCHED_IDLE. No weight changes, so batch work keeps the share that it had.
 */
#include "bpf/kernel.h"

#include "bpf/preempt.h"

enum {
	FIRST_DELAY_US = 8,
	DOUBLINGS_MAX = 7,
};

const volatile struct preempt_settings settings SEC(".rodata.settings");

/* The loader sizes both maps to the number of CPUs. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__type(key, __u32);
	__type(value, struct preempt_cpu);
} cpus SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY_OF_MAPS);
	__type(key, __u32);
	__type(value, __u32);
} doorbells SEC(".maps");

static __always_inline bool gives_way(const struct task_struct *thread)
{
	return thread->policy == SCHED_IDLE ||
	       (thread->policy == SCHED_BATCH && thread->pid == settings.loader);
}

/* Threads that a quota has throttled are not counted. One that has just gone to sleep may still be. */
static __always_inline __u32 ordinary_threads(const struct rq *rq)
{
	if (bpf_core_field_exists(rq->cfs.h_nr_idle))
		return rq->cfs.h_nr_queued - rq->cfs.h_nr_idle;
	if (bpf_core_field_exists(rq->cfs.h_nr_queued))
		return rq->cfs.h_nr_queued - rq->cfs.idle_h_nr_running;
	return rq->cfs.h_nr_running - rq->cfs.idle_h_nr_running;
}

/* When the scheduler picks batch work again it owes it more, so each try leaves it twice as long. */
static __always_inline int preempt(__u32 cpu, bool again)
{
	struct preempt_cpu *state = bpf_map_lookup_elem(&cpus, &cpu);
	void *doorbell = bpf_map_lookup_elem(&doorbells, &cpu);

	if (!state || !doorbell || READ_ONCE(state->pending))
		return 0;
	state->tries = again ? state->tries : 0;
	state->delay_us = state->tries ? FIRST_DELAY_US << (state->tries - 1) : 0;
	state->tries += state->tries <= DOUBLINGS_MAX;
	state->preemptions++;
	state->pending = 1;
	if (bpf_ringbuf_output(doorbell, &cpu, sizeof(cpu), BPF_RB_FORCE_WAKEUP) < 0)
		state->pending = 0;
	return 0;
}

/* This is in every service's path, so a pick of one costs a single test. */
static __always_inline int judge_pick(const struct task_struct *last, const struct task_struct *next)
{
	if (!gives_way(next))
		return 0;
	const struct rq *rq = rq_of(next);

	if (ordinary_threads(rq) <= (next->policy != SCHED_IDLE))
		return 0;
	return preempt(rq->cpu, last->policy == SCHED_FIFO);
}

SEC("tp_btf/sched_switch")
int on_switch(const __u64 *arguments)
{
	return judge_pick(ARGUMENT(struct task_struct *, 1), ARGUMENT(struct task_struct *, 2));
}

/* No switch is traced when the scheduler picks the running thread again. The last word is its pick. */
SEC("fexit/pick_next_task_fair")
int on_pick(const __u64 *arguments)
{
	const struct task_struct *running = ARGUMENT(struct task_struct *, 1);

	return running && arguments[3] == arguments[1] ? judge_pick(running, running) : 0;
}

/* If the kernel is about to pick again by itself, we wait and see what it picks. */
static __always_inline int on_arrival(const struct task_struct *thread)
{
	const struct rq *rq = rq_of(thread);

	if (!gives_way(rq->curr) || !is_service(thread) || gives_way(thread))
		return 0;
	__u32 cpu = rq->cpu;
	__u32 will_pick =
		cpu == bpf_get_smp_processor_id() ? settings.will_pick_here : settings.will_pick_there;

	return rq->curr->thread_info.flags & will_pick ? 0 : preempt(cpu, false);
}

SEC("tp_btf/sched_wakeup")
int on_wakeup(const __u64 *arguments)
{
	return on_arrival(ARGUMENT(struct task_struct *, 0));
}

SEC("tp_btf/sched_wakeup_new")
int on_new_thread(const __u64 *arguments)
{
	return on_arrival(ARGUMENT(struct task_struct *, 0));
}
