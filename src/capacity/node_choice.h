/* Chooses nodes for replicas, as a stand-in for the scheduler's preference for the least allocated. */
#pragma once

#include "capacity/replica_range.h"

struct node_choice {
	struct rule *rules; /* they are told of each replica */
	size_t rule_count;
	const int32_t *fitting; /* how many replicas each slot takes */
	size_t slots;
};

/*
 * Works in rounds. Each finds the most room that any allowed node has left, and then gives one replica to
 * every allowed node that has as much, in the order of the slots. Adds to `counts`, and returns how many
 * replicas found a node. A replica takes logarithmic time, unless the rules' domains cut across each other.
 */
int64_t choose_nodes(const struct node_choice *choice, int64_t replicas, int32_t *counts);
