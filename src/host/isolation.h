/* The ways to make batch work yield the CPU, and which of them suits a kernel. docs/kernels.md has the
 * figures. */
#pragma once

#include "host/kernel.h"

/* Our BPF programs, from the weakest to the strongest. */
enum program {
	PROGRAM_NONE,
	PROGRAM_PREEMPT,
	PROGRAM_SCHED_EXT,
};

struct isolation {
	bool cpu_idle; /* on the cgroup that holds the batch work */
	enum thread_class threads;
	enum program program;
};

/* The best settings to go with a program. To rule a mechanism out, clear it in `support`. */
struct isolation isolation_with(enum program program, struct kernel_features support);
/* SCHED_IDLE, and cpu.idle where that is safe. */
struct isolation isolation_idle(struct kernel_features support);

/* Such as "sched_ext", "cpu.idle+SCHED_IDLE+preempt", "slice" or "none". */
const char *isolation_name(struct isolation isolation);
