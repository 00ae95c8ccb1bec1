/* What the parts of the scheduler share: its status, and the state of each CPU. */
#pragma once

#include "bpf/sched_ext_kernel.h"

#define PAUSED_QUEUE (1ULL << 32) /* the other queues have the numbers of their CPUs */
#define MOMENT_NS 1ULL            /* a slice that ends as soon as the thread is on a CPU */

enum {
	LOOK_MAX = 8, /* threads of a queue for one decision, since interrupts are off meanwhile */
};

struct sched_ext_status status SEC(".data.status");

/* The loader sizes it to the number of CPUs. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__type(key, __u32);
	__type(value, struct sched_ext_cpu);
} cpus SEC(".maps");

static __always_inline struct sched_ext_cpu *cpu_state(__u32 cpu)
{
	return bpf_map_lookup_elem(&cpus, &cpu);
}

static __always_inline bool is_vacant(const struct sched_ext_cpu *state)
{
	return state->vacant_until_ns && is_before(bpf_ktime_get_ns(), state->vacant_until_ns);
}
