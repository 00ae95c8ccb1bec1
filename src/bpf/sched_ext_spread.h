/*
 * Keeps services from piling onto one CPU while batch work holds the others.
 *
 * The kernel's scheduler wakes a service on an idle CPU if it finds one, and else beside its waker. A CPU
 * that has any of our threads, even paused ones, is not idle to it. So when a service is queued behind
 * another, we vacate a nearby CPU for a moment: its threads go to another, its heir. The vacant CPU pulls the
 * waiting service if it can, and later wake-ups find it.
 */
#pragma once

#include "bpf/sched_ext_cpus.h"

#define VACANT_NS (2 * MS)
/* How far vacancies may run ahead of their allowance. Most of that is kept for piles of three or more. */
#define AHEAD_FOR_TWO_NS (10 * MS)
#define AHEAD_FOR_MORE_NS (100 * MS)

enum {
	VACANT_DIVISOR = 6, /* batch work loses at most this part of the node to vacancies */
	NEIGHBOURS = 8,
	RUNNING_COST = 1 << 20,
	HAND_OVER_LOOK_MAX = 32,
};

/* When the allowance will have covered the vacancies so far. */
__u64 vacancies_covered_ns;

static __always_inline bool take_allowance(__u64 now_ns, __u32 piled)
{
	__u64 covered_ns = is_before(vacancies_covered_ns, now_ns) ? now_ns : vacancies_covered_ns;

	if (covered_ns - now_ns > (piled > 2 ? AHEAD_FOR_MORE_NS : AHEAD_FOR_TWO_NS))
		return false;
	vacancies_covered_ns = covered_ns + VACANT_NS * VACANT_DIVISOR / settings.cpus;
	return true;
}

/* A thread counts for the CPU that it last ran on, so the only way to move it is to run it on another. */
__attribute__((noinline)) int hand_over(__u64 queue, __u32 cpu, __u32 heir)
{
	struct task_struct *thread;
	int moved = 0;

	QUEUE_CURSOR(cursor, queue);
	for (int count = 0;
	     count < HAND_OVER_LOOK_MAX && moved < LOOK_MAX && (thread = bpf_iter_scx_dsq_next(&cursor));
	     count++) {
		if (scx_bpf_task_cpu(thread) != (__s32)cpu || !may_run_on(thread, heir))
			continue;
		scx_bpf_dsq_move_set_slice(&cursor, MOMENT_NS);
		moved += queue_run_on(&cursor, thread, heir);
	}
	return moved;
}

/* For a vacant CPU that is looking for work. With threads that may not leave, a vacancy is of no use. */
static __always_inline bool stay_vacant(__u32 cpu, struct sched_ext_cpu *state)
{
	if (hand_over(cpu, cpu, state->heir) + hand_over(PAUSED_QUEUE, cpu, state->heir))
		scx_bpf_kick_cpu(state->heir, SCX_KICK_IDLE);
	else if (scx_bpf_dsq_nr_queued(cpu) > 0)
		state->vacant_until_ns = 0;
	return state->vacant_until_ns;
}

struct vacancy {
	__s32 cpu; /* negative if none is needed, or none can be made */
	__u32 heir, cost;
};

/* A CPU whose threads are all paused costs nothing to vacate. Else the one with the fewest costs least. */
static __always_inline struct vacancy find_vacancy(const struct task_struct *service, __u32 crowded)
{
	struct vacancy best = { -1, crowded, ~0U };

	for (__u32 step = 1; step <= NEIGHBOURS && step < settings.cpus; step++) {
		__u32 cpu = (crowded + (step % 2 ? step / 2 + 1 : settings.cpus - step / 2)) % settings.cpus;
		const struct rq *rq = bpf_per_cpu_ptr(&runqueues, cpu);

		if (!rq || !rq->online || rq->nr_running != rq->scx.nr_running ||
		    !bpf_cpumask_test_cpu(cpu, service->cpus_ptr))
			continue;
		if (!rq->nr_running)
			return (struct vacancy){ -1 };
		__u32 cost = rq->nr_running + (rq->curr->pid ? RUNNING_COST : 0);
		if (cost < best.cost)
			best = (struct vacancy){ cpu, best.cpu >= 0 ? best.cpu : best.heir, cost };
		else
			best.heir = cpu;
	}
	return best;
}

static __always_inline int spread(const struct task_struct *thread)
{
	const struct rq *rq = rq_of(thread);

	if (!is_service(rq->curr) || !is_service(thread) || thread->nr_cpus_allowed == 1 ||
	    runnable_services(rq) < 2)
		return 0;
	struct vacancy vacancy = find_vacancy(thread, rq->cpu);
	struct sched_ext_cpu *state = cpu_state(vacancy.cpu);
	if (!state)
		return 0;
	__u64 now_ns = bpf_ktime_get_ns();

	/* Any CPU that is made to choose again first looks for ordinary threads to pull. */
	if (is_vacant(state) ||
	    (vacancy.cost >= RUNNING_COST && !take_allowance(now_ns, runnable_services(rq)))) {
		scx_bpf_kick_cpu(vacancy.cpu, 0);
		return 0;
	}
	__sync_fetch_and_add(&status.vacancies, 1);
	state->heir = vacancy.heir;
	state->vacant_until_ns = now_ns + VACANT_NS;
	scx_bpf_kick_cpu(vacancy.cpu, SCX_KICK_PREEMPT);
	return 0;
}

SEC("tp_btf/sched_wakeup")
int on_wakeup(const __u64 *arguments)
{
	return spread(ARGUMENT(struct task_struct *, 0));
}

SEC("tp_btf/sched_wakeup_new")
int on_new_thread(const __u64 *arguments)
{
	return spread(ARGUMENT(struct task_struct *, 0));
}
