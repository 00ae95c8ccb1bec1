/* Where each cluster's state comes from: a snapshot, or an API server read once or followed. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct cluster;
struct err;
struct event_base;
struct kube_client;
struct kubeconfig;
struct live;

struct source {
	char *name;
	struct kube_client *client; /* NULL for a snapshot, or for a context that is unusable */
	bool is_snapshot;

	/* The rest is private. */
	struct cluster *cluster;
	struct live *live;
	char *setup_error;
};

/* Clusters in the order they were named, on one event loop. Names are unique. */
struct sources {
	struct event_base *base;
	struct source **items;
	size_t count;
};

/* The cluster's state, or NULL when it is unknown: then `why` (may be NULL) gets the cause, one
 * printable line that is valid until the next call for this source. */
struct cluster *source_cluster(struct source *source, const char **why);

/* NULL if no cluster has that name. */
struct source *sources_find(const struct sources *sources, const char *name);

void sources_clear(struct sources *sources);
#define AUTO_SOURCES __attribute__((cleanup(sources_clear)))
