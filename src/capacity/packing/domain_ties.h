/* What a tie demands of the pods that one domain ends up with, in whatever order they were bound. */
#pragma once

#include "capacity/packing/patterns.h"

/* A tie, with what a pass supposes of it. */
struct demand {
	const struct tie *tie;
	role_set anchors;               /* near: one of these is in each domain before the first carrier */
	int64_t least, lowest, highest; /* spread: the least count in the end, and what it could be */
};

/* False if no packing on these nodes can meet the tie. Affinity that a pod can meet by being the first adds a
 * role to the pass: its one pod takes no room, and stands for that privilege. */
bool demand_begin(struct demand *demand, const struct tie *tie, const struct problem *problem,
                  struct node_list nodes, struct pass *pass);

/* Lowers most[role] to what the domain may hold. */
void demand_limit(const struct demand *demand, uint32_t domain, int32_t *most);

/* Adds the parts of the patterns that meet the demand to `met`. `wanted` is the whole job's. */
void demand_filter(const struct demand *demand, uint32_t domain, struct patterns patterns,
                   const int32_t *wanted, struct pattern_set *met, struct budget *budget);
