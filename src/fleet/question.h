/* The requests of Karmada's estimator protocol, decoded into workloads. */
#pragma once

#include "capacity/simulation.h"

/* These bound the time that one call can hold the event loop. */
#define QUESTION_MAX_COMPONENTS 4096 /* assumed ones included */
#define QUESTION_MAX_RULES 50000     /* selector terms, requirements, their values, and tolerations */
#define QUESTION_MAX_DECODED_BYTES (32 << 20)

/* Starts as {0}. Everything in it lives in its arena. */
struct question {
	struct arena arena;
	const char *cluster;

	/* MaxAvailableReplicas asks about a set of one replica of one component. */
	struct component_set set;
	struct component_set *assumed;
	size_t assumed_count;

	/* GetUnschedulableReplicas. */
	const char *api_version, *kind, *namespace, *name;
	int64_t threshold_ns;

	size_t components, rules, decoded_bytes; /* spent of the limits */
};

/* Each fails with EINVAL, or with E2BIG past a limit. */
int question_read_replicas(struct question *question, struct str message, struct err *err);
int question_read_sets(struct question *question, struct str message, struct err *err);
int question_read_unschedulable(struct question *question, struct str message, struct err *err);

static inline void question_free(struct question *question)
{
	arena_free(&question->arena);
}
#define AUTO_QUESTION __attribute__((cleanup(question_free)))

/* The answer to any of them. */
struct buf;
void question_answer(int32_t count, struct buf *reply);
