/*
 * The answer about one job, the same for `fit`, `place` and the fleet's POST /fit:
 *
 *	answer_begin(&answer, job, options);
 *	for each cluster: answer_ask(&answer, name, cluster, why_unknown);
 *	then answer_verdict(), or the JSON and the words of answer/report.h
 */
#pragma once

#include "advice/what_if.h"
#include "answer/options.h"
#include "capacity/packing/packing.h"
#include "capacity/queues/queues.h"

/* What one cluster says. It keeps nothing of the cluster. */
struct cluster_answer {
	const char *name;
	struct job job; /* as it would run there; it owns nothing */
	/* The count of the job's pods. Of several roles, it is all of them or 0. */
	struct fit fit;
	struct fit *roles;         /* each role counted by itself; NULL unless the job has several */
	struct packing packing;    /* for a job that is whole, in a cluster that is known */
	enum verdict verdict;      /* whether this cluster alone holds the job */
	struct queue_answer queue; /* what Kueue says; `job` has its flavors */

	json_t *additions;    /* further keys of the cluster's JSON */
	struct strings notes; /* further lines for the table, in the answer's arena */

	struct job scratch; /* what `job` borrows from, if it depends on the cluster */
};

struct answer {
	struct arena arena;
	struct job job; /* as the options change it; it owns nothing */
	const struct answer_options *options;
	int64_t wanted; /* pods; the most in any cluster, where that differs */

	struct cluster_answer *clusters; /* in the order asked */
	size_t cluster_count;
	struct what_if_matches matches;
};

/* The job as the options change it, and `whole` if anything makes it so. It borrows everything: do not free
 * it. */
struct job answer_job(const struct job *job, const struct answer_options *options);

/* Whether a count of pods is too little to tell if it fits. */
bool answer_needs_packing(const struct job *job);

/* The job and the options must outlive the answer. */
void answer_begin(struct answer *answer, const struct job *job, const struct answer_options *options);
/* `cluster` is NULL for one that is unknown, and then `error` says why. The result is valid until the next
 * call.
 */
const struct cluster_answer *answer_ask(struct answer *answer, const char *name,
                                        const struct cluster *cluster, const char *error);
/* After the last cluster: fails if the options name nodes that none of them has. */
int answer_check(const struct answer *answer, struct err *err);
void answer_free(struct answer *answer);
#define AUTO_ANSWER __attribute__((cleanup(answer_free)))

/* The pods that have room: in all clusters together, or for a whole job in the best one. */
struct answer_room {
	int64_t certain, possible;
	size_t unknown; /* clusters */
};

struct answer_room answer_room(const struct answer *answer);
/* Whether the job fits in the clusters that are known. */
enum verdict answer_known_verdict(const struct answer *answer);
/* The same, but undetermined if any cluster is unknown. */
enum verdict answer_verdict(const struct answer *answer);
