/* Wishes that pods lie close together. */
#pragma once

#include "jobs/draft.h"

/* Gives the role the draft's own grouping, and what Kueue's annotations on its template ask for. */
void topology_group_role(struct role *role, const struct draft *draft);
/* All the job's pods must share a value of this label; NULL changes nothing. */
void topology_require(struct reading *reading, const char *key);
/* The node label that a hard networkTopology of Volcano's comes to. Else NULL, with a doubt if it is hard. */
const char *topology_of_volcano(struct field network_topology);
/* Keeps the pod out of the domains where other jobs have pods with `group_key`. Returns the term. */
json_t *topology_avoid_others(struct draft *draft, const char *group_key, const char *owner_key,
                              const char *owner);
