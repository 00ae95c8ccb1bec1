/* From the setting gleaner.isolation to the mechanisms that are used. */
#pragma once

#include "config/config.h"
#include "host/isolation.h"

static inline enum program strongest_program_for(enum isolation_setting setting)
{
	if (setting == ISOLATION_AUTO)
		return PROGRAM_SCHED_EXT;
	return setting == ISOLATION_PREEMPT ? PROGRAM_PREEMPT : PROGRAM_NONE;
}

/* The other values name their mechanisms. */
static inline bool isolation_is_ours_to_choose(enum isolation_setting setting)
{
	return setting == ISOLATION_AUTO || setting == ISOLATION_PREEMPT || setting == ISOLATION_WITHOUT_BPF;
}

/* `program` is the one in force. */
static inline struct isolation isolation_chosen(enum isolation_setting setting, enum program program,
                                                struct kernel_features support)
{
	if (setting == ISOLATION_NONE)
		return (struct isolation){ false, THREAD_NORMAL };
	support.cpu_idle &= setting != ISOLATION_SCHED_IDLE;
	return isolation_is_ours_to_choose(setting) ? isolation_with(program, support)
	                                            : isolation_idle(support);
}
