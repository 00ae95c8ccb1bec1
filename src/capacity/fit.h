/* How many more replicas of a workload kube-scheduler would bind in a cluster, and why no more. */
#pragma once

#include "capacity/cluster.h"
#include "model/workload.h"

enum fit_accuracy {
	FIT_UNKNOWN,
	FIT_UPPER_BOUND,
	FIT_EXACT,
};

/* The filters come in kube-scheduler's order, and a node is blamed on the first that stops it. */
enum fit_reason {
	FIT_CORDON = 1,
	FIT_NODE_NAME,
	FIT_TAINT,
	FIT_NODE_SELECTOR,
	FIT_NODE_AFFINITY,
	FIT_HOST_PORT,
	FIT_RESOURCE,
	FIT_VOLUME_CONFLICT,
	FIT_VOLUME_LIMIT,
	FIT_VOLUME,
	FIT_TOPOLOGY_SPREAD,
	FIT_POD_AFFINITY,
	FIT_POD_ANTI_AFFINITY,
	FIT_EXISTING_ANTI_AFFINITY,
	FIT_DEVICE,
	FIT_NODE_FEATURE,
	FIT_QUOTA,
	FIT_LIMIT_RANGE,
	FIT_ADMISSION,
	FIT_REASON_END,
};

/* What stops one replica more than the count from going to some of the nodes. */
struct fit_limit {
	enum fit_reason reason;
	const char *resource; /* or NULL */
	const char *detail;   /* the taint, topology key, quota and so on; or NULL */
	int64_t nodes;
};

/* Owns its strings, so it outlives the cluster and the workload. */
struct fit {
	struct arena arena;
	enum fit_accuracy accuracy;
	int64_t replicas; /* 0 when unknown */
	int64_t certain;  /* of those, how many fit whatever is uncounted */
	int64_t pending_pods;
	bool pending_known;
	struct fit_limit *limits; /* most nodes first */
	size_t limit_count;
	struct strings uncounted;         /* why it is an upper bound */
	struct strings uncounted_details; /* sentences that say more, for some of those */
	struct strings warnings;          /* what would keep replicas from starting once they are bound */
	const char *error;                /* why it is unknown */
};

void fit_count(const struct cluster *cluster, const struct workload *workload, struct fit *ret);
/* The same in two thirds of the time, for callers that do not look at `limits`. */
void fit_count_only(const struct cluster *cluster, const struct workload *workload, struct fit *ret);
/* Likewise, and as if no quota could run out. */
void fit_count_nodes(const struct cluster *cluster, const struct workload *workload, struct fit *ret);
/* The answer for a cluster that could not be read. */
void fit_unknown(const char *error, struct fit *ret);
void fit_free(struct fit *fit);
#define AUTO_FIT __attribute__((cleanup(fit_free)))

/*
 * Adds replicas to the cluster as if they had been bound, emptiest node first, and charges them
 * to quotas, so that later counts see neither that room nor a way round their anti-affinity.
 * Returns how many found a node. They cannot be taken back: not for a cluster that is kept live.
 */
int64_t fit_reserve(struct cluster *cluster, const struct workload *workload, int64_t replicas);

/* The same for counts[slot] replicas on each node, whether they fit or not. */
void fit_reserve_on(struct cluster *cluster, const struct workload *workload, const int32_t *counts);

/* Sets ret[slot] to 1 where the node suits the workload if resources, quota and the workload's
 * own replicas are left aside, else to 0. `ret` has cluster_node_slots() elements. */
void fit_suitable_nodes(const struct cluster *cluster, const struct workload *workload, uint8_t *ret);

/* One line of one ResourceQuota that the workload's pods are charged to. */
struct quota_line {
	const void *id; /* the same for the same line, whichever workload asks */
	const char *quota, *key;
	milli_t remaining; /* hard less used; may be negative */
	milli_t charge;    /* for each replica; positive */
};

size_t fit_quota_lines(struct arena *arena, const struct cluster *cluster, const struct workload *workload,
                       struct quota_line **ret);

/* Why the API server would not create one more replica, whatever room there is. NULL if it would. */
const char *fit_refusal(struct arena *arena, const struct cluster *cluster, const struct workload *workload);

/* The same for a replica that takes the place of a batch pod, which gives back its share of every quota but
 * those on CPU and memory. */
const char *fit_refusal_in_place(struct arena *arena, const struct cluster *cluster,
                                 const struct workload *workload);

/* The lowest bound on requests of a resource among the quotas whose scopes take the workload in, even if
 * the API server does not count that resource. */
struct quota_bound {
	const char *quota; /* NULL if there is none; valid until the cluster changes */
	int64_t amount;    /* in resource_amount()'s units */
};

struct quota_bound fit_quota_bound(const struct cluster *cluster, const struct workload *workload,
                                   const char *resource);
