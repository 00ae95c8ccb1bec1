/* Asking the API server to evict pods, and remembering where each request stands. */
#pragma once

#include "agent/evict/record.h"
#include "base/backoff.h"
#include "base/map.h"
#include "policy/eviction_backoff.h"

struct node_pod;

struct eviction_answer {
	int cause;
	bool leaving; /* it was granted, or the pod had gone already */
	struct arrival victim;
	int64_t asked_ns;
};

/* Set the first four members and zero the rest. */
struct evict_api {
	const struct context *context;
	struct evict_record *record;
	/* After each answer. Unless the pod is now leaving, the need that chose it is still open. */
	void (*answered)(void *arg, const struct eviction_answer *answer);
	void *arg;

	struct map departures; /* by the pod's key in the node view */
	int in_flight;
	int64_t paused_until_ns;
	struct backoff silences; /* requests in a row that got no answer */
};

void evict_api_clear(struct evict_api *api);

/* Whether what we know of the pods is current, and there is room for one more request. */
bool evict_api_ready(const struct evict_api *api, int64_t now_ns);

/* Sends the eviction. The pod counts as leaving from now on. */
void evict_api_send(struct evict_api *api, const struct node_pod *pod, int cause, const char *why);

/* Whether a request for this pod is out. The pod may be gone already. */
bool evict_api_awaits(const struct evict_api *api, const char *uid);

struct eviction_state {
	bool leaving;     /* terminating, finished, deleted, or being evicted */
	bool passed_over; /* refused lately, or leaving for too long */
};

/* Also starts the clock for a pod that is first seen leaving. */
struct eviction_state evict_api_state(struct evict_api *api, const struct node_pod *pod, int64_t now_ns);

/* Forgets the pods that are gone. */
void evict_api_sweep(struct evict_api *api);

/* Of a pod that has a spec. One with no controller is known by its name. */
struct arrival arrival_of(const struct node_pod *pod);
