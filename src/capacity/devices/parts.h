/* A demand falls into parts: requests that no device, counter or constraint ties to the rest. */
#pragma once

#include "capacity/devices/inventory.h"

typedef VEC(struct item *) item_list;

struct part {
	uint64_t choices;
	/* For each slot, the reaches that have items which bear on the part; and for each reach, those items.
	 */
	struct reach_items {
		struct item **items;
		size_t count;
	} * by_reach;
	struct node_reaches {
		uint32_t *reaches;
		size_t count;
	} * by_node;
};

size_t parts_find(const struct inventory *inventory, const struct demand *demand, struct part **ret);
/* Replaces the list with the items that one node has for the part, in the inventory's order. */
void part_items(const struct part *part, size_t slot, item_list *list);
/* The part's choices, without those that a device plugin serves on the node. */
uint64_t part_choices(const struct part *part, const struct demand *demand, size_t slot);
