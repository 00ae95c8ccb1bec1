/* Eviction of batch work when CPU, memory or disk space runs short. */
#pragma once

#include <jansson.h>

#include "agent/budget/view.h"
#include "agent/enforce/enforcer.h"
#include "agent/evict/record.h"
#include "agent/observe/observer.h"
#include "agent/offer/publisher.h"

struct evictor;

struct evictor_peers {
	struct observer *observer;   /* to read memory more often than once a second */
	struct enforcer *enforcer;   /* to let a killed pod exit */
	struct publisher *publisher; /* to keep replacements away */
	const struct budget_view *budget;
};

struct evictor *evictor_new(const struct context *context, struct evictor_peers peers);

/* Before its peers. Takes NULL. */
void evictor_free(struct evictor *evictor);

/* Call after each one-second sample. Between calls the evictor watches memory by itself. */
void evictor_tick(struct evictor *evictor);

/* The next pod that it has evicted or killed. `seen` starts at 0 and counts those that were returned. */
bool evictor_next_victim(const struct evictor *evictor, int64_t *seen, struct evict_victim *out);

/* Whether it has asked to evict this pod, and has no answer yet. */
bool evictor_awaits_answer(const struct evictor *evictor, const char *uid);

/* Appends koordlet_pod_eviction* and gleaner_eviction* in Prometheus' text format. */
void evictor_metrics(const struct evictor *evictor, struct buf *out);

/* Where each rule stands, for `status`. A new reference. */
json_t *evictor_json(const struct evictor *evictor);

/* The settings that make eviction loop, as an array of strings. A new reference. */
json_t *evictor_warnings(const struct evictor *evictor);
