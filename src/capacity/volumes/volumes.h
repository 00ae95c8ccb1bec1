/* What persistent and attached volumes mean to a count. */
#pragma once

#include "capacity/query.h"
#include "capacity/store.h"

store_parser volumes_parse_object;

/* Packs what must be known of a bound pod. */
void volumes_pack_pod(struct buf *facet, const char *namespace, struct jv pod);

void limit_by_volumes(struct query *query);

/* Takes what counts[slot] replicas on each node would. It runs before they are bound, and may fill their
 * facet. */
void volumes_reserve(struct cluster *cluster, struct query *query, const int32_t *counts, struct buf *facet);
