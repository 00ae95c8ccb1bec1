/*
 * Runs queries on threads, so that small ones never queue behind heavy ones.
 *
 * A query's weight cannot be read from its text, so it is measured. Each gets a thread of its own, a few at a
 * time. One that outlasts a short spell of CPU time gives its turn to the next, and carries on at a low
 * priority. Only so many may do that; one more is refused.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/err.h"

#define WORKERS_SMALL_MS 10  /* of CPU time; a query that takes more is long */
#define WORKERS_HEAVY_MS 200 /* and one that takes more than this is heavy */
#define WORKERS_MAX_LONG 16
#define WORKERS_MAX_HEAVY 4
#define WORKERS_MAX_WAITING 1024
#define WORKERS_MAX_WAITING_BYTES (64 << 20)

struct buf;
struct event_base;
struct work;
struct workers;

struct work_order {
	/* On a thread. It touches nothing that the loop changes, and should heed base/cancel.h. */
	void (*run)(void *job);
	/* From the loop, once, unless the work is cancelled. `failure` is NULL if `run` has finished.
	 * Otherwise it is ETIMEDOUT or EBUSY, and `run` may still be going. */
	void (*done)(void *job, const struct err *failure);
	/* From the loop, last, when no thread has the job. */
	void (*release)(void *job);
	void *job;
	size_t bytes; /* of the request: short ones go first */
	bool bounded; /* its length is not the client's to choose, so it is never refused for that */
};

/* `timeout_ns` is for each query, from when it is added. */
int workers_new(struct event_base *base, int64_t timeout_ns, struct workers **out, struct err *err);
/* Cancels all work, and waits for its threads. Takes NULL. */
void workers_free(struct workers *workers);

/* No callback comes from within this call. The result is good until `done` or work_cancel. */
struct work *workers_add(struct workers *workers, const struct work_order *order);
void work_cancel(struct work *work);

void workers_metrics(const struct workers *workers, struct buf *out);
