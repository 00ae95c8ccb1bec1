/* Finds devices for one pod on one node: the first set that works, in the order in which the scheduler tries
 * them. */
#pragma once

#include "capacity/devices/parts.h"

struct pick {
	struct item *item;
	const struct choice *choice;
};

/* Start from { inventory, demand }. */
struct allocator {
	struct inventory *inventory;
	const struct demand *demand;
	item_list items;        /* the node's, in the order to try them */
	VEC(struct pick) picks; /* of every pod so far */
	int64_t steps;          /* those that are left; once it is negative, nothing is found */
	const char *fault;      /* why the scheduler would give up on the pod altogether, or NULL */

	/* While one pod is allocated. */
	uint64_t choices;
	size_t first_pick;
	int64_t claim_sizes[DEMAND_CLAIMS_MAX];
};

/* Satisfies the requests that have these choices, and takes the devices out of the inventory. */
bool allocate_pod(struct allocator *allocator, uint64_t choices);
/* Puts back all but the first `kept` picks. */
void allocator_undo(struct allocator *allocator, size_t kept);

static inline void allocator_free(struct allocator *allocator)
{
	free(allocator->items.at);
	free(allocator->picks.at);
}
#define AUTO_ALLOCATOR __attribute__((cleanup(allocator_free)))
