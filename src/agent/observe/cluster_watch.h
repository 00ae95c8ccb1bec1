/* Follows this Node and its pods on the API server, into the node view. */
#pragma once

#include "kube/informer.h"

struct observation;
struct cluster_watch;

enum watched {
	WATCHED_NODE,
	WATCHED_PODS,
	WATCHED_KINDS,
};

/* With `from_cache` the first lists cost the API server far less, and may be a moment old. */
struct cluster_watch *cluster_watch_new(struct observation *seen, struct kube_client *client,
                                        bool from_cache);
void cluster_watch_free(struct cluster_watch *watch);

struct kube_informer_status cluster_watch_status(const struct cluster_watch *watch, enum watched kind);
/* "nodes" or "pods". */
const char *watched_name(enum watched kind);
