/* How many pods the free volumes and the capacity of one class serve, and on which nodes. */
#include "base/cancel.h"
#include "capacity/volumes/plan.h"

struct search {
	struct volume_plan *plan;
	struct supply supply;
	VEC(size_t) pool_of_set; /* an index into supply.pools plus one, by a node set's id */
};

static int smallest_claim_first(const void *left, const void *right)
{
	const struct claim_use *a = *(struct claim_use *const *)left, *b = *(struct claim_use *const *)right;

	return COMPARE(a->spec.terms.bytes, b->spec.terms.bytes) ?: COMPARE(a, b);
}

static struct pool *pool_for(struct search *search, const struct node_set *nodes)
{
	struct supply *supply = &search->supply;

	while (search->pool_of_set.len <= nodes->id)
		VEC_PUSH(&search->pool_of_set);
	size_t *index = &search->pool_of_set.at[nodes->id];
	if (!*index) {
		ARENA_PUSH(search->plan->arena, supply->pools, supply->pool_count)->nodes = nodes;
		*index = supply->pool_count;
	}
	return &supply->pools[*index - 1];
}

static void add_capacity(struct search *search, const struct storage_capacity *capacity,
                         const struct node_set *allowed)
{
	struct volume_plan *plan = search->plan;
	const int64_t *reserved = map_get(&plan->reserved_bytes, str_of(capacity->key));
	int64_t bytes = capacity->bytes - (reserved && capacity->bytes < INT64_MAX ? *reserved : 0);

	if (MIN(bytes, capacity->largest_bytes) < search->supply.claims[0]->spec.terms.bytes)
		return;
	const struct node_set *nodes =
		nodes_in_both(&plan->sets, nodes_by_selector(&plan->sets, &capacity->topology), allowed);
	if (!nodes->count)
		return;
	struct pool *pool = pool_for(search, nodes);
	pool->mixed = pool->capacity;
	pool->capacity = capacity;
	pool->bytes = add_saturating(pool->bytes, bytes);
	pool->largest_bytes = MAX(pool->largest_bytes, capacity->largest_bytes);
}

static void add_provisioning(struct search *search)
{
	struct volume_plan *plan = search->plan;
	struct supply *supply = &search->supply;
	const struct claim_use *claim = supply->claims[0];
	const struct stored *object;

	for (size_t i = 0; i < supply->claim_count; i++)
		supply->endless = provisioning_nodes(plan, supply->claims[i]);
	if (!claim_is_provisioned(claim) || !claim_waits(claim) || !*claim->class->driver ||
	    !plan_knows(plan, KIND_CSI_DRIVER, false))
		return;
	const struct csi_driver *driver =
		storage_record(plan->cluster, KIND_CSI_DRIVER, str_of(claim->class->provisioner));
	if (!driver || !driver->reports_capacity || !plan_knows(plan, KIND_STORAGE_CAPACITY, true))
		return;

	const struct node_set *allowed = supply->endless;
	supply->endless = plan->sets.none;
	STORE_EACH (object, plan->cluster, KIND_STORAGE_CAPACITY) {
		const struct storage_capacity *capacity = object->record;

		if (strcmp(capacity->class, claim->class->name) == 0 && !cancelled())
			add_capacity(search, capacity, allowed);
	}
}

static void add_volume(struct search *search, const struct persistent_volume *volume)
{
	struct volume_plan *plan = search->plan;
	bool waits = claim_waits(search->supply.claims[0]);
	struct pool *pool = pool_for(search, volume_reach(plan, volume, waits ? REACH_TO_BIND : REACH_BOUND));

	*ARENA_PUSH(plan->arena, pool->volumes.items, pool->volumes.count) = volume;
}

static void add_volumes(struct search *search)
{
	const struct volume_list *all = &search->plan->free_volumes;
	const struct supply *supply = &search->supply;

	if (supply->claim_count == 1)
		all = &supply->claims[0]->matches;
	for (size_t i = 0; i < all->count && !cancelled(); i++) {
		size_t claim = 0;

		while (supply->claim_count > 1 && claim < supply->claim_count &&
		       !claim_matches(supply->claims[claim], all->items[i]))
			claim++;
		if (claim < supply->claim_count)
			add_volume(search, all->items[i]);
	}
}

bool pool_has_capacity(const struct pool *pool, const struct claim_use *claim)
{
	return pool->capacity && MIN(pool->bytes, pool->largest_bytes) >= claim->spec.terms.bytes;
}

const struct persistent_volume *pool_smallest(const struct pool *pool, const struct claim_use *claim)
{
	for (size_t i = 0; i < pool->volumes.count; i++)
		if (*claim->spec.volume_name || claim_matches(claim, pool->volumes.items[i]))
			return pool->volumes.items[i];
	return NULL;
}

bool pool_take(struct pool *pool, const struct claim_use *claim, const struct persistent_volume **ret)
{
	struct volume_list *volumes = &pool->volumes;

	*ret = pool_smallest(pool, claim);
	if (*ret) {
		/* Those before it move up, as they are the fewer. */
		for (const struct persistent_volume *moved = *volumes->items, **at = volumes->items + 1;
		     moved != *ret; at++) {
			const struct persistent_volume *next = *at;

			*at = moved;
			moved = next;
		}
		volumes->items++;
		volumes->count--;
		return true;
	}
	if (!pool_has_capacity(pool, claim))
		return false;
	if (pool->bytes < INT64_MAX)
		pool->bytes -= claim->spec.terms.bytes;
	return true;
}

/* Serves one pod after another as the scheduler would: the smallest claim first, each with the smallest
 * volume. */
static int64_t count_pods_served(struct arena *arena, const struct supply *supply, struct pool pool)
{
	const struct persistent_volume **copy =
		ARENA_NEW(arena, const struct persistent_volume *, pool.volumes.count);
	int64_t pods = 0, pod_bytes = 0;

	for (size_t i = 0; i < pool.volumes.count; i++)
		copy[i] = pool.volumes.items[i];
	pool.volumes.items = copy;
	for (size_t before = SIZE_MAX; pool.volumes.count < before && !cancelled(); pods++) {
		const struct persistent_volume *volume;

		before = pool.volumes.count;
		for (size_t i = 0; i < supply->claim_count; i++)
			if (!pool_take(&pool, supply->claims[i], &volume))
				return pods;
	}
	/* The last pod took only capacity, and so will all others. */
	for (size_t i = 0; i < supply->claim_count; i++)
		pod_bytes = add_saturating(pod_bytes, supply->claims[i]->spec.terms.bytes);
	return pool.bytes == INT64_MAX ? INT64_MAX : pods + pool.bytes / MAX(pod_bytes, 1);
}

/* No more claims than this can be served, whichever they are. */
static int64_t count_claims_served(const struct supply *supply, const struct pool *pool)
{
	int64_t made = pool->bytes / MAX(supply->claims[0]->spec.terms.bytes, 1);

	return pool->bytes == INT64_MAX ? INT64_MAX : add_saturating(made, (int64_t)pool->volumes.count);
}

/* Whether it can matter which of two volumes of one size the scheduler gives a claim. */
static bool has_ties(const struct supply *supply, const struct pool *pool)
{
	for (size_t i = 1; i < pool->volumes.count && supply->claim_count > 1; i++) {
		const struct persistent_volume *a = pool->volumes.items[i - 1], *b = pool->volumes.items[i];
		bool differ = false, rivals = false;

		for (size_t claim = 0; claim < supply->claim_count && a->terms.bytes == b->terms.bytes;
		     claim++) {
			bool takes_a = claim_matches(supply->claims[claim], a);
			bool takes_b = claim_matches(supply->claims[claim], b);

			differ |= takes_a != takes_b;
			for (size_t other = 0; other < claim; other++)
				rivals |= (takes_a && claim_matches(supply->claims[other], a)) ||
				          (takes_b && claim_matches(supply->claims[other], b));
		}
		if (differ && rivals)
			return true;
	}
	return false;
}

/* Pools count only on the nodes that have no endless supply. Returns true if what a pod takes from them
 * depends on where earlier pods went, or on chance. */
static bool find_overlap(struct volume_plan *plan, const struct supply *supply)
{
	uint8_t *seen = ARENA_NEW(plan->arena, uint8_t, plan->query->slots);
	bool overlapping = false;

	for (const struct pool *pool = supply->pools; pool && pool < supply->pools + supply->pool_count;
	     pool++) {
		const struct node_set *limited = nodes_except(&plan->sets, pool->nodes, supply->endless);

		if (!limited->count)
			continue;
		overlapping |= limited != pool->nodes || pool->mixed || has_ties(supply, pool);
		NODE_SET_EACH (slot, limited) {
			overlapping |= seen[slot];
			seen[slot] = 1;
		}
	}
	return overlapping;
}

static void add_up(struct volume_plan *plan, struct supply *supply)
{
	const int64_t each = supply->overlapping ? (int64_t)supply->claim_count : 1;

	supply->per_node = ARENA_NEW(plan->arena, int64_t, plan->query->slots);
	supply->total = supply->endless->count ? INT64_MAX : 0;
	NODE_SET_EACH (slot, supply->endless)
		supply->per_node[slot] = INT64_MAX;
	for (struct pool *pool = supply->pools; pool && pool < supply->pools + supply->pool_count; pool++) {
		pool->replicas = supply->overlapping ? count_claims_served(supply, pool)
		                                     : count_pods_served(plan->arena, supply, *pool);
		if (pool->nodes->count)
			supply->total = add_saturating(supply->total, pool->replicas);
		NODE_SET_EACH (slot, pool->nodes)
			supply->per_node[slot] = add_saturating(supply->per_node[slot], pool->replicas);
	}
	if (supply->total < INT64_MAX)
		supply->total /= each;
	NODE_SET_EACH (slot, plan->sets.open) {
		if (supply->per_node[slot] < INT64_MAX)
			supply->per_node[slot] /= each;
		if (supply->per_node[slot])
			node_sets_add(&plan->sets, slot);
	}
	supply->nodes = node_sets_make(&plan->sets);
}

struct supply supply_find(struct volume_plan *plan, struct claim_use **claims, size_t count)
{
	struct search search = { plan, { .claims = claims, .claim_count = count } };
	const char *class = claims[0]->spec.terms.class;

	/* NOLINTNEXTLINE(bugprone-sizeof-expression): the elements are pointers. */
	sort_array(claims, count, sizeof(*claims), smallest_claim_first);
	add_provisioning(&search);
	add_volumes(&search);
	free(search.pool_of_set.at);
	search.supply.overlapping = find_overlap(plan, &search.supply);
	add_up(plan, &search.supply);
	search.supply.limit = (struct fit_limit){
		FIT_VOLUME, NULL,
		*class ? arena_printf(plan->arena, "%s, class %s", claims[0]->title, class) : claims[0]->title
	};
	return search.supply;
}
