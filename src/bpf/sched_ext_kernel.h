/* The kernel's sched_ext interface, as far as we use it. */
#pragma once

#include "bpf/kernel.h"
#include "bpf/sched_ext.h"

#define MS 1000000ULL
#define SCX_DSQ_LOCAL_ON (3ULL << 62)

enum {
	SCX_OPS_ENQ_LAST = 1 << 1,
	SCX_OPS_ENQ_EXITING = 1 << 2,
	SCX_OPS_SWITCH_PARTIAL = 1 << 3,
	SCX_KICK_IDLE = 1 << 0,
	SCX_KICK_PREEMPT = 1 << 1,
	SCX_TASK_QUEUED = 1 << 0,
	CLOCK_MONOTONIC = 1,
};

struct bpf_iter_scx_dsq {
	__u64 opaque[6];
};

struct scx_exit_info {
	const char *reason;
	char *msg;
} RELOCATED;

/* libbpf matches these members to the kernel's by name. */
struct sched_ext_ops {
	int (*select_cpu)(void);
	int (*enqueue)(void), (*dispatch)(void), (*tick)(void), (*running)(void), (*stopping)(void);
	int (*disable)(void), (*init)(void), (*exit)(void);
	__u64 flags;
	char name[128];
};

const volatile struct sched_ext_settings settings SEC(".rodata.settings");

/* Clang 14 describes a type only if something has it, and libbpf must match this one to the kernel's. */
struct cpumask described_cpumask;

extern const struct rq runqueues __ksym;

bool bpf_cpumask_test_cpu(__u32 cpu, const struct cpumask *mask) __ksym;
void bpf_rcu_read_lock(void) __ksym;
void bpf_rcu_read_unlock(void) __ksym;
int bpf_iter_scx_dsq_new(struct bpf_iter_scx_dsq *cursor, __u64 queue, __u64 flags) __ksym;
struct task_struct *bpf_iter_scx_dsq_next(struct bpf_iter_scx_dsq *cursor) __ksym;
void bpf_iter_scx_dsq_destroy(struct bpf_iter_scx_dsq *cursor) __ksym;
__s32 scx_bpf_create_dsq(__u64 queue, __s32 node) __ksym;
__s32 scx_bpf_dsq_nr_queued(__u64 queue) __ksym;
void scx_bpf_kick_cpu(__s32 cpu, __u64 flags) __ksym;
__s32 scx_bpf_pick_idle_cpu(const struct cpumask *allowed, __u64 flags) __ksym;
__s32 scx_bpf_select_cpu_dfl(struct task_struct *thread, __s32 last_cpu, __u64 flags, bool *is_idle) __ksym;
__s32 scx_bpf_task_cpu(const struct task_struct *thread) __ksym;

/* Linux 6.13 renamed these, so the scheduler is built twice. */
#ifdef LINUX_6_12
#define scx_bpf_dsq_insert_vtime scx_bpf_dispatch_vtime
#define scx_bpf_dsq_move scx_bpf_dispatch_from_dsq
#define scx_bpf_dsq_move_vtime scx_bpf_dispatch_vtime_from_dsq
#define scx_bpf_dsq_move_set_slice scx_bpf_dispatch_from_dsq_set_slice
#define scx_bpf_dsq_move_set_vtime scx_bpf_dispatch_from_dsq_set_vtime
#endif

void scx_bpf_dsq_insert_vtime(struct task_struct *thread, __u64 queue, __u64 slice_ns, __u64 key,
                              __u64 flags) __ksym;
bool scx_bpf_dsq_move(struct bpf_iter_scx_dsq *cursor, struct task_struct *thread, __u64 queue,
                      __u64 flags) __ksym;
bool scx_bpf_dsq_move_vtime(struct bpf_iter_scx_dsq *cursor, struct task_struct *thread, __u64 queue,
                            __u64 flags) __ksym;
void scx_bpf_dsq_move_set_slice(struct bpf_iter_scx_dsq *cursor, __u64 slice_ns) __ksym;
void scx_bpf_dsq_move_set_vtime(struct bpf_iter_scx_dsq *cursor, __u64 key) __ksym;

/* For times and keys, which may wrap around. */
static __always_inline bool is_before(__u64 a, __u64 b)
{
	return (__s64)(a - b) < 0;
}

/* Before Linux 6.14 this may also count threads that have just gone to sleep. */
static __always_inline __u32 runnable_services(const struct rq *rq)
{
	return bpf_core_field_exists(rq->cfs.h_nr_runnable) ? rq->cfs.h_nr_runnable : rq->cfs.h_nr_running;
}

static __always_inline bool may_run_on(const struct task_struct *thread, __u32 cpu)
{
	if (thread->migration_disabled)
		return scx_bpf_task_cpu(thread) == (__s32)cpu;
	return bpf_cpumask_test_cpu(cpu, thread->cpus_ptr);
}

/* Our queues are in the order of their threads' keys, and first come, first served for equal ones. */
static __always_inline void queue_insert(struct task_struct *thread, __u64 queue, __u64 slice_ns, __u64 key)
{
	scx_bpf_dsq_insert_vtime(thread, queue, slice_ns, key, 0);
}

/* These two move the thread at the cursor, and fail if another CPU has taken it first. */
static __always_inline bool queue_move(struct bpf_iter_scx_dsq *cursor, struct task_struct *thread,
                                       __u64 queue, __u64 key)
{
	scx_bpf_dsq_move_set_vtime(cursor, key);
	return scx_bpf_dsq_move_vtime(cursor, thread, queue, 0);
}

static __always_inline bool queue_run_on(struct bpf_iter_scx_dsq *cursor, struct task_struct *thread,
                                         __u32 cpu)
{
	return scx_bpf_dsq_move(cursor, thread, SCX_DSQ_LOCAL_ON | cpu, 0);
}

static __always_inline void cursor_drop(struct bpf_iter_scx_dsq *cursor)
{
	bpf_iter_scx_dsq_destroy(cursor);
}

/* Declares a cursor over a queue, which ends with its scope. */
#define QUEUE_CURSOR(name, queue)                                                                            \
	struct bpf_iter_scx_dsq name __attribute__((cleanup(cursor_drop)));                                  \
	bpf_iter_scx_dsq_new(&name, queue, 0)
