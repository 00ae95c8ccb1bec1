/* The agent's own Node: only the fields that it uses. */
#pragma once

#include "model/pod.h"
#include "model/selector.h"

#define NODE_ABSENT (-1)
#define MANAGER_SIZE 64

struct node {
	char uid[POD_UID_SIZE];
	char internal_ip[48]; /* the first, or "" */
	int kubelet_port;     /* or 0 */

	int64_t capacity[AMOUNTS], allocatable[AMOUNTS];
	int64_t raw_allocatable[AMOUNTS]; /* before Koordinator has amplified it */
	int64_t hugepages_bytes; /* of all sizes: in the memory capacity, and not in its allocatable */
	/* NODE_ABSENT where the key is missing. */
	int64_t batch_capacity[AMOUNTS], batch_allocatable[AMOUNTS];
	int64_t mid_capacity[AMOUNTS], mid_allocatable[AMOUNTS];
	/* A field manager of each pair in the capacity, another than ours if there is one; or "". */
	char batch_manager[MANAGER_SIZE], mid_manager[MANAGER_SIZE];

	int64_t reservation[AMOUNTS]; /* from node.koordinator.sh/reservation */
	bool reservation_unknown;     /* that annotation is malformed */
	char *reserved_cpus;          /* its reservedCPUs, or NULL */
	char *system_cpus;            /* from node.koordinator.sh/system-qos-resource, or NULL */
	char *exclusive_system_cpus;  /* the same, unless they are shared */
	double cpu_normalization;  /* node.koordinator.sh/cpu-normalization-ratio; 1 unless that is above 1 */
	int64_t network_bandwidth; /* node.koordinator.sh/network-bandwidth, or 0 */
	char *problem;             /* why one of those annotations could not be read, or NULL */

	char *reservation_text, *system_qos_text; /* the two annotations as they are, or NULL */
	bool numa_reservation;                    /* label node.koordinator.sh/enable-numa-reservation */

	struct labels labels;
	struct arena arena; /* holds the labels */
};

#define FIELD_MANAGER "gleaner"

int node_parse(struct jv object, struct node **out, struct err *err);
void node_free(struct node *node);

/* What the kubelet or the annotation sets aside, whichever is more. */
int64_t node_reserved(const struct node *node, enum amount amount);
