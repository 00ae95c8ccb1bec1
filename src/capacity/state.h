/* The inside of a cluster, shared by the files that keep it and those that query it. */
#pragma once

#include "base/buf.h"
#include "base/map.h"
#include "capacity/cluster.h"
#include "capacity/label_index.h"
#include "model/workload.h"

/* Which object a change is about. */
struct object_id {
	const char *namespace; /* "" for a kind that has none */
	const char *name;
	struct str key; /* both */
};

struct node_row {
	uint32_t allocatable; /* in cluster.amounts */
	uint32_t epoch;
};

/*
 * Bound pods that no selector can tell apart form a group, and the groups are what is indexed. Whatever else
 * a query asks of them is indexed as a label too, under a key that no real label can have.
 */
#define GROUP_NAMESPACE " namespace"
#define GROUP_TERMINATING " terminating"
#define GROUP_ANTI_AFFINITY " anti-affinity" /* the value is a term; see group_anti_affinity_key */
#define GROUP_HOLDS_MORE " more "            /* and a resource; see pods_held_by_version */

/* Nodes have such labels too. */
#define NODE_FEATURE                                                                                         \
	" feature "         /* and the name of one that it declares; NODE_FEATURE alone: it declares any */
#define NODE_MINOR " minor" /* of its kubelet's version */
/* On a group or a node. The value is the field's path. */
#define INDEX_UNKNOWN_FIELD " unknown-field"

struct group_row {
	uint32_t first_pod;
	uint32_t nominees; /* pending pods that hold the group, and are not in its list */
};

/* What else is kept of a bound pod. Each facet is bytes that one part packs and reads; equal ones are shared.
 */
enum pod_facet {
	FACET_VOLUMES,  /* volumes/volumes.h */
	FACET_DEVICES,  /* devices/devices.h */
	FACET_STANDING, /* standing.h */
	POD_FACETS,
};

struct pod_row {
	uint32_t node;     /* 0 while it is pending */
	uint32_t requests; /* in cluster.amounts */
	uint32_t epoch;
	uint32_t facets[POD_FACETS]; /* in cluster.facets; 0 for an empty one */
	uint32_t started_s;          /* status.startTime, in Unix time; 0 if it has none */
	union {
		struct {
			uint32_t group, previous, next;
		};
		uint32_t pending_index;
	};
};

/* See nominated.h. */
struct nomination {
	uint32_t node; /* 0 if the pod is not nominated */
	uint32_t group;
	int32_t priority;
	bool certain;
};

struct pending_pod {
	uint32_t pod;
	uint32_t owner; /* in cluster.owners; 0 unless it is unschedulable */
	int64_t since_s;
	struct nomination nomination;
};

struct amounts_row {
	int64_t pending_pods;
};

/* What a bound pod means to the others. Start from POD_TRAITS. */
struct pod_traits {
	const char *namespace;
	struct labels labels; /* in the scratch arena; it is appended to */
	struct host_ports host_ports;
	struct pod_terms anti_affinity;
	bool terminating;
	struct buf facets[POD_FACETS];
};

#define POD_TRAITS(own_namespace)                                                                            \
	{                                                                                                    \
		.namespace = (own_namespace), .facets = {                                                    \
			[0 ... POD_FACETS - 1] = { .limit = PTRDIFF_MAX }                                    \
		}                                                                                            \
	}

static inline void pod_traits_free(struct pod_traits *traits)
{
	for (int facet = 0; facet < POD_FACETS; facet++)
		buf_free(&traits->facets[facet]);
}
#define AUTO_POD_TRAITS __attribute__((cleanup(pod_traits_free)))

struct kind_state {
	uint32_t epoch; /* goes up when a list begins; each object keeps the one in which it was last set */
	bool forbidden, seen;
	struct intern unreadable; /* keys; see cluster.c for the rows */
	struct map policies;      /* see policies.h */
	struct intern stored;     /* see store.h */
};

struct cluster {
	struct kind_state kinds[KIND_COUNT];

	struct intern nodes; /* names, held by the node and by its pods; the id is the slot */
	size_t slot_cap;
	uint8_t *node_flags;
	uint32_t *node_taints;    /* in taint_sets; 0 for none */
	struct intern taint_sets; /* key, value and effect of each taint that keeps pods off, terminated */
	struct label_index node_labels;

	struct intern amounts; /* lists of resources, packed */
	VEC(struct column *) columns;
	struct map columns_by_name;
	struct intern rare_names; /* of the resources that have no column, held by the nodes and bound pods
	                             that name them */

	struct intern pods;   /* keys */
	struct intern groups; /* label pairs */
	struct label_index group_labels;
	struct intern facets;
	VEC(struct pending_pod) pending;
	size_t nominated_pods;
	struct intern owners; /* namespace, kind, name and uid, terminated */
	size_t reserved_pods;
	char doubt[200]; /* see cluster_doubt; "" if there is none */

	struct arena scratch; /* for one change */
};

/* For the strings of taint_sets and owners: returns the one at *cursor and steps past it. */
static inline const char *next_packed(const char **cursor)
{
	const char *text = *cursor;

	*cursor += strlen(text) + 1;
	return text;
}

/* columns.c */

/* Packs a list, and holds it in cluster.amounts. */
uint32_t amounts_hold(struct cluster *cluster, const struct resources *list);
/* The amount of one resource in such a list; -1 if it does not name it. */
int64_t amounts_find(const struct cluster *cluster, uint32_t amounts, const char *name);
/* `sign` is 1 or -1. */
void columns_add_allocatable(struct cluster *cluster, uint32_t slot, uint32_t amounts, int sign);
void columns_add_requested(struct cluster *cluster, uint32_t slot, uint32_t amounts, int sign);
/* Makes room in every array that is indexed by slot. */
void columns_grow(struct cluster *cluster);
void columns_unshare(struct cluster *cluster);
void columns_free(struct cluster *cluster);

/* nodes.c */

int nodes_set(struct cluster *cluster, const struct object_id *id, struct jv node, struct err *err);
void nodes_delete(struct cluster *cluster, const struct object_id *id);
/* Each sweep drops the objects that were not set in the current epoch. */
void nodes_sweep(struct cluster *cluster);
/* Holds the slot of a node, which need not exist. */
uint32_t nodes_hold(struct cluster *cluster, struct str name);
/* The highest minor version of Kubernetes among the kubelets, or 0 if none says. The scheduler is no older.
 */
int cluster_newest_kubelet(const struct cluster *cluster);

/* node_filters.c */

/* Clears the mask of slots for the nodes that the affinity, if it is required, does not select. */
void nodes_select(const struct cluster *cluster, const struct node_affinity *affinity, uint8_t *mask);

/* pods.c */

int pods_set(struct cluster *cluster, const struct object_id *id, struct jv pod, struct err *err);
void pods_delete(struct cluster *cluster, const struct object_id *id);
void pods_sweep(struct cluster *cluster);
/* These two take an id in cluster.pods. Only a bound pod can move. */
void pods_remove(struct cluster *cluster, uint32_t pod);
void pods_move(struct cluster *cluster, uint32_t pod, uint32_t slot);
/* Binds made-up pods: counts[slot] of them to each node. */
void pods_reserve(struct cluster *cluster, struct pod_traits *traits, struct resources requests,
                  const int32_t *counts);

/* The columns count resizes as schedulers before WHOLE_POD_MINOR do. This corrects `free`, a resource's
 * amount for each slot, if the cluster is newer. */
const int64_t *pods_held_by_version(struct arena *arena, const struct cluster *cluster, const char *resource,
                                    const int64_t *free);

static inline struct pod_row *pod_row(const struct cluster *cluster, uint32_t pod)
{
	return intern_row(&cluster->pods, pod);
}

static inline struct str pod_facet(const struct cluster *cluster, const struct pod_row *row,
                                   enum pod_facet facet)
{
	return row->facets[facet] ? intern_text(&cluster->facets, row->facets[facet]) : STR("");
}

/* groups.c */

/* These append to the labels of a pod or a node. */
void index_label(struct arena *arena, struct labels *labels, const char *key, const char *value);
void index_unknown_fields(struct arena *arena, struct labels *labels, const struct strings *paths);

uint32_t group_hold(struct cluster *cluster, struct pod_traits *traits);
void group_release(struct cluster *cluster, uint32_t group);
/* A mask of all groups. */
uint8_t *groups_all(struct arena *arena, const struct cluster *cluster);
/* A mask of the groups in one namespace that match and are not terminating. */
uint8_t *groups_staying(struct arena *arena, const struct cluster *cluster, const char *namespace,
                        const struct selector *selector);
/* How many pods of the groups in the mask each slot has. */
int32_t *groups_count(struct arena *arena, const struct cluster *cluster, const uint8_t *mask);
/* The key whose values are the addresses on which groups hold this port. */
const char *group_port_key(struct arena *arena, const struct host_port *port);
/* The key of the terms that match only pods with this label. Other terms are under GROUP_ANTI_AFFINITY. */
const char *group_anti_affinity_key(struct arena *arena, struct label label);
/* The term that a value under such a key stands for. It lists its namespaces, or has a selector for them. */
struct pod_term group_unpack_term(struct arena *arena, const char *value);
