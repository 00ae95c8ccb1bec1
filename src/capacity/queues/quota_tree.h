/* What one ClusterQueue may take of a flavor's resource, from its own quota and from its cohorts. */
#pragma once

#include "capacity/queues/objects.h"

#define COHORT_DEPTH_MAX 64

/* A ClusterQueue or a cohort in the same tree. */
struct tree_member {
	const struct quota_holder *holder; /* NULL for a cohort that is only named */
	struct tree_member *parent;
	size_t depth;
	bool is_queue;
	__int128 quota, used; /* scratch: with all below it */
};

struct quota_tree {
	struct arena *arena;
	struct tree_member **members; /* the deepest first */
	size_t member_count;
	struct tree_member *own;
	const struct quota_holder **charges; /* of reservations */
	size_t charge_count;
};

/* False if the cohorts above the queue form a ring, or nest too deeply. */
bool quota_tree_find(struct arena *arena, const struct cluster *cluster, const struct quota_holder *queue,
                     struct quota_tree *ret);

/* The queue, or one of the cohorts above it. */
struct quota_level {
	__int128 quota, used; /* its own, with what those below it lend and borrow */
	__int128 kept;        /* of the quota, that it does not lend */
	int64_t borrowing_limit;
};

/* One resource of one flavor. */
struct quota_path {
	struct quota_level *levels; /* from the queue up */
	size_t count;
	bool others_borrow;
	const char *blocked_queue; /* another, with StrictFIFO, whose first workload may be waiting for it; or
	                              NULL */
};

struct quota_path quota_path_find(const struct quota_tree *tree, const char *flavor, const char *resource);

struct quota_room {
	__int128 unused; /* that the queue can take now */
	__int128 own;    /* of that, what no other queue can */
	__int128 most;   /* that it could take if nothing ran */
};

/* Both are for when the queue uses `more` than its status says. */
struct quota_room quota_path_room(const struct quota_path *path, __int128 more);
/* The lowest level whose quota holds that amount as well, or `count` if none does. Above 0, the queue
 * borrows. */
size_t quota_path_lender(const struct quota_path *path, __int128 more, __int128 amount);
