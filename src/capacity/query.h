/* One question to one cluster. Each step narrows where the replicas can go, and notes why. */
#pragma once

#include "capacity/fit.h"
#include "capacity/replica_range.h"
#include "capacity/state.h"

/* What a count leaves out. A kind of object is named by its plural. */
#define UNCOUNTED_VOLUMES "volumes"
#define UNCOUNTED_CLAIMS "resource-claims"
#define UNCOUNTED_SCHEDULER "other-scheduler"
#define UNCOUNTED_GATES "scheduling-gates"
#define UNCOUNTED_NODE_NAME "node-name"
#define UNCOUNTED_GENERATED_LABELS "generated-labels"
#define UNCOUNTED_LIMIT_RANGE_ORDER "limit-range-order"
#define UNCOUNTED_MIXED_SNAPSHOT "mixed-snapshot"
#define UNCOUNTED_QUOTA_USAGE "quota-usage"
#define UNCOUNTED_SCHEDULING_ORDER "scheduling-order"
#define UNCOUNTED_NOMINATED "nominated-pods"
#define UNCOUNTED_UNKNOWN_FIELDS "unknown-fields"
#define UNCOUNTED_NODE_FEATURES "node-features"
#define UNCOUNTED_POD_GROUP "pod-group"
#define UNCOUNTED_EXISTING "existing-object"
#define UNCOUNTED_VERSION "kubernetes-version"

/* Something that each node has only so much of, and that every replica there uses up. */
struct need {
	const char *name;       /* the same for the same thing, whichever workload asks */
	int64_t amount;         /* for each replica; positive */
	const int64_t *free;    /* for each slot; NULL if no node has any */
	struct fit_limit limit; /* what is blamed where it runs out */
};

/* The same for something that the cluster as a whole has only so much of. */
struct shared_need {
	const char *name;
	int64_t amount, free;
	struct fit_limit limit;
};

/* What one filter says of every node, whatever the others say. */
struct finding {
	uint8_t cause;
	const uint8_t *passes; /* a mask of nodes */
	/* If running pods are the reason, a mask of their groups, and the label in whose domains they count.
	 * No label stands for their own node. */
	const uint8_t *groups;
	const char *topology_key;
};

/* The first replica ties all others to its domain, as when they share a claim that is made where it lands. */
struct gathering {
	const uint32_t *domains; /* for each slot */
	struct fit_limit limit;  /* what is blamed outside that domain */
	const char *name;        /* the same for the same claim, whichever workload asks; or NULL */
};

enum {
	BLAME_NONE,
	BLAME_NO_NODE, /* the slot is empty */
	BLAME_FIRST,
};

struct query {
	struct arena arena;
	const struct cluster *cluster;
	struct strings uncounted, uncounted_details;
	int64_t sure_up_to; /* what is left out cannot stop this many replicas */
	struct strings warnings;

	/* The pod that admission would store. It shares arrays with the workload: replace them,
	 * never append. */
	struct workload pod;
	struct resources requests, limits;
	struct fit_limit refusal; /* its reason is 0 if the pod is admitted */
	struct priority priority;
	bool priority_unknown;

	/* Set before query_filter() if no other pods are placed with these, and at most `allowed` of them. */
	bool alone;
	int64_t allowed;
	struct nominations *nominations; /* see nominated.h; NULL if there are none */

	size_t slots;
	uint8_t *blame; /* for each slot, an index into `causes`; BLAME_NONE while it takes replicas */
	struct fit_limit *causes; /* at most 256 */
	size_t cause_count;
	uint8_t *tolerated, *selected; /* masks of nodes by taints, and by selector and affinity */
	int32_t *fitting;              /* how many replicas each node would take if it were the only one */
	struct need *needs;
	size_t need_count;
	struct shared_need *shared_needs;
	size_t shared_need_count;

	/* Set before query_filter() to learn every cause and not only the first. Filters and needs then leave
	 * all nodes open, and what would have narrowed them becomes a finding. Taints and cordons are left
	 * out. */
	bool surveying;
	struct finding *findings;
	size_t finding_count;

	/* How the replicas limit each other. */
	struct rule *rules;
	size_t rule_count;
	bool gathers; /* they have affinity to each other and to no other pod, so the first decides where all
	                 go */

	struct gathering *gatherings;
	size_t gathering_count;
	struct volume_plan *volumes; /* NULL if the pod has none */

	struct topology *topologies;
	size_t topology_count;
	enum {
		REVISION_UNCHECKED,
		REVISION_NEW,
		REVISION_UNCERTAIN
	} revision;
};

/* Admits the pod. */
void query_begin(struct query *query, const struct cluster *cluster, const struct workload *workload);
void query_free(struct query *query);
#define AUTO_QUERY __attribute__((cleanup(query_free)))

/* Runs every filter on a pod that was admitted. That gives `fitting`, the needs and the rules. */
void query_filter(struct query *query);

/* Makes the count an upper bound. `detail` is a sentence that gives the cause, or NULL; it is copied. */
void query_leave_out(struct query *query, const char *name, const char *detail);
/* The same for something that cannot stop the first `replicas`. */
void query_leave_out_beyond(struct query *query, int64_t replicas, const char *name, const char *detail);
/* A sentence about what would keep replicas from starting once they are bound. It is copied. */
void query_warn(struct query *query, const char *warning);
bool query_left_out(const struct query *query, const char *name);

/* The count needs objects of this kind, and some may be missing. */
static inline void query_lack(struct query *query, enum cluster_kind kind)
{
	query_leave_out(query, cluster_kinds[kind].plural, NULL);
}

static inline bool query_lacks(const struct query *query, enum cluster_kind kind)
{
	return query_left_out(query, cluster_kinds[kind].plural);
}

/* Lowers each node's `fitting` to what the need allows. What both point to must last as long as the query. */
void query_need(struct query *query, struct need need);
void query_need_shared(struct query *query, struct shared_need need);
/* How many replicas the shared needs allow, and which is the tightest; INT64_MAX and NULL if there is none.
 */
int64_t query_shared_room(const struct query *query, const struct shared_need **ret_tightest);
/* Counts the nodes that are still open under the needs that run out on them. */
void blame_needs(struct query *query);

/* Only the first refusal is kept. */
void query_refuse(struct query *query, enum fit_reason reason, const char *resource, const char *detail);
/* An index into `causes`. The strings must last as long as the query. */
uint8_t query_cause(struct query *query, enum fit_reason reason, const char *resource, const char *detail);
/* Rules out the nodes that are still open, have room and are not in the mask. */
void query_narrow(struct query *query, const uint8_t *mask, uint8_t cause);
/* The same where running pods are the reason: see struct finding. */
void query_narrow_by_pods(struct query *query, const uint8_t *mask, uint8_t cause, const uint8_t *groups,
                          const char *topology_key);

/* fit.c: the count and its limits, for a query that was refused or filtered. */
void query_conclude(struct query *query, const struct quota_line *lines, size_t line_count, struct fit *ret);

/* admission.c: defaults, RuntimeClass, PriorityClass, LimitRange. */
void admit(struct query *query);

/* quota.c */
size_t quota_lines(struct query *query, struct quota_line **ret);
/* How many replicas the quotas allow, and which line is the tightest; INT64_MAX and NULL if there is none. */
int64_t quota_room(const struct quota_line *lines, size_t count, const struct quota_line **ret_tightest);
void quota_charge(struct cluster *cluster, const char *namespace, const struct quota_line *lines,
                  size_t count, int64_t replicas);
/* Charges the objects that the workload makes besides its pods. */
void quota_charge_objects(struct cluster *cluster, struct query *query);

/* doubts.c: after the last filter. */
void weigh_doubts(struct query *query);

/* node_filters.c */

/* Cordons, taints, selectors and host ports. Gives each node that passes room for any number. */
void filter_nodes(struct query *query);
/* Adds a need for each resource, and one for the host ports. */
void limit_by_resources(struct query *query);

/* pod_filters.c */

/* Topology spread, and pod affinity and anti-affinity: rules out nodes, and collects the rules. */
void filter_by_pods(struct query *query);
/* For each slot, a number for its value of the label; 0 if it has none. */
const uint32_t *query_domains(struct query *query, const char *topology_key);

/* count.c */

/* What it points to must last as long as the query. */
static inline void query_gather(struct query *query, struct gathering gathering)
{
	*ARENA_PUSH(&query->arena, query->gatherings, query->gathering_count) = gathering;
}

/* How many replicas the nodes take, quota aside. Blames the nodes that a rule stops. */
struct replica_range count_replicas(struct query *query);
