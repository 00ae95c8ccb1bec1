/* Gives a workload its flavors, as Kueue's scheduler does. */
#pragma once

#include "capacity/queues/quota_tree.h"
#include "model/job.h"

#define TOPOLOGY_ANNOTATION(name) "kueue.x-k8s.io/podset-" name

/* One resource of one flavor, in the workload's ClusterQueue. */
struct quota_cell {
	const char *flavor, *resource;
	struct quota_path path; /* its levels are NULL until they are needed */
	__int128 earlier;       /* taken by pods of the job that were admitted by themselves */
	__int128 assumed;       /* by the pod sets so far */
};

struct group_flavor {
	const char *name;
	const struct resource_flavor *record;
	const struct strings *levels; /* of its topology; NULL if it has none */
	struct quota_cell *cells;     /* for each of the group's resources */
};

struct flavor_group {
	const struct strings *resources;
	struct group_flavor *flavors;
	size_t count;
	struct strings label_keys; /* of any of its flavors */
};

struct pod_set {
	const struct role *role;
	struct resources requests; /* of one pod */
	int64_t count;
	size_t leader; /* the first of the pod sets that must get the same flavors */
};

struct assigner {
	struct arena *arena;
	const struct cluster *cluster;
	const struct job *job; /* NULL if the nodes of a topology are not to be checked */
	const struct quota_holder *queue;
	struct quota_tree tree;
	struct flavor_group *groups; /* as many as the queue has */
	bool only_topologies;        /* all flavors have one */
	struct pod_set *sets;
	size_t set_count;
};

/* What the pod sets of one leader get in one group. */
struct pick {
	const struct group_flavor *flavor; /* NULL if they ask for none of its resources */
	size_t lender;                     /* the highest of its resources; see quota_path_lender */
	bool fits;
	size_t next; /* the flavor that another attempt starts at */
};

struct assignment {
	struct pick *picks; /* by pod set, then group */
	bool fits;
	bool short_of_nodes; /* in the topology of a flavor */
	bool short_of_quota; /* in some flavor that it could have had */
	struct strings why;
	/* A flavor in which Kueue may preempt instead, if it finds victims; or NULL. */
	const char *may_preempt;
};

/* Tries what Kueue does over several cycles, with fewer pods of the first set too, down to `least` if that is
 * not 0. On success, leaves the count that fits in the set, and the usage in each cell's `assumed`. */
struct assignment assign_flavors(struct assigner *assigner, int64_t least);

/* What a pod set asks of one resource in all. False if it does not name it. */
bool pod_set_asks(const struct pod_set *set, const char *resource, __int128 *ret);
/* An annotation of its pod template, or NULL. */
const char *pod_set_annotation(const struct pod_set *set, const char *key);

static inline const struct pick *picks_of(const struct assigner *assigner,
                                          const struct assignment *assignment, size_t set)
{
	return &assignment->picks[assigner->sets[set].leader * assigner->queue->group_count];
}

/* eligibility.c */

/* Why the pod set cannot have the flavor whatever quota there is, or NULL. */
const char *flavor_refusal(const struct assigner *assigner, const struct pod_set *set,
                           const struct flavor_group *group, const struct group_flavor *flavor);
/* Adds what Kueue puts on the pods that get the flavor. False if a node label has another value already. */
bool flavor_apply(struct arena *arena, const struct group_flavor *flavor, struct workload *pod);
/* A flavor with a topology, among those picked, if the job is proved not to fit on its nodes; else NULL. */
const char *topology_without_room(const struct assigner *assigner, const struct assignment *assignment);
void tolerations_add(struct arena *arena, struct tolerations *list, const struct tolerations *more);
