/*
 * CPU limits and shares for threads under sched_ext, where the kernel enforces neither.
 *
 * Limits are read from the kernel's own cgroups, so whatever is in cpu.max holds, at every level and whoever
 * wrote it. Shares come from the loader, since a batch pod's cgroup keeps the kubelet's least weight.
 */
#pragma once

#include "bpf/sched_ext_kernel.h"

#define NO_QUOTA (~0ULL)
#define PAUSE_MAX_NS (100 * MS) /* so that a raised limit soon takes effect */
#define CREDIT (1000 * MS)      /* in vtime: about a second of the CPU that a pod requests */

enum {
	CGROUP_DEPTH_MAX = 16,
	CGROUPS_MAX = 4096,
	DEFAULT_WEIGHT = 1000,
	WEIGHT_SCALE = 1024,
};

struct account {
	__u64 vtime;   /* of a pod: the CPU time that it has used, divided by its weight */
	__u64 debt_ns; /* of a cgroup with a quota: CPU time that the quota has not paid for yet */
	__u64 paid_at_ns;
};

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, CGROUPS_MAX);
	__type(key, __u64);
	__type(value, struct sched_ext_pod);
} pods SEC(".maps");

/* The accounts of removed cgroups age out. */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 4 * CGROUPS_MAX);
	__type(key, __u64);
	__type(value, struct account);
} accounts SEC(".maps");

/* The latest key that a thread has been started with. No pod falls more than CREDIT behind it. */
__u64 vtime_now;

static __always_inline __u64 id_of(const struct task_group *group)
{
	return group->css.cgroup->kn->id;
}

static __always_inline struct account *account_of(__u64 id)
{
	struct account *account = bpf_map_lookup_elem(&accounts, &id);

	if (account)
		return account;
	bpf_map_update_elem(&accounts, &id, &(struct account){ .vtime = vtime_now }, BPF_NOEXIST);
	return bpf_map_lookup_elem(&accounts, &id);
}

/*
 * Bills a cgroup that has a quota, and returns how long its threads must pause. It may be one quota in debt,
 * as it may use a whole one at once under the kernel. Once past that, it pauses until half a quota is left.
 * The kernel checks a global function once, whoever calls it, which keeps loading quick.
 */
__attribute__((noinline)) __u64 bill_quota(__u64 id, __u64 used_ns, __u64 quota_ns, __u64 period_ns)
{
	struct account *account = account_of(id);
	__u64 rate = quota_ns * 1024 / (period_ns ?: 1) ?: 1;
	__u64 now_ns = bpf_ktime_get_ns();

	if (!account)
		return 0;
	__u64 paid_at_ns = READ_ONCE(account->paid_at_ns);
	if (is_before(paid_at_ns + MS / 4, now_ns) &&
	    __sync_val_compare_and_swap(&account->paid_at_ns, paid_at_ns, now_ns) == paid_at_ns) {
		__u64 elapsed_ns = MIN(now_ns - paid_at_ns, 100000 * MS);
		__u64 due_ns = elapsed_ns * MIN(rate, 1ULL << 24) / 1024;
		__s64 owed_ns = READ_ONCE(account->debt_ns);

		if (owed_ns > 0)
			__sync_fetch_and_add(&account->debt_ns, -MIN(due_ns, owed_ns));
	}
	__s64 debt_ns = __sync_fetch_and_add(&account->debt_ns, used_ns) + used_ns;
	if (debt_ns <= (__s64)quota_ns)
		return 0;
	return MIN((debt_ns - quota_ns / 2) * 1024 / rate, PAUSE_MAX_NS);
}

/* Bills a pod, and returns the key for its threads. */
__attribute__((noinline)) __u64 bill_share(__u64 id, __u64 used_ns, __u32 weight)
{
	struct account *account = account_of(id);
	__u64 floor = READ_ONCE(vtime_now) - CREDIT;

	if (!account)
		return floor;
	if (is_before(account->vtime, floor))
		account->vtime = floor;
	__u64 added = used_ns * WEIGHT_SCALE / (weight ?: 1);
	return __sync_fetch_and_add(&account->vtime, added) + added;
}

struct bill {
	__u64 key;      /* the thread's place in a queue */
	__u64 pause_ns; /* not 0 while a cgroup above it is past its quota */
};

/* Charges CPU time that a thread has used to each cgroup above it, and says where the thread then stands. */
__attribute__((noinline)) int bill(struct task_struct *thread TRUSTED, __u64 used_ns, struct bill *out)
{
	const struct task_group *group = thread->sched_task_group;
	/* A thread outside any pod that we know competes with its own cgroup. */
	__u64 pod_id = id_of(group), pause_ns = 0;
	__u32 weight = DEFAULT_WEIGHT;

	if (!out)
		return -1;
	for (int depth = 0; depth < CGROUP_DEPTH_MAX && group->parent; depth++, group = group->parent) {
		__u64 id = id_of(group);
		const struct sched_ext_pod *pod = bpf_map_lookup_elem(&pods, &id);

		if (pod) {
			pod_id = id;
			weight = pod->weight;
		}
		if (!bpf_core_field_exists(group->cfs_bandwidth) || group->cfs_bandwidth.quota == NO_QUOTA)
			continue;
		__u64 own_pause_ns =
			bill_quota(id, used_ns, group->cfs_bandwidth.quota, group->cfs_bandwidth.period);
		if (own_pause_ns > pause_ns)
			pause_ns = own_pause_ns;
	}
	out->key = bill_share(pod_id, used_ns, weight);
	/* A thread that is dying frees memory that the node may need. */
	out->pause_ns = thread->flags & PF_EXITING ? 0 : pause_ns;
	return 0;
}

static __always_inline struct sched_ext_pod *pod_of(const struct task_struct *thread)
{
	const struct task_group *group = thread->sched_task_group;

	for (int depth = 0; depth < CGROUP_DEPTH_MAX && group->parent; depth++, group = group->parent) {
		__u64 id = id_of(group);
		struct sched_ext_pod *pod = bpf_map_lookup_elem(&pods, &id);

		if (pod)
			return pod;
	}
	return 0;
}
