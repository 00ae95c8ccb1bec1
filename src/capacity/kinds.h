/* The kinds of object that a cluster's state is made of. */
#pragma once

#include <stdbool.h>

enum cluster_kind {
	KIND_NODE,
	KIND_POD,
	KIND_NAMESPACE,
	KIND_RESOURCE_QUOTA,
	KIND_LIMIT_RANGE,
	KIND_RUNTIME_CLASS,
	KIND_PRIORITY_CLASS,
	/* The rest are kept in the store, and only some workloads need them. */
	KIND_PERSISTENT_VOLUME,
	KIND_VOLUME_CLAIM,
	KIND_STORAGE_CLASS,
	KIND_CSI_NODE,
	KIND_CSI_DRIVER,
	KIND_STORAGE_CAPACITY,
	KIND_VOLUME_ATTACHMENT,
	KIND_RESOURCE_CLAIM,
	KIND_CLAIM_TEMPLATE,
	KIND_DEVICE_CLASS,
	KIND_RESOURCE_SLICE,
	KIND_DEVICE_TAINT_RULE,
	KIND_DISRUPTION_BUDGET,
	KIND_CLUSTER_QUEUE,
	KIND_LOCAL_QUEUE,
	KIND_RESOURCE_FLAVOR,
	KIND_COHORT,
	KIND_TOPOLOGY,
	KIND_TRAINING_RUNTIME,
	KIND_CLUSTER_TRAINING_RUNTIME,
	KIND_SERVING_RUNTIME,
	KIND_CLUSTER_SERVING_RUNTIME,
	KIND_COUNT,
};

#define KIND_FIRST_STORED KIND_PERSISTENT_VOLUME

struct cluster_kind_info {
	const char *kind;        /* "Pod" */
	const char *api_version; /* "v1" */
	const char *plural;      /* "pods" */
	bool namespaced;
	const char *older_versions[2]; /* to try where a server lacks `api_version` */
};

extern const struct cluster_kind_info cluster_kinds[KIND_COUNT];

/* KIND_COUNT if it is none of them. Any version of the kind's group will do, and so will none: "". */
enum cluster_kind cluster_kind_of(const char *api_version, const char *kind);
