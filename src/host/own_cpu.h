#pragma once

#include <time.h>

#include "base/timestamp.h"

/* The CPU time that the calling thread has used. */
static inline int64_t own_cpu_ns(void)
{
	struct timespec used;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
	return used.tv_sec * NS_PER_S + used.tv_nsec;
}
