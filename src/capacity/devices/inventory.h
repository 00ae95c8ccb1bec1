/* The devices that a cluster has now, which nodes can use them, and what is left of them. */
#pragma once

#include "capacity/devices/demand.h"

/* The nodes that can use some devices. */
struct reach {
	const char *text;
	uint32_t *nodes;
	size_t node_count;
};

/* A device in the inventory. */
struct item {
	const struct device *device;
	const struct slice *slice;
	const uint32_t *counters; /* the stock of each of slice->drawn; NULL if its pool is invalid */
	uint32_t capacities;      /* the stock of the first of its capacities, if it can be shared */
	uint32_t reach;
	bool taken; /* as a whole */
	int32_t shares;
	const char *doubt; /* why the scheduler may treat it otherwise, or NULL */
	bool spoils;       /* that may stop replicas on other nodes too */

	/* Masks of a demand's choices. */
	uint64_t in_class, selected;
	uint64_t usable;   /* selected, with its taints tolerated */
	uint64_t bears_on; /* those that may get it, or be stopped by it */
	uint32_t *values;  /* for each constraint, a number for its attribute's value; 0 if it has none */
	uint32_t holders;  /* a mask of the claims that have it, while one pod is allocated */
};

/* A pool that makes the scheduler give up on the pod, at a node that can use it. */
struct flaw {
	uint32_t reach;
	bool only_for_all; /* allocationMode: All */
	const char *doubt;
};

struct inventory {
	struct arena *arena;
	const struct cluster *cluster;
	size_t slots;
	int version; /* see struct demand */

	struct item *items; /* in the order of drivers, pools and slices, by their names */
	struct reach *reaches;
	__int128 *stocks; /* what is left of each counter, and of each capacity that can be shared */
	struct flaw *flaws;
	size_t item_count, reach_count, stock_count, flaw_count;
	size_t allocated_claims; /* of the cluster's own */
};

/* inventory.c */

void inventory_take(struct arena *arena, const struct cluster *cluster, int version, struct inventory *ret);
/* A mask of the nodes in a reach. */
uint8_t *reach_mask(struct arena *arena, const struct cluster *cluster, const char *reach);
/* Whether its counters allow it to be allocated. */
bool item_affordable(const struct inventory *inventory, const struct item *item);
/* Takes its counters, with a `sign` of 1, or gives them back, with -1. */
void item_draw(struct inventory *inventory, const struct item *item, int sign);

/* matching.c */

/* Sets the items' masks and values, and adds to their doubts. */
void inventory_match(struct inventory *inventory, struct demand *demand);
/* How much of a capacity the choice would get; negative if the device's policy refuses it. */
__int128 share_of(const struct choice *choice, const struct capacity *capacity);
