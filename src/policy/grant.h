/* What the settings and its annotations grant one pod, beyond what the kubelet gives it. */
#pragma once

#include "policy/qos_settings.h"

enum {
	CACHE_GROUP_SIZE = POD_UID_SIZE + 16
};

/* All zeros grants nothing, and asks for whatever was granted earlier to be taken back. */
struct grant {
	bool after_koordlet; /* values found in its cgroups may be koordlet's rather than the kubelet's */

	struct memory_qos memory;
	bool cache_protected;      /* memory.low comes from protectPageCache */
	int64_t node_memory_bytes; /* stands in for the limit of a container that has none */
	int64_t *oom_scores;       /* for each of its containers, UNSET where it asks for none; or NULL */

	struct burst_settings burst;
	double normalization; /* its quotas are divided by this, if it is above 1 */
	bool unthrottled;     /* it has CPUs of its own, and needs no quota */

	char *cpus;              /* for its containers; NULL leaves them alone */
	const char *cpus_reason; /* a literal. NULL says that `cpus` are what the kubelet would give. */

	char cache_group[CACHE_GROUP_SIZE]; /* in resctrl, or "" */
	uint64_t core_group;                /* pods that have the same may share a core; 0 is none */
};

void grant_clear(struct grant *grant);
bool grant_is_empty(const struct grant *grant);

/* memory.min and memory.low of a container or a pod. */
int64_t memory_min_for(const struct memory_qos *qos, int64_t request_bytes);
int64_t memory_low_for(const struct memory_qos *qos, int64_t request_bytes);
/* A batch pod's comes from its batch-memory. */
int64_t memory_request_of(const struct demand *demand);

/* A CPU limit on a node whose CPUs are `ratio` times as fast as the standard one. */
int64_t normalized_mcpu(int64_t mcpu, double ratio);
