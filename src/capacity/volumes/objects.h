/* The records of the storage kinds. A string is "" where its field is absent, unless it says otherwise. */
#pragma once

#include "capacity/store.h"

struct persistent_volume {
	const char *name;
	struct storage_terms terms; /* its class is never NULL */
	struct labels labels;
	struct node_affinity affinity;
	const char *driver, *handle; /* for a source that is built in, those that it migrates to */
	enum disk_kind disk;
	struct {
		const char *namespace, *name, *uid;
	} claim_ref;
	bool available, terminating;
	bool reach_unknown; /* a reservation made it up, and its provisioner may give it any node affinity */
};

struct volume_claim {
	struct claim_spec spec;
	const char *uid, *selected_node;
	bool has_status; /* else it comes with the workload, and no controller has seen it */
	bool bound, lost, terminating;

	/* A reservation made it up: the volume that it names is taken, or else so much of this capacity. */
	bool reserved;
	const char *capacity; /* the key of a CSIStorageCapacity, or NULL */
	bool has_pod;         /* its ordinal is taken */
};

struct storage_class {
	const char *name;
	const char *provisioner; /* "" if it provisions nothing */
	const char *driver;      /* the provisioner as a CSI driver; "" if it cannot be one */
	struct node_affinity allowed_topologies;
	bool waits; /* for the first consumer */
	bool is_default;
	int64_t created_s;
};

struct node_driver {
	const char *name;
	struct strings topology_keys;
	int64_t attach_limit; /* INT64_MAX if it has none */
};

struct csi_node {
	struct node_driver *drivers;
	size_t driver_count;
	unsigned migrated; /* a bit for each enum disk_kind */
};

struct csi_driver {
	bool attaches, reports_capacity;
	bool required_on_node; /* preventPodSchedulingIfMissing */
};

struct storage_capacity {
	const char *key, *class;
	struct selector topology;
	int64_t bytes;         /* INT64_MAX if only the largest volume is given */
	int64_t largest_bytes; /* of one volume */
};

struct volume_attachment {
	const char *driver, *node, *volume;
};

/* What a source that is built into Kubernetes has become. All are NULL for one that has not migrated. */
struct migration {
	const char *plugin, *driver;
	const char *zone_key; /* NULL if its topology is not translated */
};

extern const struct migration migrations[DISK_KINDS];

/* What its CSI driver calls a disk. `labels` are its PersistentVolume's. */
const char *migrated_handle(struct arena *arena, const struct disk *disk, const struct labels *labels);

#define ZONE_LABEL "topology.kubernetes.io/zone"
#define REGION_LABEL "topology.kubernetes.io/region"
#define BETA_ZONE_LABEL "failure-domain.beta.kubernetes.io/zone"
#define BETA_REGION_LABEL "failure-domain.beta.kubernetes.io/region"

/* `key` is "namespace/name", or the name for a kind that has no namespace. NULL if there is none. */
const void *storage_record(const struct cluster *cluster, enum cluster_kind kind, struct str key);
/* NULL if the node, which may be NULL, lacks it. */
const struct node_driver *csi_node_driver(const struct csi_node *node, const char *driver);
