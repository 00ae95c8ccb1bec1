/* One question to Kueue's objects, shared by the files that work it out. */
#pragma once

#include "capacity/queues/assignment.h"
#include "capacity/queues/queues.h"

struct inquiry {
	struct arena arena; /* for what the answer does not keep */
	const struct cluster *cluster;
	const struct job *job;
	struct queue_answer *answer;
	struct assigner assigner;
	bool flavored; /* the answer's job has its flavors */
};

/* Both set the verdict, unless it is that or worse already, and return false. The text is a sentence. */
bool inquiry_hold(struct inquiry *inquiry, const char *reason, const char *format, ...)
	__attribute__((format(printf, 3, 4)));
bool inquiry_doubt(struct inquiry *inquiry, const char *reason, const char *format, ...)
	__attribute__((format(printf, 3, 4)));

/* route.c */

/* What Kueue makes a Workload of. */
enum admission_unit {
	UNIT_JOB,
	UNIT_POD,
	UNIT_PART, /* something between, such as each group of a LeaderWorkerSet */
};

/* Follows the job to an active ClusterQueue that takes it, and fills the assigner but for its pod sets. If
 * there is none, or Kueue has no say, returns false. */
bool route_job(struct inquiry *inquiry, enum admission_unit *ret_unit);
/* A label or annotation of the object that Kueue looks at, or NULL. `part` is "labels" or "annotations". */
const char *job_setting(const struct job *job, const char *part, const char *key);

/* pod_sets.c */

/* Gives the assigner a pod set for each role. False if it is no use to look for flavors. */
bool find_pod_sets(struct inquiry *inquiry);

/* outcome.c */

/* Sets `cell`, an existing variable, to each cell of the flavor that a pick has. */
#define PICKED_CELL_EACH(cell, group, pick)                                                                  \
	for ((cell) = (pick)->flavor ? (pick)->flavor->cells : NULL;                                         \
	     (cell) && (cell) < (pick)->flavor->cells + (group)->resources->count; (cell)++)

/* Whether some resource has more than one flavor. */
bool has_choice(const struct assigner *assigner);
/* False, and the verdict says why, unless the assignment fits and is what Kueue would come to. */
bool check_assignment(struct inquiry *inquiry, const struct assignment *assignment);
/* The pod of a set, with its flavors. Notes them in the answer, with any doubt that they bring. */
struct workload flavored_pod(struct inquiry *inquiry, const struct assignment *assignment, size_t index);
/* How many pods of the only set the picked flavors have quota for. */
int64_t pods_with_quota(const struct assigner *assigner, const struct assignment *assignment);

/* one_by_one.c */

/* For a job of one role. Stops after `enough` pods. */
void admit_one_by_one(struct inquiry *inquiry, int64_t enough);
