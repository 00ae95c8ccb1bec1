#include "host/isolation.h"

struct isolation isolation_idle(struct kernel_features support)
{
	/* From Kubernetes 1.36 on, the kubelet would report a weight of 0 as a request of 10^15 millicores.
	 */
	return (struct isolation){ support.cpu_idle && support.idle_has_weight, THREAD_IDLE };
}

/*
 * A CPU that runs only idle threads attracts waking services. Kernels that have slices no longer let those
 * preempt an idle thread of another cgroup, so there idleness does harm unless our program preempts for them.
 */
struct isolation isolation_with(enum program program, struct kernel_features support)
{
	struct isolation isolation = isolation_idle(support);

	if (program == PROGRAM_SCHED_EXT)
		isolation = (struct isolation){ false, THREAD_EXT };
	else if (program == PROGRAM_NONE && support.slices)
		isolation = (struct isolation){ false, THREAD_SHORT_SLICE };
	isolation.program = program;
	return isolation;
}

const char *isolation_name(struct isolation isolation)
{
	static const char *const names[][2] = {
		[THREAD_NORMAL] = { "none", "cpu.idle" },
		[THREAD_SHORT_SLICE] = { "slice", "cpu.idle+slice" },
		[THREAD_IDLE] = { "SCHED_IDLE", "cpu.idle+SCHED_IDLE" },
		[THREAD_PLAIN_IDLE] = { "SCHED_IDLE", "cpu.idle+SCHED_IDLE" },
		[THREAD_EXT] = { "sched_ext", "sched_ext" },
	};

	if (isolation.program == PROGRAM_PREEMPT)
		return isolation.cpu_idle ? "cpu.idle+SCHED_IDLE+preempt" : "SCHED_IDLE+preempt";
	return names[isolation.threads][isolation.cpu_idle];
}
