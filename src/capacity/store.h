/* The objects of every kind from KIND_FIRST_STORED on. Each is parsed once into a record that never changes,
 * so copies of a cluster share it. */
#pragma once

#include <stdatomic.h>

#include "capacity/state.h"

struct stored {
	struct arena arena; /* holds the rest */
	atomic_uint holders;
	const char *namespace; /* "" for a kind that has none */
	const char *name;
	const void *record; /* of the type that its kind's parser makes */
};

/* The rows of kind_state.stored, whose texts are the objects' keys. */
struct stored_row {
	struct stored *object;
	uint32_t epoch;
};

/* Sets into->record. Errors start with the path of the field at fault. */
typedef int store_parser(enum cluster_kind kind, struct jv object, struct stored *into, struct err *err);

/* NULL if there is none. `namespace` is ignored for a kind that has none. */
const struct stored *store_find(const struct cluster *cluster, enum cluster_kind kind, const char *namespace,
                                const char *name);

/* Sets `object`, an existing variable, to each one of the kind, in no order. */
#define STORE_EACH(object, cluster, kind)                                                                    \
	for (uint32_t object##_id = 0; ((object) = store_next(cluster, kind, &object##_id));)
const struct stored *store_next(const struct cluster *cluster, enum cluster_kind kind, uint32_t *id);

static inline size_t store_count(const struct cluster *cluster, enum cluster_kind kind)
{
	return cluster->kinds[kind].stored.count;
}

/* Whether an API server gave the whole list. A snapshot cannot show that it left a kind out. */
static inline bool store_listed(const struct cluster *cluster, enum cluster_kind kind)
{
	return cluster->kinds[kind].epoch && !cluster_incomplete(cluster, kind);
}

/* Stores a record that the caller makes up, as a reservation does: fill in the result's `record`, from its
 * arena. */
struct stored *store_put(struct cluster *cluster, enum cluster_kind kind, const char *namespace,
                         const char *name);

int store_set(struct cluster *cluster, enum cluster_kind kind, const struct object_id *id, struct jv object,
              struct err *err);
void store_delete(struct cluster *cluster, enum cluster_kind kind, const struct object_id *id);
void store_sweep(struct cluster *cluster, enum cluster_kind kind);
void store_unshare(struct cluster *cluster, enum cluster_kind kind);
