/* The objects that admission consults: namespaces, quotas, limit ranges, and runtime and priority classes. */
#pragma once

#include <stdatomic.h>

#include "capacity/state.h"

#define NAMESPACE_NAME_LABEL "kubernetes.io/metadata.name"

struct limit_range_item {
	bool per_pod; /* else per container */
	struct resources min, max, max_ratio, default_limits, default_requests;
};

struct policy {
	struct arena arena;
	atomic_uint holders;     /* its cluster, and its copies in other clusters */
	struct policy *original; /* whose memory a copy points into */
	struct policy *next;     /* of its kind in its namespace, in the order of their names */

	/* A copy has these from its original. */
	const char *home; /* its namespace or, for a kind that has none, its name */
	const char *name;
	uint32_t epoch;
	union {
		struct {
			struct labels labels;
			struct labels annotations; /* only Gleaner's own */
			bool terminating;
		} namespace;
		struct {
			struct resources hard, used;
			struct selector scopes; /* the keys are the names of scopes */
		} quota;
		struct {
			struct limit_range_item *items;
			size_t count;
			struct resources claim_min, claim_max; /* for each PersistentVolumeClaim */
		} limit_range;
		struct {
			struct resources overhead;
			struct labels node_selector;
			struct tolerations tolerations;
		} runtime_class;
		struct {
			bool is_default, never_preempts;
			int64_t value;
		} priority_class;
	};
};

/* The object of that name or, for a namespaced kind, the first in that namespace. NULL if there is none. */
struct policy *policy_find(const struct cluster *cluster, enum cluster_kind kind, const char *home);
/* Whether a missing object of the kind really does not exist. Every cluster has namespaces and priority
 * classes, so a snapshot without any has left them out. */
bool policies_listed(const struct cluster *cluster, enum cluster_kind kind);

int policies_set(struct cluster *cluster, enum cluster_kind kind, const struct object_id *id,
                 struct jv object, struct err *err);
void policies_delete(struct cluster *cluster, enum cluster_kind kind, const struct object_id *id);
void policies_sweep(struct cluster *cluster, enum cluster_kind kind);
void policies_unshare(struct cluster *cluster, enum cluster_kind kind);
