/* The option avoid_busy_siblings: batch work stays off a core while a service runs on one of its threads. */
#pragma once

#include "bpf/sched_ext_cpus.h"

enum {
	SIBLINGS_MAX = 7,
};

__attribute__((noinline)) int has_busy_sibling(__u32 cpu)
{
	const struct sched_ext_cpu *state = cpu_state(cpu);

	for (int count = 0; count < SIBLINGS_MAX && state && state->next_sibling != cpu; count++) {
		state = cpu_state(state->next_sibling);
		if (state && READ_ONCE(state->runs_service))
			return true;
	}
	return false;
}

/* Loaded only with the option. Batch work leaves a core when a service starts on it, and returns. */
SEC("tp_btf/sched_switch")
int on_switch(const __u64 *arguments)
{
	const struct task_struct *next = ARGUMENT(struct task_struct *, 2);
	bool busy = next->pid && next->policy != SCHED_EXT && next->policy != SCHED_IDLE &&
	            !(next->flags & PF_KTHREAD);
	__u32 cpu = bpf_get_smp_processor_id();
	struct sched_ext_cpu *state = cpu_state(cpu);

	if (!state || state->runs_service == busy)
		return 0;
	/* The exchange orders this write before the reads of the siblings' state. */
	__sync_lock_test_and_set(&state->runs_service, busy);
	for (int count = 0; count < SIBLINGS_MAX && state->next_sibling != cpu; count++) {
		__u32 sibling = state->next_sibling;

		state = cpu_state(sibling);
		if (!state)
			break;
		if (busy && READ_ONCE(state->runs_batch))
			scx_bpf_kick_cpu(sibling, SCX_KICK_PREEMPT);
		else if (!busy && scx_bpf_dsq_nr_queued(sibling) > 0)
			scx_bpf_kick_cpu(sibling, SCX_KICK_IDLE);
	}
	return 0;
}
