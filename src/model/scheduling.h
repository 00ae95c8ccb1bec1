/* How the kernel's scheduler is told what a cgroup or a thread should get. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/mem.h"

/* Threads and processes inherit the class of the thread that makes them. */
enum thread_class {
	THREAD_NORMAL,
	THREAD_SHORT_SLICE, /* SCHED_BATCH with the shortest time slice; Linux 6.12 */
	THREAD_IDLE,        /* SCHED_IDLE, with that slice where the kernel has slices */
	THREAD_EXT,         /* SCHED_EXT; with no such scheduler loaded, an ordinary thread with that slice */
	/* SCHED_IDLE with the usual slice. In a cgroup shared with services, the short one delays them more.
	 */
	THREAD_PLAIN_IDLE,
};

enum {
	SHARES_MIN = 2,
	SHARES_MAX = 262144,
	OOM_FIRST = 1000, /* the oom_score_adj of the processes that the kernel kills first */
};

/* The cpu.weight of v2, or the cpu.shares of v1, for a CPU request, as Koordinator computes it. */
static inline int64_t cpu_weight_for(bool cgroup_v2, int64_t request_mcpu)
{
	int64_t shares = CLAMP(mul_saturating(request_mcpu, 1024) / 1000, SHARES_MIN, SHARES_MAX);

	return cgroup_v2 ? 1 + (shares - SHARES_MIN) * 9999 / (SHARES_MAX - SHARES_MIN) : shares;
}
