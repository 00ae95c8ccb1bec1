/* Fills one cluster's state from its API server, once or for good, and says when to trust it. */
#pragma once

#include "cluster/deployments.h"
#include "cluster/shared.h"
#include "kube/informer.h"

struct kube_client;
struct live;

/* Hears of each pod just after the cluster has, and of finished pods too. See kube_informer_options. */
struct pod_listener {
	void (*on_list_begin)(void *ctx);
	void (*on_list_end)(void *ctx);
	void (*on_object)(void *ctx, enum kube_event event, struct jv pod);
	void *ctx;
};

/* What it points to must outlive the reader. */
struct live_options {
	const char *name; /* for the log */
	struct kube_client *client;
	struct cluster *cluster;
	struct deployments *deployments; /* NULL: not wanted */
	int64_t timeout_ns;              /* for a request that gets no answer */
	int64_t max_age_ns;              /* 0: list once; else follow, and trust state up to this old */
	bool stored_kinds;               /* also read volumes, devices, queues and the like */
	const struct pod_listener *pods; /* may be NULL */
	struct shared_cluster *shared;   /* in place of `cluster`, where other threads read it */
};

struct live_status {
	bool finished;  /* listing once has succeeded or failed */
	int64_t age_ns; /* since the state was last known to be current; -1 before the first whole list */
	int64_t objects, errors;
};

struct live *live_start(const struct live_options *options);
void live_free(struct live *live);

struct live_status live_status(const struct live *live);

/* NULL while the state may be used. Else one line that says why not, valid until the next call. */
const char *live_why_unknown(struct live *live);
/* The same for the Deployments, on which nothing else depends. */
const char *live_why_deployments_unknown(struct live *live);
