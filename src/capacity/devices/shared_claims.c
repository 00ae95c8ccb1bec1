/* Claims that a pod names, so that all its replicas use the same devices. */
#include "capacity/devices/limiting.h"

static const char *need_name(struct query *query, const struct stored *claim)
{
	return arena_printf(&query->arena, "ResourceClaim %s/%s", claim->namespace, claim->name);
}

static struct fit_limit limit_for(struct query *query, const struct stored *claim, const char *what)
{
	return (struct fit_limit){ FIT_DEVICE, NULL,
		                   arena_printf(&query->arena, "ResourceClaim %s %s", claim->name, what) };
}

static void follow_allocation(struct limiting *limiting, const struct stored *object)
{
	struct query *query = limiting->query;
	const struct claim *claim = object->record;
	const uint8_t *mask = reach_mask(&query->arena, query->cluster, claim->reach);
	bool stays = claim->consumers;

	for (size_t slot = 0; slot < query->slots; slot++)
		stays |= mask[slot] && limiting->before[slot];
	if (stays)
		limiting_narrow(limiting, mask, limit_for(query, object, "is allocated elsewhere"));
	else
		doubt(limiting,
		      arena_printf(&query->arena,
		                   "No pod uses ResourceClaim %s, so the scheduler may allocate it anew.",
		                   object->name));
}

void limit_by_named_claims(struct limiting *limiting)
{
	struct query *query = limiting->query;

	for (size_t i = 0; i < limiting->demand.named_count; i++) {
		const struct stored *object = limiting->demand.named[i];
		const struct claim *claim = object->record;

		query_need_shared(query,
		                  (struct shared_need){ need_name(query, object), 1,
		                                        CLAIM_CONSUMERS_MAX - claim->consumers,
		                                        limit_for(query, object, "can have no more pods") });
		if (claim->reach)
			follow_allocation(limiting, object);
	}
}

static bool binds_to_node(const struct inventory *inventory, const struct item *item)
{
	return item->device->binds_to_node || inventory->reaches[item->reach].node_count == 1;
}

static bool always_binds_to_node(const struct inventory *inventory, uint64_t choices)
{
	for (const struct item *item = inventory->items; item < inventory->items + inventory->item_count;
	     item++)
		if (item->bears_on & item->usable & choices && !binds_to_node(inventory, item))
			return false;
	return true;
}

/* Numbers each node by where an allocation made there could be used. False if that depends on the devices
 * picked. */
static bool number_domains(const struct limiting *limiting, uint64_t choices, uint32_t *domains)
{
	const struct inventory *inventory = &limiting->inventory;
	uint8_t *done = ARENA_NEW(inventory->arena, uint8_t, inventory->reach_count);
	uint32_t *firsts = ARENA_NEW(inventory->arena, uint32_t, inventory->reach_count);

	for (const struct item *item = inventory->items; item < inventory->items + inventory->item_count;
	     item++) {
		const struct reach *reach = &inventory->reaches[item->reach];
		bool binds = binds_to_node(inventory, item);

		if (!(item->bears_on & item->usable & choices) || done[item->reach] & (1 << binds))
			continue;
		done[item->reach] |= 1 << binds;
		for (size_t i = 0; i < reach->node_count; i++) {
			uint32_t slot = reach->nodes[i];

			if (!limiting->room[slot])
				continue;
			firsts[item->reach] = firsts[item->reach] ?: slot;
			uint32_t domain = binds ? slot : firsts[item->reach];
			if (domains[slot])
				return false;
			domains[slot] = domain;
		}
	}
	return true;
}

static void gather_at(struct limiting *limiting, size_t claim)
{
	const struct demand *demand = &limiting->demand;
	const struct stored *object = demand->claims[claim].shared;
	struct query *query = limiting->query;
	uint32_t *domains = ARENA_NEW(&query->arena, uint32_t, query->slots);
	bool by_node = false;
	uint64_t choices = 0;

	for (size_t i = 0; i < demand->request_count; i++) {
		if (demand->requests[i].claim != claim)
			continue;
		choices |= choices_of(&demand->requests[i]);
		by_node |= always_binds_to_node(&limiting->inventory, choices_of(&demand->requests[i]));
	}
	for (uint32_t slot = 0; by_node && slot < query->slots; slot++)
		domains[slot] = slot;
	if (!choices)
		return;
	if (!by_node && !number_domains(limiting, choices, domains)) {
		doubt(limiting,
		      arena_printf(
			      &query->arena,
			      "Where the replicas can go depends on the devices that ResourceClaim %s gets.",
			      object->name));
		return;
	}
	query_gather(query,
	             (struct gathering){ .domains = domains,
	                                 .name = need_name(query, object),
	                                 .limit = limit_for(query, object, "would be allocated elsewhere") });
}

void gather_at_shared_claims(struct limiting *limiting)
{
	for (size_t i = 0; i < limiting->demand.claim_count; i++)
		if (limiting->demand.claims[i].shared)
			gather_at(limiting, i);
}
