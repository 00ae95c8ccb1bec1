/* Where each cluster's state comes from: a snapshot, or an API server read once or followed. */
#pragma once

#include "base/mem.h"
#include "capacity/simulation.h"
#include "cluster/live.h"

struct event_base;
struct kubeconfig;

struct source {
	char *name;
	struct kube_client *client; /* NULL for a snapshot, or for a context that is unusable */
	bool is_snapshot;
	bool is_named;    /* by a flag of its own, and not only by --all-contexts */
	char *path;       /* of a snapshot */
	uint64_t version; /* its file_version or kubeconfig_digest when it was read, if it is followed */
	struct node_order order;       /* a cache for struct simulation */
	struct shared_cluster *shared; /* for other threads; the loop's goes through source_cluster */

	/* The rest is private. */
	struct deployments deployments;
	struct live *live;
	char *failure; /* makes the cluster unknown for good */
};

/* Sees each object of a snapshot as it is read: one at a time, but on any thread. */
struct source_observer {
	void (*on_object)(void *ctx, const struct source *source, const char *kind, struct jv object);
	void *ctx;
};

/* Clusters in the order they were named, on one event loop. Names are unique. */
struct sources {
	struct event_base *base;
	struct worker *helper; /* for the shared clusters */
	struct source **items;
	size_t count;
	int64_t timeout_ns; /* for a request that gets no answer */
	int64_t max_age_ns; /* 0: clusters are read once; else they are followed, with their Deployments */
	struct source_observer observer; /* optional */
};

void sources_init(struct sources *sources, int64_t timeout_ns, int64_t max_age_ns);
void sources_clear(struct sources *sources);
#define AUTO_SOURCES __attribute__((cleanup(sources_clear)))

/* The name must be new. The cluster is unknown until one of the next two has filled it. */
struct source *sources_add(struct sources *sources, struct str name);
/* Any thread may do this to a source that is not yet among the sources. */
int source_read_snapshot(const struct sources *sources, struct source *source, const char *path,
                         struct err *err);
/* Starts to read the context of the source's name. One that is unusable only stays unknown. */
void source_connect(const struct sources *sources, struct source *source, const struct kubeconfig *config);
/* For clusters that are read once: whether that is over. If so, what it left running is stopped. */
bool source_settle(struct source *source);

/* One that is not among the sources, until it replaces another, which that frees. */
struct source *source_new(const struct sources *sources, struct str name);
void sources_replace(struct sources *sources, struct source *old, struct source *next);
/* Takes NULL. */
void source_free(struct source *source);
/* Frees it too. */
void sources_remove(struct sources *sources, struct source *source);

/* NULL if no cluster has that name. */
struct source *sources_find(const struct sources *sources, const char *name);

/* The cluster's state, or NULL when it is unknown: then `why` (may be NULL) gets the cause, one
 * printable line that is valid until the next call for this source. */
struct cluster *source_cluster(struct source *source, const char **why);
/* The same for those who cannot call a count an upper bound: without its pods, it would be a wild one. */
#define SOURCE_WITHOUT_PODS "may not list pods"
const struct cluster *source_counted(struct source *source, const char **why);
/* The same for the Deployments of a cluster that is followed. */
const struct deployments *source_deployments(struct source *source, const char **why);
/* A snapshot has no age. */
struct live_status source_status(const struct source *source);
