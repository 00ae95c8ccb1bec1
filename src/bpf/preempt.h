/* What preempt.bpf.c shares with the process that loads it. */
#pragma once

#include <linux/types.h>

struct preempt_settings {
	__u32 loader; /* the id of our main thread, which gives way to services as batch threads do */
	/* The thread flags that say that this CPU, or another, is about to pick again. */
	__u32 will_pick_here, will_pick_there;
};

/* One for each CPU, in a cache line of its own. */
struct preempt_cpu {
	__u64 preemptions;
	__u32 pending;  /* set by the program, and cleared by the CPU's thread once it has run */
	__u32 delay_us; /* how long that thread is to let the batch work run first */
	__u32 tries;    /* in a row, for the same waiting service */
	__u32 unused[11];
};
