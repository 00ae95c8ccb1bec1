/* What replicas use up, on each node or in the whole cluster. */
#include "capacity/query.h"

void query_need(struct query *query, struct need need)
{
	int32_t *fitting = query->fitting;
	const int64_t *free = need.free;
	const size_t slots = query->slots;

	*ARENA_PUSH(&query->arena, query->needs, query->need_count) = need;
	if (query->surveying)
		return;
	if (!free) {
		memset(fitting, 0, slots * sizeof(*fitting));
	} else if (need.amount == 1) {
		for (size_t slot = 0; slot < slots; slot++)
			fitting[slot] = (int32_t)MIN(fitting[slot], MAX(free[slot], 0));
	} else {
		/* Multiplying by the reciprocal is quicker than dividing, and falls short by one at most. */
		const uint64_t amount = (uint64_t)need.amount, reciprocal = UINT64_MAX / amount;

		for (size_t slot = 0; slot < slots; slot++) {
			uint64_t room = (uint64_t)MAX(free[slot], 0);
			uint64_t replicas = (uint64_t)((unsigned __int128)room * reciprocal >> 64);

			replicas += room - replicas * amount >= amount;
			fitting[slot] = (int32_t)MIN(fitting[slot], (int64_t)replicas);
		}
	}
}

void query_need_shared(struct query *query, struct shared_need need)
{
	*ARENA_PUSH(&query->arena, query->shared_needs, query->shared_need_count) = need;
}

int64_t query_shared_room(const struct query *query, const struct shared_need **ret_tightest)
{
	int64_t least = INT64_MAX;

	*ret_tightest = NULL;
	for (size_t i = 0; i < query->shared_need_count; i++) {
		const struct shared_need *need = &query->shared_needs[i];
		int64_t replicas = MAX(need->free, 0) / need->amount;

		if (replicas < least) {
			least = replicas;
			*ret_tightest = need;
		}
	}
	return least;
}

static bool runs_out(const struct query *query, const struct need *need, size_t slot)
{
	/* The room is at most free / amount, so the product cannot overflow. */
	return !need->free || need->free[slot] - query->fitting[slot] * need->amount < need->amount;
}

/* A node that is short of several resources counts under each. Any other need takes the blame alone. */
void blame_needs(struct query *query)
{
	uint8_t *blame = query->blame;
	const size_t slots = query->slots;
	uint8_t *short_of_resource = ARENA_NEW(&query->arena, uint8_t, slots);

	for (const struct need *need = query->needs; need < query->needs + query->need_count; need++) {
		uint8_t cause =
			query_cause(query, need->limit.reason, need->limit.resource, need->limit.detail);
		int64_t nodes = 0;

		for (size_t slot = 0; need->limit.reason == FIT_RESOURCE && slot < slots; slot++) {
			bool blamed = !blame[slot] & runs_out(query, need, slot);

			short_of_resource[slot] |= blamed;
			nodes += blamed;
		}
		query->causes[cause].nodes += nodes;
		for (size_t slot = 0; need->limit.reason != FIT_RESOURCE && slot < slots; slot++)
			if (!blame[slot] && !short_of_resource[slot] && runs_out(query, need, slot))
				blame[slot] = cause;
	}
}
