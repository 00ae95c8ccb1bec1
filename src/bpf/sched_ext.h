/* What sched_ext.bpf.c shares with the process that loads it. */
#pragma once

#include <linux/types.h>

#define SCHED_EXT_NAME "gleaner"

struct sched_ext_settings {
	__u32 cpus; /* possible ones */
	__u32 avoid_busy_siblings;
	__u32 jiffy_ns;
};

struct sched_ext_status {
	__u64 escapes;   /* threads that have left SCHED_EXT */
	__u64 vacancies; /* times that a CPU has been vacated for services */
	__u32 ended;     /* the kernel has unloaded the scheduler */
	char reason[64], message[188];
};

/* A batch pod, by the id of its cgroup. */
struct sched_ext_pod {
	__u32 weight;
	__u32 escapes;
};

/* One for each CPU, in a cache line of its own. The loader sets next_sibling. */
struct sched_ext_cpu {
	__u64 next_scan_ns;    /* after finding no work anywhere, it does not look again until then */
	__u64 billed_ns;       /* of the running thread's CPU time */
	__u64 slice_left_ns;   /* of a thread that has just been displaced, until it is queued again */
	__u64 vacant_until_ns; /* it is being kept idle for services */
	__u32 heir;            /* the CPU that gets its threads meanwhile */
	__u32 next_sibling;    /* the threads of a core form a ring */
	__u32 next_compared;   /* the CPU whose queue it will compare with its own */
	__u32 runs_batch, runs_service;
	__u32 unused[3];
};
