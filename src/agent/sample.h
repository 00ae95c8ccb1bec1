/* The one-second sample of the node and its pods. */
#pragma once

#include "agent/pods.h"
#include "host/proc.h"

/* Amounts are millicores and bytes, and UNSET where they are not known. */
struct node_sample {
	int64_t at_ns;             /* monotonic; 0 before the first */
	int64_t capacity[AMOUNTS]; /* of the machine: online CPUs, MemTotal */
	int64_t used[AMOUNTS];     /* = services + batch + system, but for rounding */
	int64_t services[AMOUNTS]; /* pods that are not batch work, unknown ones too */
	int64_t batch[AMOUNTS];
	int64_t system[AMOUNTS];  /* in no pod's sample */
	int64_t best_effort_mcpu; /* all BestEffort pods, batch or not */
	int64_t with_cache_bytes;

	struct host_cpu cpu; /* the counters behind it */
	int64_t cpu_at_ns;
};

void sample_take(struct agent *agent, int64_t now_ns);
/* Reads one pod's memory again now. On failure it becomes UNSET. For the node's, call proc_memory. */
int sample_pod_memory(struct agent *agent, struct node_pod *pod, struct err *err);
