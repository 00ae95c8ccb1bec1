/* Loads our sched_ext scheduler, bpf/sched_ext.bpf.c, and talks to it. A machine can have only one loaded. */
#pragma once

#include "host/cgroup.h"

struct sched_ext;

enum sched_ext_slot {
	SCHED_EXT_ABSENT, /* the kernel has no sched_ext */
	SCHED_EXT_FREE,
	SCHED_EXT_OURS, /* loaded by this process, or by another Gleaner */
	SCHED_EXT_TAKEN,
};

enum sched_ext_slot sched_ext_slot(void);

int sched_ext_start(bool avoid_busy_siblings, struct sched_ext **out, struct err *err);
/* Threads that still have SCHED_EXT go on as ordinary ones. */
void sched_ext_stop(struct sched_ext *scheduler);

/*
 * Call it several times a second. Returns 1 if some pod's thread has left SCHED_EXT since the last call, and
 * fails once the kernel has unloaded the scheduler.
 */
int sched_ext_check(struct sched_ext *scheduler, int64_t now_ns, struct err *err);
/* How often a CPU had been vacated for services, at the last check. */
int64_t sched_ext_vacancies(const struct sched_ext *scheduler);

/* What the scheduler knows of one pod. All zeros is nothing. */
struct sched_ext_entry {
	uint64_t cgroup_id;
	uint32_t weight, escapes;
};

/* Pods share the CPUs in proportion to their requests. It does nothing if `entry` is up to date. */
int sched_ext_set_pod(struct sched_ext *scheduler, struct sched_ext_entry *entry, struct cgroup cg,
                      int64_t request_mcpu, struct err *err);
void sched_ext_forget_pod(struct sched_ext *scheduler, struct sched_ext_entry *entry);
/* Whether a thread of this pod has left SCHED_EXT since the last call. */
bool sched_ext_pod_escaped(struct sched_ext *scheduler, struct sched_ext_entry *entry);
