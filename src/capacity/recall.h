/* Gives back what a cluster keeps packed of its nodes and pods. Strings are the cluster's, and last until its
 * next change. */
#pragma once

#include "capacity/state.h"

/* The bound pods of slot s are pods[first[s]] to pods[first[s + 1] - 1]. */
struct pods_by_node {
	uint32_t *first, *pods;
};

struct pods_by_node recall_pods_by_node(struct arena *arena, const struct cluster *cluster);

/* "namespace/name", or "" for a pod that was reserved. */
static inline const char *recall_pod_key(const struct cluster *cluster, uint32_t pod)
{
	return intern_text(&cluster->pods, pod).at;
}

struct group_traits {
	const char *namespace;
	struct labels labels; /* the pods' own */
	struct labels marks;  /* whatever else is indexed as a label, but for the namespace */
	bool terminating;
};

struct group_traits recall_group(struct arena *arena, const struct cluster *cluster, uint32_t group);

/* This reads the labels of all nodes: for many, use recall_node_values. */
struct labels recall_node_labels(struct arena *arena, const struct cluster *cluster, uint32_t slot);
/* For each slot, its value of the label, or NULL. */
const char **recall_node_values(struct arena *arena, const struct cluster *cluster, const char *key);

struct taints {
	struct taint *items;
	size_t count;
};

/* `set` is from cluster.node_taints, and may be 0. */
struct taints recall_taints(struct arena *arena, const struct cluster *cluster, uint32_t set);
/* Whether a taint tells of a node's present condition, and so says nothing of nodes like it. */
bool taint_is_transient(const char *key);

/* A pod as one replica of a workload that has passed admission. For a bound pod that is the one which would
 * replace it. It owns its strings. */
int recall_workload(const struct cluster *cluster, uint32_t pod, struct workload *ret, struct err *err);
