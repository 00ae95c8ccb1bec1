/*
 * Whether Kueue would admit a job now, and with which flavors:
 *
 *	queue_ask(cluster, job, &answer);
 *	count or pack answer.job, and let queue_limit() correct the count
 */
#pragma once

#include "capacity/fit.h"
#include "capacity/store.h"
#include "model/job.h"

store_parser queues_parse_object;

enum queue_verdict {
	QUEUE_NONE, /* Kueue has no say */
	QUEUE_HOLDS,
	QUEUE_UNDETERMINED,
	QUEUE_ADMITS,
};

/* The flavor of one resource of one role. */
struct flavor_choice {
	const char *role, *resource, *flavor;
	bool borrows;
};

/* Pods that get the same flavors, of a workload whose pods Kueue admits one by one. */
struct queue_run {
	struct workload pod; /* it owns nothing */
	int64_t pods;
};

/* It keeps nothing of the cluster, but borrows from the job. */
struct queue_answer {
	struct arena arena;
	enum queue_verdict verdict;
	const char *local_queue, *cluster_queue; /* or NULL */
	const char *reason;                      /* a word from docs/kueue.md; NULL if it is admitted */
	const char *why;                         /* a sentence, or NULL */
	struct flavor_choice *flavors;
	size_t flavor_count;

	/* The job as it would run: with its flavors' node labels and tolerations, and fewer pods if it is
	 * admitted in part. What is undetermined is among its doubts. It owns nothing. */
	struct job job;
	int64_t most_pods; /* of a job of one role, that the quota has room for; else INT64_MAX */
	struct queue_run *runs;
	size_t run_count; /* 0 unless there are several */
};

void queue_ask(const struct cluster *cluster, const struct job *job, struct queue_answer *ret);
void queue_answer_free(struct queue_answer *answer);
#define AUTO_QUEUE_ANSWER __attribute__((cleanup(queue_answer_free)))

/* Lowers the count of the answer's job to what Kueue lets through. */
void queue_limit(const struct cluster *cluster, const struct queue_answer *answer, struct fit *fit);

/* Charges the job to its ClusterQueue, if that would admit it, as fit_reserve does to a ResourceQuota. */
void queue_reserve(struct cluster *cluster, const struct job *job);

/* JSON null where there is nothing to say. */
json_t *queue_answer_json(const struct queue_answer *answer);
/* A sentence, or NULL. */
const char *queue_answer_text(struct arena *arena, const struct queue_answer *answer);
