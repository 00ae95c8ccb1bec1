/* From the setting gleaner.isolation to the mechanisms that are used. */
#pragma once

#include "agent/config/config.h"
#include "host/kernel.h"

/* The best isolation that both the kernel and gleaner.isolation allow. */
static inline struct isolation isolation_chosen(enum isolation_setting setting, struct kernel_support support)
{
	if (setting == ISOLATION_NONE)
		return (struct isolation){ false, THREAD_NORMAL };
	support.cpu_idle &= setting != ISOLATION_SCHED_IDLE;
	return setting == ISOLATION_AUTO ? isolation_best(support) : isolation_idle(support);
}
