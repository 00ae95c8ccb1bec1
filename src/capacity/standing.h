/* What decides whether a pod may be preempted or moved, and where it could go. */
#pragma once

#include "capacity/query.h"
#include "capacity/store.h"

enum standing_flag {
	STANDING_DAEMON = 1,
	STANDING_MIRROR = 2,
	STANDING_BARE = 4, /* no controller would make it again */
	STANDING_UNREADY = 8,
	STANDING_PROTECTED = 16,   /* an annotation asks autoscalers not to evict it */
	STANDING_NO_PRIORITY = 32, /* it names a class that is not known, and has no value of its own */
};

/* It belongs to its node, and a drain leaves it there. */
#define STANDING_OF_NODE (STANDING_DAEMON | STANDING_MIRROR)

struct standing {
	int32_t priority;
	uint32_t flags;
};

struct standing standing_of(const struct cluster *cluster, const struct pod_row *row);
/* The value of a class. The two built-in ones are known even where the classes are not. */
bool standing_class_value(const struct cluster *cluster, const char *class, int32_t *ret);

/* The priorities of many pods, each looked up once for all that share a facet. */
struct priorities {
	const struct cluster *cluster;
	int64_t *by_facet; /* shifted to be positive; 0 until it is looked up */
	bool guessed;      /* one was not known, and was taken to be the lowest */
};

struct priorities priorities_begin(struct arena *arena, const struct cluster *cluster);
int32_t priorities_of(struct priorities *priorities, const struct pod_row *row);

/* The outline of a bound pod has what restricts its choice of node. That of a pending pod is the pod with all
 * that scheduling reads, and its status. */
json_t *standing_outline(const struct cluster *cluster, const struct pod_row *row);

/* The record of a PodDisruptionBudget. */
struct disruption_budget {
	struct selector pods;
	int64_t allowed;
	struct strings disrupted; /* pods whose eviction `allowed` has been charged for */
	bool spares_unready;      /* an unready pod may be evicted whatever is allowed */
};

store_parser standing_parse_budget;

/* These fill in FACET_STANDING. Replicas of one template get the same bytes. */
void standing_pack_pod(struct buf *facet, struct jv pod);
void standing_pack_pending(struct buf *facet, struct jv pod);
/* The same for the replicas that a query is about. */
void standing_pack_reserved(struct buf *facet, const struct query *query);
