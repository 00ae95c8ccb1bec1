/* The pods that a workload has in a cluster's state. Their ids are the same in a copy of the cluster. */
#pragma once

#include "place/plan.h"

/*
 * Those that are bound and not terminating, in the order in which a ReplicaSet gives them up: first from the
 * nodes that have most of them.
 */
struct pod_ids own_pods_find(struct arena *arena, const struct cluster *cluster, const char *namespace,
                             const struct selector *selector);
/* Those of all the members of a gang, in no order. */
struct pod_ids own_pods_of_gang(struct arena *arena, const struct cluster *cluster, const char *namespace,
                                const struct manifest_object *first);

/* Pods without a node. */
struct pending_count {
	int64_t nominated; /* the scheduler keeps room for them */
	int64_t waiting;
};

/* Adds those that are named after an object, as controllers name them. */
void own_pods_pending(const struct cluster *cluster, const char *namespace, const char *name,
                      struct pending_count *count);

/* Sets counts[role] to how many of the pods belong to each of a job's roles, at most as many as it wants. */
void own_pods_by_role(const struct cluster *cluster, const struct job *job, struct pod_ids pods,
                      int64_t *counts);

uint32_t own_pod_slot(const struct cluster *cluster, uint32_t pod);

/* Frees their room on the nodes, but not in quotas. */
void own_pods_remove(struct cluster *cluster, struct pod_ids pods);
/* Gives back what so many pods of this template are charged by quotas. */
void own_pods_refund(struct cluster *cluster, const struct workload *pod, int64_t count);

static inline struct pod_ids pod_ids_slice(struct pod_ids pods, size_t from, size_t to)
{
	return from < to ? (struct pod_ids){ pods.ids + from, to - from } : (struct pod_ids){ 0 };
}
