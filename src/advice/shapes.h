/* Which nodes are alike, and which of their resources are accelerators. */
#pragma once

#include "advice/words.h"

#define INSTANCE_TYPE_LABEL "node.kubernetes.io/instance-type"

/* By its name: any vendor's GPU, TPU or the like, as a resource or as a DRA driver. */
bool is_accelerator(const char *name);

/* For each slot, a number below cluster_node_slots() + 1 that is the same for nodes of one shape, and 0 for
 * no node. A shape is an instance type and architecture, CPUs, memory to the GiB, extended resources, devices
 * and lasting taints. */
uint32_t *node_shapes(struct arena *arena, const struct cluster *cluster);

/* "p5.48xlarge: 192 CPUs, 2.0 TiB, 8 nvidia.com/gpu" */
const char *shape_text(struct arena *arena, const struct cluster *cluster, uint32_t slot);

/* Whether the node in one slot comes before another's by name. Any node comes before slot 0. */
bool node_precedes(const struct cluster *cluster, size_t slot, size_t other);

/* Of the nodes in a mask, the first by name for each value of a label, in the order of their names. Those
 * without the label are one more domain, so a NULL key gives one node. */
size_t one_node_per_domain(struct arena *arena, const struct cluster *cluster, const uint8_t *mask,
                           const char *key, uint32_t **ret);

/* What the `index`th of several gets when they take turns. */
static inline int64_t share_of(int64_t total, size_t takers, size_t index)
{
	return total / (int64_t)takers + ((int64_t)index < total % (int64_t)takers);
}

/* Sorts slots by their nodes' names. */
void sort_nodes(const struct cluster *cluster, uint32_t *slots, size_t count);
