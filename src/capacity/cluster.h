/*
 * What one cluster holds, kept current an object at a time and in any order: a pod may come
 * before its node. Queries only read it, and visit no pod but those that a workload's selectors pick.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "capacity/kinds.h"
#include "model/resources.h"
#include "model/selector.h"

/* So many resource names get a column, and as many again if nodes have them. The rest are counted when a
 * workload asks for one, and are in no summary. */
#define CLUSTER_COLUMNS 1024

struct cluster;

struct cluster *cluster_new(void);
/* It takes changes of its own, and may outlive the original or go to another thread. */
struct cluster *cluster_copy(const struct cluster *cluster);
void cluster_free(struct cluster *cluster);

static inline void cluster_drop(struct cluster **cluster)
{
	cluster_free(*cluster);
}
#define AUTO_CLUSTER __attribute__((cleanup(cluster_drop)))

/* --- Changes. `object` needs no `kind`, and nothing of it is kept. --- */

/* Adds or replaces. An object that cannot be read fails, and counts as absent until it is next
 * set or deleted; meanwhile answers are upper bounds (or unknown, for a node). */
int cluster_set(struct cluster *cluster, enum cluster_kind kind, struct jv object, struct err *err);
/* The same for an object that is yet to be created. A snapshot may have left its kind out: it says nothing of
 * that. */
int cluster_add(struct cluster *cluster, enum cluster_kind kind, struct jv object, struct err *err);
void cluster_delete(struct cluster *cluster, enum cluster_kind kind, struct jv object);

/* The end of a list drops every object of the kind that was not set since its latest begin. */
void cluster_list_begin(struct cluster *cluster, enum cluster_kind kind);
void cluster_list_end(struct cluster *cluster, enum cluster_kind kind);

/* The kind may not be listed: drops its objects, and until its next list ends makes the answers
 * that depend on it upper bounds (or unknown, for nodes). */
void cluster_forbid(struct cluster *cluster, enum cluster_kind kind);
bool cluster_forbidden(const struct cluster *cluster, enum cluster_kind kind);
/* Some objects of the kind may be missing: it is forbidden, or one could not be read. */
bool cluster_incomplete(const struct cluster *cluster, enum cluster_kind kind);
/* Whether the cluster itself, and not only cluster_add, has given an object of the kind or a list of them. */
bool cluster_has_seen(const struct cluster *cluster, enum cluster_kind kind);
/* For any kind but nodes and pods. */
bool cluster_has(const struct cluster *cluster, enum cluster_kind kind, const char *namespace,
                 const char *name);

/* NULL if the cluster can be counted. Else one line that says why not, valid until the next change. */
const char *cluster_why_unknown(const struct cluster *cluster);

/* Makes every count an upper bound, for this reason. */
void cluster_doubt(struct cluster *cluster, const char *why);

/* --- Nodes, by slot. Slots, names and columns are valid until the next change. --- */

enum node_flag {
	NODE_PRESENT = 1, /* else the slot holds no node: skip it */
	NODE_READY = 2,
	NODE_CORDONED = 4,
};

size_t cluster_node_slots(const struct cluster *cluster);
/* An enum node_flag mask for each slot. */
const uint8_t *cluster_node_flags(const struct cluster *cluster);
const char *cluster_node_name(const struct cluster *cluster, size_t slot);

/* One resource over all slots, in resource_amount()'s units. Each pod requests one of "pods". */
struct cluster_column {
	const char *name;
	size_t advertisers; /* nodes whose allocatable names it, if only as 0 */
	int64_t *allocatable;
	/* By pods bound to the slot that have not finished, also where their node is gone. */
	__int128 *requested;
	int64_t *free; /* allocatable less requested: negative when overcommitted */
};

size_t cluster_column_count(const struct cluster *cluster);
/* In no particular order. */
const struct cluster_column *cluster_column_at(const struct cluster *cluster, size_t index);
/* NULL if the resource has no column. */
const struct cluster_column *cluster_column(const struct cluster *cluster, const char *name);
/* The same, but one is made in the arena for a resource that has none. NULL if no node or bound pod names it.
 */
const struct cluster_column *cluster_column_of(struct arena *arena, const struct cluster *cluster,
                                               const char *name);

/* The list behind a pod row's `requests` or a node row's `allocatable`. Its names are the cluster's. */
struct resources cluster_amounts(struct arena *arena, const struct cluster *cluster, uint32_t amounts);

/* --- What admission consults. Strings are valid until the next change. --- */

/* A namespace's gleaner.dev/ annotation, or else its label of that name, or NULL. */
const char *cluster_namespace_setting(const struct cluster *cluster, const char *name, const char *key);

/* One line of a ResourceQuota's status.used, or NULL. */
const struct resource *cluster_quota_used(const struct cluster *cluster, const char *namespace,
                                          const char *quota, const char *key);

struct priority {
	const char *class; /* NULL if it has none */
	int64_t value;
	bool never_preempts;
};

/* What the API server gives a pod that names this class, or none (NULL). False if there is no such class. */
bool cluster_priority(const struct cluster *cluster, const char *class, struct priority *ret);

/* --- Pods. --- */

/* Those bound to a node that have not finished. */
size_t cluster_bound_pods(const struct cluster *cluster);
/* Those of them in one namespace that match, and are not terminating. */
size_t cluster_count_pods(const struct cluster *cluster, const char *namespace,
                          const struct selector *selector);
/* Those that wait for a node and have not finished. */
size_t cluster_pending_pods(const struct cluster *cluster);
/* The requests of pending pods, with their number as "pods". Read them with resource_amount(). */
struct resources cluster_pending_requests(struct arena *arena, const struct cluster *cluster);

/* A pending pod whose PodScheduled condition is False, for the reason Unschedulable. */
struct unschedulable_pod {
	const char *owner_kind, *owner_name, *owner_uid; /* its controller; "" if it has none */
	int64_t since_s;                                 /* Unix time; 0 if it is not known */
};

/* Those of one namespace. Their strings are valid until the next change. */
size_t cluster_unschedulable(struct arena *arena, const struct cluster *cluster, const char *namespace,
                             struct unschedulable_pod **ret);
