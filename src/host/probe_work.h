/* The service and the batch work of `gleaner node --probe`. Each is a child process that dies with us. */
#pragma once

#include "host/threads.h"

/*
 * Starts four threads for each CPU in a cgroup. Each works 2 ms and sleeps up to 10 ms: every wake-up is a
 * chance to get in a service's way. Returns the process, which runs until it is killed.
 */
pid_t probe_start_batch(struct cgroup cg, enum thread_class class, struct err *err);
/* Ends it, and returns the CPU time that it has used, or -1 if it had failed. */
int64_t probe_stop_batch(pid_t batch);

/*
 * Runs a service in a cgroup for that long, and gives its p99. On each CPU, 1,000 requests a second arrive at
 * random. Each takes 50 us, and a call to a back end that takes 100 us.
 */
int probe_serve(struct cgroup cg, int64_t duration_ns, int64_t *p99_ns, struct err *err);

/* That this process may use. */
int probe_cpus(void);
