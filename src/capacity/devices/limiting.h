/* The state in which a demand is turned into a query's needs. */
#pragma once

#include "capacity/devices/node_room.h"
#include "capacity/query.h"

struct limiting {
	struct query *query;
	struct demand demand;
	struct inventory inventory;
	const int32_t *before;  /* the query's `fitting` before devices: the scheduler looks at these nodes */
	int32_t *room;          /* the same after them, also in a survey */
	int32_t *sure;          /* for each slot, the replicas that no doubt about that node alone can stop */
	const char *node_doubt; /* the first of those doubts */
	size_t split_limits;    /* how many supplies run out in some of several areas */
};

/* What some requests draw on. */
struct supply {
	struct need need;
	const int64_t *items; /* for each reach, how many it has */
	bool by_device;       /* the need counts those items, and not replicas */
};

static inline void doubt(struct limiting *limiting, const char *sentence)
{
	demand_doubt(&limiting->query->arena, &limiting->demand, sentence);
}

/* A name for a need that no other role has. */
static inline const char *private_name(struct query *query)
{
	return arena_printf(&query->arena, "devices of %p, %zu", (void *)query,
	                    query->need_count + query->shared_need_count);
}

/* areas.c */

/* Whether some of the supply can be used from several nodes. */
bool supply_spans_nodes(const struct limiting *limiting, const struct supply *supply);
/* Keeps such devices from being counted for each of those nodes. */
void limit_areas(struct limiting *limiting, const struct supply *supply);

/* shared_claims.c */

/* Where the allocated ones are, and how many pods each can have. */
void limit_by_named_claims(struct limiting *limiting);
/* The first replica allocates the others, and the rest follow it. */
void gather_at_shared_claims(struct limiting *limiting);

/* limits.c */

void limiting_narrow(struct limiting *limiting, const uint8_t *mask, struct fit_limit limit);
