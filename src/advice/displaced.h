/* Pods that have to leave their nodes, as workloads that need room elsewhere. */
#pragma once

#include "capacity/recall.h"

/* Pods that the scheduler cannot tell apart. */
struct batch {
	const uint32_t *pods;
	size_t count;
};

/* Whether a drain evicts the pod and something takes its place: it is not of its node, nor on its way out. */
bool pod_is_displaced(const struct cluster *cluster, uint32_t pod);

/* Sorts the pods, by priority and then the largest first, and cuts them into batches. */
size_t displaced_batches(struct arena *arena, const struct cluster *cluster, uint32_t *pods, size_t count,
                         struct batch **ret);
/* It wants as many replicas as the batch has pods. */
int batch_workload(const struct cluster *cluster, const struct batch *batch, struct workload *ret,
                   struct err *err);
