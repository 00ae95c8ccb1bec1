/* What persistent and attached volumes mean to a count. */
#pragma once

#include "capacity/query.h"
#include "capacity/store.h"

store_parser volumes_parse_object;

/* Gives the node `name` the CSINode of the node `like`. */
void volumes_clone_node(struct cluster *cluster, const char *like, const char *name);

/* Packs what must be known of a bound pod. */
void volumes_pack_pod(struct buf *facet, const char *namespace, struct jv pod);
/* Its claims and disks, to ask where else it could run. */
struct pod_volumes volumes_of_bound(struct arena *arena, const struct cluster *cluster,
                                    const struct pod_row *row);
/* Whether it holds a ReadWriteOncePod claim or a disk that the query's replicas cannot share with it. */
bool volumes_conflict(const struct query *query, const struct pod_row *row);

void limit_by_volumes(struct query *query);

/*
 * Where claims exist already for some ordinals of a StatefulSet, its replicas differ in where they can go,
 * which needs and rules cannot say. These go beyond what limit_by_volumes() found, once all filters have run.
 */

bool volumes_tie_ordinals(const struct query *query);
/* Only if they do: how many consecutive ordinals have room, and what stops the next. */
struct replica_range volumes_count_ordinals(struct query *query, struct fit_limit *ret_limit);
/* Only if they do: adds up to `replicas` to counts[slot], and returns how many found a node. */
int64_t volumes_choose_nodes(struct query *query, int64_t replicas, int32_t *counts);
/* True if counts[slot] replicas on each node are seen to give each ordinal a node that suits it. */
bool volumes_accept(struct query *query, const int32_t *counts);

/* Takes what counts[slot] replicas on each node would. It runs before they are bound, and may fill their
 * facet. */
void volumes_reserve(struct cluster *cluster, struct query *query, const int32_t *counts, struct buf *facet);
