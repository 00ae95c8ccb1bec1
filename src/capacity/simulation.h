/*
 * Karmada's questions about several workloads at once, asked of a scratch copy of a cluster's free resources:
 * what is left after the workloads that it assumes are on their way, and how many whole sets of components
 * fit there. Assumed pods go to the first node that holds them, by name, so answers do not depend on the
 * order in which the nodes were learnt. Sets are placed that way too, and then a search looks for more.
 */
#pragma once

#include "capacity/fit.h"
#include "model/job.h"

#define SIMULATION_MAX_COMPONENTS JOB_MAX_ROLES /* in one set */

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

struct simulation;

/* The cluster must not change while the simulation lives. */
struct simulation *simulation_new(const struct cluster *cluster, struct node_order *order);
void simulation_drop(struct simulation **simulation);
#define AUTO_SIMULATION __attribute__((cleanup(simulation_drop)))

/* Places one set as far as it goes, and charges all of it to quotas. */
void simulation_assume(struct simulation *simulation, const struct component_set *set);

/* How many whole sets fit, at most INT32_MAX. It is the last question to a simulation. */
int32_t simulation_count_sets(struct simulation *simulation, const struct component_set *set);
