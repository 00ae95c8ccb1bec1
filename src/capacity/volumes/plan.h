/* What one query learns about its pod's volumes, shared by the files of this directory. */
#pragma once

#include "capacity/volumes/node_sets.h"
#include "capacity/volumes/objects.h"
#include "capacity/volumes/volumes.h"

enum claim_state {
	CLAIM_UNKNOWN, /* it is left out of the count */
	CLAIM_STUCK,   /* no pod that uses it can be scheduled */
	CLAIM_BOUND,   /* or the controller has only one volume to bind it to */
	CLAIM_UNBOUND,
};

struct volume_list {
	const struct persistent_volume **items;
	size_t count;
};

/* A claim as the replicas would meet it. */
struct claim_use {
	const char *name;
	const char *title;                 /* "claim data", for sentences */
	const struct volume_claim *record; /* NULL if it is yet to be made from a template */
	struct claim_spec spec;            /* with the default class filled in */
	const struct storage_class *class; /* or NULL */
	bool ephemeral;

	enum claim_state state;
	const char *why;                        /* it is stuck */
	const struct persistent_volume *volume; /* it is bound to */
	struct volume_list matches;             /* while it is unbound: free volumes, smallest first */
	const char *driver, *handle;            /* that it attaches as; the driver is "" if it does not */

	/* If it is shared and unbound: where it can get a volume, and which nodes would reach a new one. */
	struct pool *pools;
	size_t pool_count;
	struct strings topology_keys;
	bool reach_unknown;
};

/* Free volumes and capacity of one class that the same nodes reach. */
struct pool {
	const struct node_set *nodes;
	struct volume_list volumes; /* smallest first */
	const struct storage_capacity *capacity;
	int64_t bytes, largest_bytes; /* that are left of the capacity */
	bool mixed;                   /* it has more than one capacity */
	int64_t replicas;             /* that it serves */
};

/* Where the claims of one class, which each replica has for itself, can get their volumes. */
struct supply {
	struct claim_use **claims; /* smallest first */
	size_t claim_count;
	struct pool *pools;
	size_t pool_count;
	const struct node_set *endless; /* the nodes on which they are provisioned without limit */
	bool overlapping;               /* a node is in several pools: `replicas` then counts claims */

	const struct node_set *nodes; /* that can serve a replica */
	int64_t *per_node, total;     /* bounds on replicas; INT64_MAX where there is none */
	struct fit_limit limit;
};

/* A replica of a StatefulSet whose claims exist already, or have a volume waiting for them. */
struct ordinal {
	int64_t position; /* among the replicas that are yet to run, from 0 */
	const struct node_set *nodes;
	const char *limit; /* what is blamed if it has no room */
};

struct claim_quota {
	const char *quota, *key;
	int64_t free; /* less `once` */
	int64_t once; /* for the claims that come with the workload */
	int64_t each; /* for each replica */
};

struct volume_plan {
	struct query *query;
	const struct cluster *cluster;
	struct arena *arena;
	struct node_sets sets;
	struct map reaches;                /* a volume's constraints as text, to its node set */
	const struct csi_node **csi_nodes; /* by slot; see plan_csi_nodes */

	/* Filled by the first claim that is unbound. */
	bool surveyed;
	struct volume_list free_volumes; /* smallest first */
	struct map promised;             /* a claim's name, to the volume that waits for it */
	struct map reserved_bytes;       /* a capacity's key, to an int64_t */

	struct claim_use *shared, *own; /* by all replicas, and made from a template for each */
	size_t shared_count, own_count;
	const struct node_set
		*first_nodes;  /* where the replica that binds the shared claims can go; or NULL */
	const uint32_t *cells; /* by slot: the others follow it to nodes with its number; or NULL */
	struct supply *supplies;
	size_t supply_count;
	struct claim_quota *quotas;
	size_t quota_count;

	struct ordinal *ordinals;
	size_t ordinal_count;
	int64_t *running; /* the ordinals whose pods have a node, ascending */
	size_t running_count;
	struct strings odd_drivers; /* through which those ordinals attach more or less than new ones */
	/* With ordinals: bounds on the other replicas, whose claims are all new. */
	struct {
		int64_t *per_node, total;
		bool exact;
		struct fit_limit limit;
	} fresh;
};

/* volumes.c */

/* Makes the count an upper bound beyond `sure` replicas. The text is a sentence. */
void plan_doubt(struct volume_plan *plan, int64_t sure, const char *format, ...)
	__attribute__((format(printf, 3, 4)));
/* False, and the count is an upper bound, if objects of the kind may be missing. A snapshot is taken to have
 * left the kind out if it is `expected` and there is none. */
bool plan_knows(struct volume_plan *plan, enum cluster_kind kind, bool expected);
void plan_narrow(struct volume_plan *plan, const struct node_set *nodes, struct fit_limit limit);
/* An element is NULL for a node that has none. */
const struct csi_node **plan_csi_nodes(struct volume_plan *plan);

/* claims.c */

/* `template` is NULL for a claim that a pod names. `name` is NULL for any replica's claim from the template.
 */
struct claim_use claim_resolve(struct volume_plan *plan, const char *name,
                               const struct claim_template *template);
/* Fills the plan's lists of volumes, once. */
void claims_survey(struct volume_plan *plan);
/* Whether a free volume would do. */
bool claim_matches(const struct claim_use *claim, const struct persistent_volume *volume);
/* The claim that a StatefulSet's template makes for an ordinal. */
const char *claim_name_of(struct volume_plan *plan, const char *template, int64_t ordinal);

static inline bool claim_waits(const struct claim_use *claim)
{
	return claim->class && claim->class->waits;
}

static inline bool claim_is_provisioned(const struct claim_use *claim)
{
	return claim->class && *claim->class->provisioner;
}

static inline bool is_for_one_node(unsigned access_modes)
{
	return !(access_modes & (READ_ONLY_MANY | READ_WRITE_MANY));
}

/* reach.c */

enum reach_check {
	REACH_TO_BIND,   /* its node affinity alone */
	REACH_EPHEMERAL, /* as the node's CSI driver reads that */
	REACH_BOUND,     /* and its zone labels */
};

const struct node_set *volume_reach(struct volume_plan *plan, const struct persistent_volume *volume,
                                    enum reach_check check);
/* False if it is not known which node labels limit the volumes that the class provisions. */
bool class_topology_keys(struct volume_plan *plan, const struct storage_class *class, struct strings *ret);
/* The nodes for which a volume for the claim could be provisioned, capacity aside. */
const struct node_set *provisioning_nodes(struct volume_plan *plan, const struct claim_use *claim);

/* supply.c */

/* For unbound claims of one class that one pod needs together. */
struct supply supply_find(struct volume_plan *plan, struct claim_use **claims, size_t count);
/* The smallest of its volumes that would do, or NULL. */
const struct persistent_volume *pool_smallest(const struct pool *pool, const struct claim_use *claim);
bool pool_has_capacity(const struct pool *pool, const struct claim_use *claim);
/* Takes a volume for the claim from the pool, or else capacity: then *ret is NULL. False if it has neither.
 */
bool pool_take(struct pool *pool, const struct claim_use *claim, const struct persistent_volume **ret);

/* own_claims.c */

void find_own_supplies(struct volume_plan *plan);
void limit_by_own_claims(struct volume_plan *plan);

/* shared_claims.c */

void limit_by_shared_claims(struct volume_plan *plan);

/* ordinals.c */

void find_ordinals(struct volume_plan *plan);
/* Takes the existing ordinals among counts[slot] replicas off those counts. False if one has no node there.
 */
bool ordinals_assign(const struct volume_plan *plan, int32_t *counts);

/* claim_quota.c */

/* LimitRanges and quotas. */
void admit_claims(struct volume_plan *plan);
void claim_quotas_charge(struct cluster *cluster, const struct volume_plan *plan, int64_t fresh_replicas);

/* facet.c */

enum held_kind {
	HELD_CLAIM = 'c',
	HELD_EPHEMERAL = 'e',
	HELD_DISK = 'd',
	HELD_ATTACHMENT = 'a', /* a volume of a reserved pod's own */
};

/* One volume of a bound pod. */
struct held {
	enum held_kind kind;
	const char *name; /* the claim's key, or the attachment's driver */
	struct disk disk;
};

/* Takes the next off a facet. The arena is for a disk's monitors. */
bool held_next(struct arena *arena, struct str *facet, struct held *ret);
void held_pack(struct buf *facet, const struct held *held);

/* conflicts.c */

void limit_by_conflicts(struct volume_plan *plan);
/* Warns of volumes that attach to one node, if replicas may be bound to others. */
void warn_of_multi_attach(struct volume_plan *plan);

/* attach.c */

void limit_by_attachments(struct volume_plan *plan);
void warn_of_missing_drivers(struct volume_plan *plan);
