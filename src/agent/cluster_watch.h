/* Follows this Node and its pods on the API server, into struct agent. */
#pragma once

#include "kube/informer.h"

struct agent;
struct cluster_watch;

enum watched {
	WATCHED_NODE,
	WATCHED_PODS,
	WATCHED_KINDS,
};

/* `on_change` may be NULL. It is called when the Node, or what its pods hold, may have changed. */
struct cluster_watch *cluster_watch_new(struct agent *agent, void (*on_change)(struct agent *agent));
void cluster_watch_free(struct cluster_watch *watch);

struct kube_informer_status cluster_watch_status(const struct cluster_watch *watch, enum watched kind);
/* "nodes" or "pods". */
const char *watched_name(enum watched kind);
