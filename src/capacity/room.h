/*
 * Karmada's questions about several workloads at once, asked of a scratch copy of a cluster's free room:
 * what is left after the workloads that it assumes are on their way, and how many whole sets of components
 * fit there. Pods go to the first node that holds them, by name, so answers do not depend on the order in
 * which the nodes were learnt.
 */
#pragma once

#include "capacity/fit.h"

#define ROOM_MAX_COMPONENTS 64 /* in one set */

/* Node slots by name. Starts as {0}; keep it between questions, and free `slots` at the end. */
struct node_order {
	uint32_t *slots;
	size_t count;
};

/* `workload.wanted` replicas of each make one set. The workloads are `summed`. */
struct component_set {
	struct workload *components;
	size_t count;
};

struct room;

/* The cluster must not change while the room lives. */
struct room *room_new(const struct cluster *cluster, struct node_order *order);
void room_drop(struct room **room);
#define AUTO_ROOM __attribute__((cleanup(room_drop)))

/* Places one set as far as it goes, and charges all of it to quotas. */
void room_assume(struct room *room, const struct component_set *set);

/* How many whole sets fit, at most INT32_MAX. Uses the room up. */
int32_t room_count_sets(struct room *room, const struct component_set *set);
