/* Every cause that keeps a pod off each node, where a count stops at the first. */
#pragma once

#include "capacity/query.h"

/* Begins a query and, if the pod is admitted, surveys the nodes. The findings include cordons and taints, and
 * come in the order of kube-scheduler's filters. */
void survey_begin(struct query *query, const struct cluster *cluster, const struct workload *workload);

static inline const struct fit_limit *finding_cause(const struct query *query, const struct finding *finding)
{
	return &query->causes[finding->cause];
}

/* Whether the cause would outlast the node's pods, and its being cordoned or unwell. */
bool finding_is_lasting(const struct query *query, const struct finding *finding);

static inline int64_t need_free(const struct need *need, size_t slot)
{
	return need->free ? MAX(need->free[slot], 0) : 0;
}

/* A mask of the nodes that would take one replica if they were new, and so had no pods. It goes by labels,
 * taints and allocatable resources. */
uint8_t *survey_suitable(struct query *query);

/* How many replicas a node would take if they did not limit each other. */
int64_t survey_room(const struct query *query, size_t slot);
