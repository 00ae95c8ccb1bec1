/*
 * How long the services of a plain host wait for a CPU. No cgroup need hold them, so this follows the host's
 * busiest ordinary threads, and looks for them again as often as a five-hundredth of a CPU allows.
 */
#pragma once

#include "host/thread_waits.h"

enum {
	BUSY_THREADS_MAX = 32
};

typedef VEC(struct thread_times) thread_times_list;

/* All zeros is the start. */
struct busy_threads {
	struct thread_times followed[BUSY_THREADS_MAX];
	size_t count;
	thread_times_list everyone; /* at the last look, by thread */
	int64_t next_look_ns;
};

/*
 * Their time on a CPU and waiting for one since the last call, summed for each process. Returns how many
 * processes there are. The threads of `batch` are never followed.
 */
size_t busy_threads_sample(struct busy_threads *busy, const struct procfs *proc, struct cgroup batch,
                           struct thread_times out[BUSY_THREADS_MAX]);
void busy_threads_free(struct busy_threads *busy);
