/* Allocates claims for replicas that are reserved, and frees those of pods that are removed. */
#include "base/cancel.h"
#include "capacity/devices/allocator.h"
#include "capacity/devices/devices.h"

enum {
	POD_STEPS = 100000
};

/* What was allocated for one reservation. */
struct reservation {
	struct arena arena;
	struct demand demand;
	struct inventory inventory;
	uint32_t first_slot; /* of the replica that allocated the shared claims */
};

static void add_grant(struct arena *arena, struct claim *claim, const struct grant *grant)
{
	struct grant *copy = ARENA_PUSH(arena, claim->grants, claim->grant_count);

	*copy = (struct grant){ { arena_strdup(arena, grant->id.text), grant->id.hash }, grant->is_share };
	for (size_t i = 0; i < grant->consumed.count; i++)
		*ARENA_PUSH(arena, copy->consumed.items, copy->consumed.count) =
			(struct portion){ arena_strdup(arena, grant->consumed.items[i].name),
			                  grant->consumed.items[i].nano };
}

static const char *copy_text(struct arena *arena, const char *text)
{
	return text ? arena_strdup(arena, text) : NULL;
}

static struct claim *copy_claim(struct arena *arena, const struct claim *claim)
{
	struct claim *copy = ARENA_NEW(arena, struct claim, 1);

	*copy = (struct claim){
		copy_text(arena, claim->spec), copy_text(arena, claim->reach),
		.consumers = claim->consumers, .uncounted_field = copy_text(arena, claim->uncounted_field),
		.deleting = claim->deleting,   .reserved = claim->reserved
	};
	for (size_t i = 0; i < claim->grant_count; i++)
		add_grant(arena, copy, &claim->grants[i]);
	return copy;
}

/* `claim` may point into the record that it replaces. */
static void put_claim(struct cluster *cluster, const char *namespace, const char *name, struct claim claim)
{
	AUTO_ARENA struct arena scratch = { 0 };
	const struct claim *kept = copy_claim(&scratch, &claim);
	struct stored *object = store_put(cluster, KIND_RESOURCE_CLAIM, namespace, name);

	object->record = copy_claim(&object->arena, kept);
}

static void grant_pick(struct arena *arena, struct claim *claim, const struct pick *pick)
{
	const struct device *device = pick->item->device;

	if (pick->choice->admin)
		return;
	struct grant *grant = ARENA_PUSH(arena, claim->grants, claim->grant_count);
	*grant = (struct grant){ device->id, device->traits.shareable };
	for (size_t i = 0; grant->is_share && i < device->capacity_count; i++)
		*ARENA_PUSH(arena, grant->consumed.items, grant->consumed.count) =
			(struct portion){ device->capacities[i].name,
			                  share_of(pick->choice, &device->capacities[i]) };
}

/* The allocation of a shared claim, or with NULL those of all the replicas' own claims as one. */
static struct claim claim_of_picks(struct reservation *reservation, const struct allocator *allocator,
                                   const struct stored *shared)
{
	const struct demand *demand = &reservation->demand;
	struct claim claim =
		shared ? *(const struct claim *)shared->record : (struct claim){ .reserved = true };

	if (claim.reach)
		return claim;
	claim.reach = REACH_ALL;
	VEC_EACH (pick, &allocator->picks) {
		const struct device *device = pick->item->device;

		if (demand->claims[demand->requests[pick->choice->request].claim].shared != shared)
			continue;
		grant_pick(&reservation->arena, &claim, pick);
		/* One node stands in for where two selectors meet. */
		if (device->binds_to_node ||
		    (*claim.reach != '*' && *device->reach != '*' && strcmp(claim.reach, device->reach) != 0))
			claim.reach =
				cluster_node_name(reservation->inventory.cluster, reservation->first_slot);
		else if (*claim.reach == '*')
			claim.reach = device->reach;
	}
	return claim;
}

static bool allocate_part(struct reservation *reservation, struct allocator *allocator,
                          const struct part *part, const int32_t *counts)
{
	const struct demand *demand = &reservation->demand;
	uint64_t once = 0;
	bool all_served = true;

	BIT_EACH (i, part->choices)
		once |= is_shared(demand, &demand->requests[demand->choices[i].request]) ? BIT(i) : 0;
	for (size_t slot = 0; slot < reservation->inventory.slots && !cancelled(); slot++) {
		uint64_t choices = counts[slot] ? part_choices(part, demand, slot) : 0;
		bool served = true;

		if (choices)
			part_items(part, slot, &allocator->items);
		for (int32_t i = 0; choices && served && i < counts[slot]; i++) {
			allocator->steps = POD_STEPS;
			served = allocate_pod(
				allocator, slot == reservation->first_slot && !i ? choices : choices & ~once);
		}
		all_served &= served;
	}
	return all_served;
}

/* False if the claim cannot serve all the replicas. */
static bool join_claim(struct cluster *cluster, struct reservation *reservation, const struct stored *object,
                       struct claim claim, const int32_t *counts)
{
	const uint8_t *mask = reach_mask(&reservation->arena, cluster, claim.reach);
	bool served = true;

	for (size_t slot = 0; slot < cluster_node_slots(cluster); slot++) {
		claim.consumers += counts[slot];
		served &= mask[slot] || !counts[slot];
	}
	put_claim(cluster, object->namespace, object->name, claim);
	return served && claim.consumers <= CLAIM_CONSUMERS_MAX;
}

/* False if some replica got no devices. */
static bool reserve(struct cluster *cluster, const struct query *query, const int32_t *counts,
                    struct buf *facet)
{
	struct reservation reservation = { 0 };
	struct arena *arena = &reservation.arena;
	struct demand *demand = &reservation.demand;
	AUTO_ALLOCATOR struct allocator allocator = { &reservation.inventory, demand };
	struct part *parts;
	bool served = true;

	while (reservation.first_slot < query->slots && !counts[reservation.first_slot])
		reservation.first_slot++;
	if (reservation.first_slot == query->slots ||
	    !demand_gather(arena, cluster, &query->pod, &query->requests, demand) || demand->refusal ||
	    demand->uncountable) {
		arena_free(arena);
		return !demand->refusal;
	}
	if (demand->request_count) {
		inventory_take(arena, cluster, demand->version, &reservation.inventory);
		inventory_match(&reservation.inventory, demand);
		for (size_t i = 0, count = parts_find(&reservation.inventory, demand, &parts); i < count; i++)
			served &= allocate_part(&reservation, &allocator, &parts[i], counts);
	}

	struct claim own = claim_of_picks(&reservation, &allocator, NULL);
	if (own.grant_count) /* no real claim has such a name, and claims are never removed from a copy */
		put_claim(cluster, "",
		          arena_printf(arena, "(%zu)", store_count(cluster, KIND_RESOURCE_CLAIM)), own);
	if (own.grant_count || demand->named_count)
		buf_printf(facet, "%s%c", query->pod.namespace, 0);
	for (size_t i = 0; i < demand->named_count; i++) {
		buf_printf(facet, "%s%c", demand->named[i]->name, 0);
		served &= join_claim(cluster, &reservation, demand->named[i],
		                     claim_of_picks(&reservation, &allocator, demand->named[i]), counts);
	}
	arena_free(arena);
	return served;
}

void devices_reserve(struct cluster *cluster, struct query *query, const int32_t *counts, struct buf *facet)
{
	(void)reserve(cluster, query, counts, facet);
}

static size_t count_needs(const struct query *query)
{
	size_t count = 0;

	for (size_t i = 0; i < query->need_count; i++)
		count += query->needs[i].limit.reason == FIT_DEVICE;
	return count;
}

static bool has_needs_of(const struct query *query, const struct query *other)
{
	for (size_t i = 0; i < other->need_count; i++) {
		bool found = other->needs[i].limit.reason != FIT_DEVICE;

		for (size_t j = 0; !found && j < query->need_count; j++)
			found = strcmp(query->needs[j].name, other->needs[i].name) == 0;
		if (!found)
			return false;
	}
	return true;
}

/* They do if all roles that have any have the same, and each node's devices are its own. */
static bool needs_suffice(struct query *const *queries, size_t roles)
{
	const struct query *first = NULL;

	for (size_t i = 0; i < roles; i++) {
		for (size_t j = 0; j < queries[i]->shared_need_count; j++)
			if (queries[i]->shared_needs[j].limit.reason == FIT_DEVICE)
				return false;
		if (!count_needs(queries[i]))
			continue;
		first = first ?: queries[i];
		if (!has_needs_of(first, queries[i]) || !has_needs_of(queries[i], first))
			return false;
	}
	return true;
}

static int choosiest_first(const void *left, const void *right, void *queries)
{
	size_t a = *(const size_t *)left, b = *(const size_t *)right;
	struct query *const *by_role = queries;

	return COMPARE(count_needs(by_role[b]), count_needs(by_role[a])) ?: COMPARE(a, b);
}

bool devices_confirm(struct query *const *queries, const int32_t *const *counts, size_t roles)
{
	if (needs_suffice(queries, roles))
		return true;

	AUTO_FREE size_t *order = xcalloc(roles, sizeof(*order));
	AUTO_BUF struct buf facet = BUF(PTRDIFF_MAX);
	for (size_t i = 0; i < roles; i++)
		order[i] = i;
	qsort_r(order, roles, sizeof(*order), choosiest_first, (void *)queries);
	for (int backwards = 0; backwards <= (roles > 1); backwards++) {
		AUTO_CLUSTER struct cluster *copy = cluster_copy(queries[0]->cluster);
		bool served = true;

		for (size_t i = 0; served && i < roles; i++) {
			size_t role = order[backwards ? roles - 1 - i : i];

			served = reserve(copy, queries[role], counts[role], &facet);
		}
		if (served)
			return true;
	}
	return false;
}

void devices_release(struct cluster *cluster, uint32_t pod)
{
	struct str facet = pod_facet(cluster, pod_row(cluster, pod), FACET_DEVICES);
	const char *at = facet.at, *namespace = facet.len ? next_packed(&at) : "";

	while (at < facet.at + facet.len) {
		const struct stored *object =
			store_find(cluster, KIND_RESOURCE_CLAIM, namespace, next_packed(&at));

		if (!object)
			continue;
		struct claim claim = *(const struct claim *)object->record;
		if (--claim.consumers <= 0)
			claim = (struct claim){ claim.spec, .deleting = claim.deleting };
		put_claim(cluster, object->namespace, object->name, claim);
	}
}
