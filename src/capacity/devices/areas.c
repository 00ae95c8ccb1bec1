/* Devices on the network serve several nodes. Nodes that compete for them, directly or not, form an area. */
#include "capacity/devices/limiting.h"

/* There is one for each slot, and that of its leader stands for the area. */
struct area {
	uint32_t leader;
	int64_t own_items; /* that this one node can use */
	int64_t items, fewest_items, least_free, most_free;
	int64_t wanted; /* the replicas that its nodes have room for */
};

static uint32_t leader_of(struct area *areas, uint32_t slot)
{
	while (areas[slot].leader != slot)
		slot = areas[slot].leader = areas[areas[slot].leader].leader;
	return slot;
}

bool supply_spans_nodes(const struct limiting *limiting, const struct supply *supply)
{
	for (size_t i = 0; i < limiting->inventory.reach_count; i++)
		if (supply->items[i] && limiting->inventory.reaches[i].node_count > 1)
			return true;
	return false;
}

static bool competes(const struct limiting *limiting, const struct supply *supply, uint32_t slot)
{
	return limiting->room[slot] && supply->need.free[slot] < ROOM_UNLIMITED;
}

static void join_reach(const struct limiting *limiting, const struct supply *supply, size_t index,
                       struct area *areas)
{
	const struct reach *reach = &limiting->inventory.reaches[index];
	uint32_t leader = 0;

	for (size_t i = 0; i < reach->node_count; i++) {
		if (!competes(limiting, supply, reach->nodes[i]))
			continue;
		uint32_t other = leader_of(areas, reach->nodes[i]);
		areas[reach->nodes[i]].own_items += supply->items[index];
		leader = leader ?: other;
		areas[leader].items += other != leader ? areas[other].items : 0;
		areas[other].leader = leader;
	}
	areas[leader].items += supply->items[index];
}

static struct area *find_areas(const struct limiting *limiting, const struct supply *supply)
{
	const size_t slots = limiting->query->slots;
	struct area *areas = ARENA_NEW(&limiting->query->arena, struct area, slots);

	for (uint32_t slot = 0; slot < slots; slot++)
		areas[slot] = (struct area){ slot, .fewest_items = INT64_MAX, .least_free = INT64_MAX };
	for (size_t i = 0; i < limiting->inventory.reach_count; i++)
		if (supply->items[i])
			join_reach(limiting, supply, i, areas);
	for (uint32_t slot = 0; slot < slots; slot++) {
		struct area *area = &areas[leader_of(areas, slot)];

		area->wanted += limiting->room[slot];
		area->fewest_items = MIN(area->fewest_items, areas[slot].own_items);
		area->least_free = MIN(area->least_free, supply->need.free[slot]);
		area->most_free = MAX(area->most_free, supply->need.free[slot]);
	}
	return areas;
}

static int64_t area_room(struct limiting *limiting, const struct supply *supply, const struct area *area)
{
	int64_t amount = supply->need.amount;

	if (!area->items)
		return area->wanted;
	if (area->fewest_items == area->items && area->least_free == area->most_free)
		return area->most_free / amount;
	if (!supply->by_device || area->least_free / amount < area->wanted)
		doubt(limiting, "Nodes share some of their devices but not all, so the count depends on "
		                "which node comes first.");
	return supply->by_device ? area->items / amount : area->wanted;
}

void limit_areas(struct limiting *limiting, const struct supply *supply)
{
	struct query *query = limiting->query;
	const struct area *areas = find_areas(limiting, supply);
	int64_t total = 0, count = 0;
	bool runs_out = false;

	for (const struct area *area = areas; area < areas + query->slots; area++) {
		if (!area->wanted)
			continue;
		int64_t room = area_room(limiting, supply, area);
		total += MIN(room, area->wanted);
		runs_out |= room < area->wanted;
		count++;
	}
	if (!runs_out)
		return;
	query_need_shared(query, (struct shared_need){ private_name(query), 1, total, supply->need.limit });
	/* One sum cannot say how many go to each area. */
	if (count > 1 &&
	    (query->rule_count || query->gathers || query->gathering_count || limiting->split_limits++))
		doubt(limiting,
		      "Groups of nodes share devices, and something else also limits where the replicas go.");
}
