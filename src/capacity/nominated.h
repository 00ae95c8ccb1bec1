/*
 * Pods that wait for a node on which the scheduler has promised them room. A pod of no higher priority must
 * pass that node's filters twice: with them, and without. So they can only keep it off, and only off their
 * own node, however wide the domain of a rule is.
 */
#pragma once

#include "capacity/query.h"

struct nominee {
	uint32_t slot, group;
	const struct pod_row *row; /* for its requests and facets; its `node` is 0 */
	bool certain;              /* else the scheduler may know nothing of it, and it is not counted */
};

struct nominations {
	struct nominee *items; /* those that the query's pod has to make way for */
	size_t count;
	/* For each spread that counts the replicas: how many of them it counts on each slot. */
	const int32_t **ahead;
	size_t ahead_count;
	/* The nodes that their own anti-affinity would close, and whether a bound pod's closes any. */
	struct finding *repelling;
	size_t repelling_count;
	bool bound_pod_repels;
};

/* Sets query->nominations, unless there are none. */
void nominations_find(struct query *query);

/* The rest do nothing where there are none. */

/* What is left of `free`, a resource's amount for each slot, once they have taken theirs. */
const int64_t *nominations_take(struct query *query, const char *resource, const int64_t *free);
/* Rules out the nodes of those in the mask of groups; with a key, only nodes that have that label. */
void nominations_avoid(struct query *query, const uint8_t *groups, const char *topology_key,
                       enum fit_reason reason, const char *detail);

/* After the last filter. */
void nominations_finish(struct query *query);

/* nominated_spread.c */

/* For a spread whose rule is settled. `counts_replicas` says whether it will be one of the query's rules. */
void nominations_spread(struct query *query, const struct spread *spread, const struct rule *rule,
                        bool counts_replicas);
/* Limits the replicas by those spreads, or makes the count an upper bound. */
void nominations_finish_spreads(struct query *query);
