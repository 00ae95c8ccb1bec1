/* Run-queue wait from each thread's scheduler statistics, for hosts that have no pressure per cgroup. */
#pragma once

#include "host/proc.h"
#include "host/threads.h"

/* A thread's time on a CPU, and waiting for one. */
struct thread_times {
	pid_t thread;
	int64_t run_ns, wait_ns;
	pid_t process;
};

/* Brings `times` up to date, and sets `since` to what has been added. False if the thread has gone. */
bool thread_times_advance(const struct procfs *proc, struct thread_times *times, struct thread_times *since);

struct thread_wait {
	struct thread_times chosen; /* at the last choice */
	int64_t activity_ns;        /* running or waiting, between the last two choices */
	struct thread_times read;
	int64_t read_at_ns;
};

/* All zeros is the start. */
struct thread_waits {
	VEC(struct thread_wait) threads; /* the most active first */
};

/* Each second, for one service. A bounded number of its threads count. */
void thread_waits_choose(struct thread_waits *waits, struct cgroup cg, const struct procfs *proc,
                         int64_t now_ns);
/* The summed wait of its most active threads since the last reading. False if none of them can be read. */
bool thread_waits_read(struct thread_waits *waits, const struct procfs *proc, int64_t now_ns,
                       int64_t *sum_mcpu);
void thread_waits_clear(struct thread_waits *waits);
