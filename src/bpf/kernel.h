/*
 * The parts of the kernel's types that our programs read. libbpf finds each field by name in the running
 * kernel, so only the names and sizes here matter. A suffix after three underscores marks another version's
 * layout of the same type.
 */
#pragma once

#include <stdbool.h>

#include <linux/bpf.h>
#include <linux/types.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#define RELOCATED __attribute__((preserve_access_index))
#define TRUSTED __attribute__((btf_decl_tag("arg:trusted"))) /* a global function's kernel pointer */
#define READ_ONCE(x) (*(volatile __typeof__(x) *)&(x))
#define MIN(a, b)                                                                                            \
	({                                                                                                   \
		__u64 first = (a), second = (b);                                                             \
		first < second ? first : second;                                                             \
	})

enum {
	SCHED_NORMAL = 0,
	SCHED_FIFO = 1,
	SCHED_BATCH = 3,
	SCHED_IDLE = 5,
	SCHED_EXT = 7,
	PF_EXITING = 0x4,
	PF_KTHREAD = 0x200000,
};

struct cpumask {
	unsigned long bits[1];
} RELOCATED;

struct kernfs_node {
	__u64 id;
} RELOCATED;

struct cgroup {
	struct kernfs_node *kn;
} RELOCATED;

struct cgroup_subsys_state {
	struct cgroup *cgroup;
} RELOCATED;

struct cfs_bandwidth {
	__s64 period;
	__u64 quota;
} RELOCATED;

struct task_group {
	struct cgroup_subsys_state css;
	struct task_group *parent;
	struct cfs_bandwidth cfs_bandwidth;
} RELOCATED;

struct cfs_rq {
	struct rq *rq;
	unsigned int h_nr_queued, h_nr_runnable, h_nr_idle;
	unsigned int h_nr_running, idle_h_nr_running; /* the older names of h_nr_queued and h_nr_idle */
} RELOCATED;

struct sched_dl_entity {
	__u64 dl_runtime;
} RELOCATED;

struct scx_rq {
	__u32 nr_running;
} RELOCATED;

struct rq {
	unsigned int nr_running;
	struct scx_rq scx;
	struct cfs_rq cfs;
	struct task_struct *curr;
	struct sched_dl_entity ext_server;
	int cpu, online;
} RELOCATED;

struct sched_entity {
	struct cfs_rq *cfs_rq;
	__u64 sum_exec_runtime;
} RELOCATED;

struct sched_ext_entity {
	__u32 flags;
	unsigned long runnable_at; /* in jiffies; the watchdog goes by it */
	__u64 slice, dsq_vtime;
} RELOCATED;

struct thread_info {
	unsigned long flags;
} RELOCATED;

struct task_struct {
	struct thread_info thread_info;
	unsigned int flags, policy;
	unsigned short migration_disabled;
	int pid, nr_cpus_allowed;
	const struct cpumask *cpus_ptr;
	struct task_group *sched_task_group;
	struct sched_entity se;
	struct sched_ext_entity scx;
} RELOCATED;

/* A program's arguments arrive as an array of words. */
#define ARGUMENT(type, index) ((type)arguments[index])

/* The run queue of the CPU that the thread is on, or was on last. */
static __always_inline struct rq *rq_of(const struct task_struct *thread)
{
	return thread->se.cfs_rq->rq;
}

/* An ordinary thread. Batch threads have SCHED_IDLE or SCHED_EXT, and the idle task has no id. */
static __always_inline bool is_service(const struct task_struct *thread)
{
	return thread->pid && (thread->policy == SCHED_NORMAL || thread->policy == SCHED_BATCH);
}

/* The kernel lets only programs with a licence that is compatible with the GPL read its types. */
char licence[] SEC("license") = "GPL and additional rights";
