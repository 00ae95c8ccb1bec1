#include "capacity/devices/parts.h"

/* `ties` has, for each choice, the mask of its part so far. */
static void tie(uint64_t *ties, uint64_t choices)
{
	uint64_t part = 0;

	if (!choices || (ties[__builtin_ctzll(choices)] & choices) == choices)
		return;
	BIT_EACH (i, choices)
		part |= ties[i];
	BIT_EACH (i, part)
		ties[i] = part;
}

static void tie_by_spec(uint64_t *ties, const struct demand *demand)
{
	uint64_t by_constraint[CONSTRAINTS_MAX] = { 0 }, by_claim[DEMAND_CLAIMS_MAX] = { 0 };
	int64_t most[DEMAND_CLAIMS_MAX] = { 0 };

	for (size_t i = 0; i < demand->choice_count; i++) {
		const struct choice *choice = &demand->choices[i];
		const struct request *request = &demand->requests[choice->request];

		ties[i] = choices_of(request);
		by_claim[request->claim] |= BIT(i);
		most[request->claim] += choice->all ? CLAIM_DEVICES_MAX : choice->count;
		BIT_EACH (constraint, choice->constraints)
			by_constraint[constraint] |= BIT(i);
	}
	for (size_t i = 0; i < demand->constraint_count; i++)
		tie(ties, by_constraint[i]);
	for (size_t i = 0; i < demand->claim_count; i++)
		if (most[i] > CLAIM_DEVICES_MAX)
			tie(ties, by_claim[i]);
}

static void tie_by_devices(uint64_t *ties, const struct inventory *inventory)
{
	AUTO_FREE uint64_t *by_stock = xcalloc(inventory->stock_count + 1, sizeof(*by_stock));

	for (const struct item *item = inventory->items; item < inventory->items + inventory->item_count;
	     item++) {
		tie(ties, item->bears_on);
		for (size_t i = 0; item->counters && i < item->device->draw_count; i++)
			tie(ties, by_stock[item->counters[item->device->draws[i].counter]] |= item->bears_on);
	}
}

static void fill_part(const struct inventory *inventory, struct part *part)
{
	struct arena *arena = inventory->arena;

	part->by_reach = ARENA_NEW(arena, struct reach_items, inventory->reach_count);
	part->by_node = ARENA_NEW(arena, struct node_reaches, inventory->slots);
	for (struct item *item = inventory->items; item < inventory->items + inventory->item_count; item++) {
		struct reach_items *own = &part->by_reach[item->reach];

		if (item->bears_on & part->choices)
			*ARENA_PUSH(arena, own->items, own->count) = item;
	}
	for (uint32_t i = 0; i < inventory->reach_count; i++) {
		for (size_t j = 0; part->by_reach[i].count && j < inventory->reaches[i].node_count; j++) {
			struct node_reaches *own = &part->by_node[inventory->reaches[i].nodes[j]];

			*ARENA_PUSH(arena, own->reaches, own->count) = i;
		}
	}
}

size_t parts_find(const struct inventory *inventory, const struct demand *demand, struct part **ret)
{
	uint64_t ties[CHOICES_MAX] = { 0 };
	size_t count = 0;

	tie_by_spec(ties, demand);
	tie_by_devices(ties, inventory);
	*ret = ARENA_NEW(inventory->arena, struct part, demand->choice_count);
	for (size_t i = 0; i < demand->choice_count; i++) {
		if (ties[i] & (BIT(i) - 1))
			continue;
		(*ret)[count].choices = ties[i];
		fill_part(inventory, &(*ret)[count++]);
	}
	return count;
}

static int by_address(const void *left, const void *right)
{
	return COMPARE(*(struct item *const *)left, *(struct item *const *)right);
}

void part_items(const struct part *part, size_t slot, item_list *list)
{
	const struct node_reaches *own = &part->by_node[slot];

	list->len = 0;
	for (size_t i = 0; i < own->count; i++)
		for (size_t j = 0; j < part->by_reach[own->reaches[i]].count; j++)
			*VEC_PUSH(list) = part->by_reach[own->reaches[i]].items[j];
	if (own->count > 1)
		sort_array(list->at, list->len, sizeof(*list->at), by_address);
}

uint64_t part_choices(const struct part *part, const struct demand *demand, size_t slot)
{
	uint64_t choices = part->choices;

	BIT_EACH (i, part->choices)
		if (is_served_by_plugin(&demand->requests[demand->choices[i].request], slot))
			choices &= ~BIT(i);
	return choices;
}
