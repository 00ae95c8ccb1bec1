/* What is kept of the objects of resource.k8s.io, in any of its versions. Quantities are in billionths. */
#pragma once

#include "capacity/store.h"
#include "cel/cel.h"

#define NANO 1000000000

enum {
	CLAIM_DEVICES_MAX = 32,
	CLAIM_CONSUMERS_MAX = 256,
};

/* The nodes that can use a device, its reach, are text: a node's name, a NodeSelector in JSON, or this. */
#define REACH_ALL "*"

static inline bool is_node_name(const char *reach)
{
	return *reach != '*' && *reach != '{';
}

struct portion {
	const char *name;
	__int128 nano;
};

struct portions {
	struct portion *items;
	size_t count;
};

/* How a request for some of a capacity is rounded up. Whatever is absent is negative. */
struct rounding {
	__int128 fallback, min, max, step;
	__int128 *valid;
	size_t valid_count;
};

struct capacity {
	const char *name;
	const struct rounding *rounding; /* or NULL */
	__int128 nano;
};

/* What a device takes of a counter that it shares with others. */
struct draw {
	size_t counter; /* in slice.drawn */
	__int128 nano;
};

/* A device's name in the cluster. */
struct device_id {
	const char *text; /* driver/pool/name */
	uint32_t hash;
};

struct device {
	struct device_id id;
	const char *name, *reach;
	struct cel_device traits;
	struct str shape; /* all of its traits but their values, packed */
	uint64_t differs; /* the entries whose values are not those of the device before; all, for a new shape
	                   */
	struct capacity *capacities;
	struct draw *draws;
	struct taint *taints; /* those that keep claims off */
	size_t capacity_count, draw_count, taint_count;
	const char *uncounted_field; /* or NULL */
	bool binds_to_node;
};

struct slice {
	const char *name, *driver, *pool;
	int64_t generation, pool_slices;
	const char *reach; /* NULL where each device has its own */
	struct device *devices;
	size_t device_count;
	struct portions counters; /* those that it offers, named set/counter */
	struct strings drawn;     /* those that its devices draw on */
};

/* One device of an allocation. */
struct grant {
	struct device_id id;
	bool is_share;
	struct portions consumed; /* by a share */
};

/* A ResourceClaim, or a template for one. */
struct claim {
	const char *spec;  /* its `devices` in JSON; NULL if it ends with the pod that it was made for */
	const char *reach; /* of its allocation; NULL if it has none */
	struct grant *grants;
	size_t grant_count;
	int64_t consumers;
	const char *uncounted_field; /* of its allocation, or NULL */
	bool deleting;
	bool reserved; /* made up for reserved pods */
};

struct device_class {
	struct strings selectors;
	const char *resource; /* the extended resource that it backs, or "" */
	int64_t created_s;
};

struct taint_rule {
	const char *driver, *pool, *device, *class; /* "" for any */
	struct strings selectors;
	struct taint taint;
	bool has_selector;
};

/* fields.c. Errors start with the path of the field at fault. */

struct device_id device_id_of(struct arena *arena, const char *driver, const char *pool, const char *device);
/* Negative if it is absent. */
int quantity_field(struct jv object, const char *key, __int128 *ret, struct err *err);
/* A mapping from names to quantities. */
int portions_parse(struct arena *arena, struct jv object, const char *key, struct portions *ret,
                   struct err *err);
/* Reads nodeName, nodeSelector and allNodes. NULL if it has none of them. */
int reach_parse(struct arena *arena, struct jv object, const char **ret, struct err *err);
/* The expressions in object.selectors. One of another kind than CEL gives "". */
int selectors_parse(struct arena *arena, struct jv object, struct strings *ret, struct err *err);
int device_taint_parse(struct arena *arena, struct jv object, struct taint *ret, struct err *err);
bool device_taint_blocks(const struct taint *taint);
/* The first field that is set and is not among `known`, which end with NULL; else NULL. */
const char *other_field(struct arena *arena, struct jv object, const char *const *known);
const char *json_text_of(struct arena *arena, struct jv value);

/* slices.c */
int slice_parse(struct jv object, struct stored *into, struct err *err);
