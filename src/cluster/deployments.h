/* Which ReplicaSet is each Deployment's current one. Only objects' metadata is read. */
#pragma once

#include "base/jv.h"
#include "base/map.h"
#include "capacity/cluster.h"

enum owner_kind {
	OWNER_DEPLOYMENT,
	OWNER_REPLICA_SET,
	OWNER_KINDS,
};

extern const struct cluster_kind_info owner_kinds[OWNER_KINDS];

/* All zeros is empty. */
struct deployments {
	struct map owners[OWNER_KINDS]; /* by "namespace/name" */
	unsigned list[OWNER_KINDS];     /* counts lists, to tell which objects the latest one lacked */
};

/* These four are as their namesakes in capacity/cluster.h. */
void deployments_set(struct deployments *deployments, enum owner_kind kind, struct jv object);
void deployments_delete(struct deployments *deployments, enum owner_kind kind, struct jv object);
void deployments_list_begin(struct deployments *deployments, enum owner_kind kind);
void deployments_list_end(struct deployments *deployments, enum owner_kind kind);
void deployments_free(struct deployments *deployments);

/* Counts the pods of a Deployment's current ReplicaSet that have been unschedulable since before
 * `before_ns` on the wall clock. -ENOENT if there is no such Deployment. */
int64_t deployments_unschedulable(const struct deployments *deployments, const struct cluster *cluster,
                                  const char *namespace, const char *name, int64_t before_ns);
