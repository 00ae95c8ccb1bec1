/* What decides whether a bound pod may be preempted or moved. */
#pragma once

#include "capacity/query.h"
#include "capacity/store.h"

store_parser standing_parse_budget;

void standing_pack_pod(struct buf *facet, struct jv pod);
/* The same for the replicas that a query is about. */
void standing_pack_reserved(struct buf *facet, const struct query *query);
