/* Sets of the nodes that are open to a query. A cluster may have a local volume or two for every node, so a
 * set costs what its own nodes do, not what the cluster's do. */
#pragma once

#include "capacity/query.h"

/* Equal sets are the same object. */
struct node_set {
	const uint32_t *slots; /* ascending */
	size_t count;
	size_t id; /* from 0, in the order in which they were made */
};

/* One label over all slots. */
struct node_label {
	const char *key;
	uint32_t *values; /* in cluster.node_labels.values; 0 for a node that lacks it */
	uint32_t *first;  /* by value: an open node that has it, or 0 */
	uint32_t *next;   /* by slot: another with the same value, or 0 */
};

struct node_sets {
	struct query *query;
	const struct node_set *open, *none;
	size_t count;
	struct map by_slots, labels;
	struct node_label absent; /* stands for every label that no node has */
	VEC(uint32_t) added;
};

/* The sets live as long as the query, but none can be made after node_sets_end. */
void node_sets_begin(struct node_sets *sets, struct query *query);
void node_sets_end(struct node_sets *sets);

/* Add open nodes in any order, also twice, and then make a set of them. */
void node_sets_add(struct node_sets *sets, uint32_t slot);
const struct node_set *node_sets_make(struct node_sets *sets);

const struct node_set *nodes_by_selector(struct node_sets *sets, const struct selector *selector);
/* As for a volume: matchFields are ignored. */
const struct node_set *nodes_by_affinity(struct node_sets *sets, const struct node_affinity *affinity);
const struct node_set *nodes_in_both(struct node_sets *sets, const struct node_set *a,
                                     const struct node_set *b);
const struct node_set *nodes_except(struct node_sets *sets, const struct node_set *a,
                                    const struct node_set *b);

const struct node_label *node_sets_label(struct node_sets *sets, const char *key);
/* NULL if the node lacks it. */
const char *node_label_text(const struct cluster *cluster, const struct node_label *label, uint32_t slot);

bool node_set_has(const struct node_set *set, uint32_t slot);
/* Sets mask[slot] to 1 for its nodes. */
void node_set_mark(const struct node_set *set, uint8_t *mask);

#define NODE_SET_EACH(slot, set)                                                                             \
	for (uint32_t slot##_index = 0, slot;                                                                \
	     slot##_index < (set)->count && (slot = (set)->slots[slot##_index], true); slot##_index++)
