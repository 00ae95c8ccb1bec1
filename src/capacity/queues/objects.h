/* The records of Kueue's kinds, the same for v1beta1 and v1beta2. A string is "" where its field is absent.
 * Amounts are in resource_amount()'s units. */
#pragma once

#include "capacity/store.h"

#define NO_LIMIT (-1)

struct flavor_quota {
	const char *flavor, *resource;
	int64_t nominal, borrowing_limit, lending_limit;
	int64_t used;
};

/* A role gets one flavor for all the resources of a group. */
struct resource_group {
	struct strings resources, flavors;
};

struct admission_check {
	const char *name;
	struct strings flavors; /* none stands for all */
};

/* A ClusterQueue, or a Cohort, which has only the first few fields. */
struct quota_holder {
	const char *name, *parent;
	struct resource_group *groups;
	size_t group_count;
	struct flavor_quota *quotas; /* by flavor, then resource */
	size_t quota_count;

	struct selector namespaces;
	const char *inactive; /* why, by its own spec or status; or NULL */
	int64_t pending;
	bool strict_fifo, orders_by_usage, shares_fairly;
	bool seeks_own_quota;     /* whenCanBorrow: TryNextFlavor */
	bool stops_at_preemption; /* whenCanPreempt is not TryNextFlavor */
	bool shuns_borrowing;     /* preference: PreemptionOverBorrowing */
	bool preempts_within, reclaims, preempts_to_borrow;
	struct admission_check *checks;
	size_t check_count;

	/* A reservation made it up: it is no queue, but more usage of the one that is named here. */
	const char *charged_to;
};

struct local_queue {
	const char *cluster_queue;
	bool stopped;
};

struct resource_flavor {
	struct labels node_labels;
	struct taint *taints;
	size_t taint_count;
	struct tolerations tolerations;
	const char *topology;
};

/* A Topology's record is a struct strings: the node labels of its levels. */

/* NULL if it has none. */
const struct flavor_quota *holder_quota(const struct quota_holder *holder, const char *flavor,
                                        const char *resource);
void holder_sort_quotas(struct quota_holder *holder);

static inline const void *queue_record(const struct cluster *cluster, enum cluster_kind kind,
                                       const char *name)
{
	const struct stored *object = store_find(cluster, kind, "", name);

	return object ? object->record : NULL;
}
