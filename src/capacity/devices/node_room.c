#include "capacity/devices/node_room.h"

#include "base/cancel.h"
#include "capacity/devices/allocator.h"

enum {
	REPLICAS_MAX = 512, /* that are tried on one node */
	ORDERED_SLICES_MAX = 4,
	NODE_STEPS = 1000000,
	PART_STEPS = 40000000,
};

struct counting {
	struct allocator allocator;
	const struct part *part;
	uint64_t once; /* the choices of shared claims, which only the first replica allocates */
	bool unseen;
	int64_t steps;
	struct intern by_reaches, by_devices; /* nodes that are alike; rows: struct node_room */
	struct buf key;
	uint32_t *stock_marks; /* for each stock: scratch, left zero */

	/* The node at hand. */
	item_list items;
	uint64_t choices;
	size_t slice_starts[ORDERED_SLICES_MAX + 1], slice_count;
	struct intern states; /* rows: struct node_room */
};

#define ADD(key, value) buf_add((key), &(__typeof__(value)){ value }, sizeof(value))

static struct node_room *room_row(struct intern *memo, uint32_t id)
{
	return intern_row(memo, id);
}

static struct node_room remember(struct intern *memo, struct str key, struct node_room room)
{
	return *room_row(memo, intern_hold(memo, key)) = room;
}

/* How often the choice could have the item, if nothing else drew on its counters. */
static int64_t turns_at(const struct inventory *inventory, const struct choice *choice,
                        const struct item *item)
{
	const struct device *device = item->device;
	__int128 turns = device->traits.shareable ? ROOM_UNLIMITED : 1;

	if (choice->admin)
		return (int64_t)ROOM_UNLIMITED * CLAIM_DEVICES_MAX;
	if (item->taken || (!device->traits.shareable && !item_affordable(inventory, item)))
		return 0;
	for (size_t i = 0; device->traits.shareable && i < device->capacity_count; i++) {
		__int128 share = share_of(choice, &device->capacities[i]);

		if (share > 0)
			turns = MIN(turns, MAX(inventory->stocks[item->capacities + i], 0) / share);
	}
	return (int64_t)turns;
}

/* A bound that holds in any order, and also if some of the devices turn out to be of no use. */
static int32_t rough_room(const struct counting *counting)
{
	const struct demand *demand = counting->allocator.demand;
	int64_t room = ROOM_UNLIMITED;

	for (const struct request *request = demand->requests;
	     request < demand->requests + demand->request_count; request++) {
		int64_t replicas = 0;

		BIT_EACH (i, choices_of(request) & counting->choices) {
			const struct choice *choice = &demand->choices[i];
			bool takes_a_whole = false;
			int64_t turns = 0;

			VEC_EACH (item, &counting->items) {
				if (!((*item)->usable & BIT(i)))
					continue;
				turns = add_saturating(
					turns, turns_at(counting->allocator.inventory, choice, *item));
				takes_a_whole |= !(*item)->doubt && !(*item)->device->traits.shareable;
			}
			if (choice->all && !choice->admin && request->choice_count == 1 && takes_a_whole)
				turns = MIN(turns, 1);
			replicas += MIN(turns / choice->count, ROOM_UNLIMITED);
		}
		if (choices_of(request) & counting->choices && !(replicas && is_shared(demand, request)))
			room = MIN(room, replicas);
	}
	return (int32_t)room;
}

static void arrange(struct counting *counting, size_t order)
{
	item_list *arranged = &counting->allocator.items;
	size_t slices[ORDERED_SLICES_MAX] = { 0, 1, 2, 3 };

	arranged->len = 0;
	for (size_t left = counting->slice_count; left; order /= left--) {
		size_t *next = &slices[order % left];

		for (size_t i = counting->slice_starts[*next]; i < counting->slice_starts[*next + 1]; i++)
			*VEC_PUSH(arranged) = counting->items.at[i];
		*next = slices[left - 1];
	}
}

static void add_state(struct buf *key, const struct inventory *inventory, const struct item *item)
{
	ADD(key, item->taken + 2 * (item->shares > 0));
	if (item->device->traits.shareable && item->device->capacity_count)
		buf_add(key, &inventory->stocks[item->capacities],
		        item->device->capacity_count * sizeof(*inventory->stocks));
}

static struct str state_of(struct counting *counting)
{
	buf_clear(&counting->key);
	VEC_EACH (item, &counting->items)
		add_state(&counting->key, counting->allocator.inventory, *item);
	return buf_str(&counting->key);
}

/* Whether the picks from `first` on could be made again and again. */
static bool use_nothing_up(const struct allocator *allocator, size_t first)
{
	for (size_t i = first; i < allocator->picks.len; i++) {
		const struct pick *pick = &allocator->picks.at[i];

		if (turns_at(allocator->inventory, pick->choice, pick->item) < ROOM_UNLIMITED)
			return false;
	}
	return true;
}

/* Allocates replica after replica, each in every order of the slices. */
static struct node_room explore(struct counting *counting, int placed)
{
	static const size_t factorials[ORDERED_SLICES_MAX + 1] = { 1, 1, 2, 6, 24 };
	struct allocator *allocator = &counting->allocator;
	uint64_t choices = counting->choices & ~(placed ? counting->once : 0);
	size_t kept = allocator->picks.len, orders = factorials[counting->slice_count];
	struct node_room room = { ROOM_UNLIMITED, 0 };
	bool remembers = placed && orders > 1;

	if (placed == REPLICAS_MAX)
		return (struct node_room){ 0, ROOM_UNLIMITED };
	uint32_t known = remembers ? intern_find(&counting->states, state_of(counting)) : 0;
	if (known)
		return *room_row(&counting->states, known);
	for (size_t order = 0; order < orders; order++) {
		arrange(counting, order);
		if (!allocate_pod(allocator, choices))
			return (struct node_room){ 0,
				                   0 }; /* the search is complete, so it fails in any order */

		struct node_room rest = use_nothing_up(allocator, kept)
		                                ? (struct node_room){ ROOM_UNLIMITED, ROOM_UNLIMITED }
		                                : explore(counting, placed + 1);
		allocator_undo(allocator, kept);
		room.least = MIN(room.least, rest.least + (rest.least < ROOM_UNLIMITED));
		room.most = MAX(room.most, rest.most + (rest.most < ROOM_UNLIMITED));
	}
	return remembers ? remember(&counting->states, state_of(counting), room) : room;
}

/* Whether items of different slices draw on one counter. */
static bool slices_share_counters(const struct counting *counting)
{
	VEC_EACH (item, &counting->items)
		if ((*item)->device->draw_count && !(*item)->slice->counters.count)
			return true;
	return false;
}

/* Old schedulers try a slice's devices in order, but the slices in any. */
static bool order_matters(const struct counting *counting)
{
	const struct demand *demand = counting->allocator.demand;
	const struct slice *slices[CHOICES_MAX] = { 0 };
	uint64_t torn = 0;

	if (demand->version >= SINCE_FIXED_ORDER)
		return false;
	VEC_EACH (item, &counting->items) {
		BIT_EACH (i, (*item)->usable & counting->choices) {
			torn |= slices[i] && slices[i] != (*item)->slice && !demand->choices[i].all ? BIT(i)
			                                                                            : 0;
			slices[i] = (*item)->slice;
		}
	}

	/* Replicas that take one device each drain every slice in the same way, whenever its turn comes. */
	bool single = torn && !slices_share_counters(counting) &&
	              counting->choices ==
	                      choices_of(&demand->requests[demand->choices[__builtin_ctzll(torn)].request]);
	BIT_EACH (i, counting->choices)
		single &= demand->choices[i].count == 1 && !demand->choices[i].all;
	return torn && !single;
}

/* False if there are too many slices to try every order. */
static bool mark_slices(struct counting *counting)
{
	const item_list *items = &counting->items;

	counting->slice_count = 1;
	for (size_t i = order_matters(counting) ? 1 : items->len; i < items->len; i++) {
		if (items->at[i]->slice == items->at[i - 1]->slice)
			continue;
		if (counting->slice_count == ORDERED_SLICES_MAX)
			return false;
		counting->slice_starts[counting->slice_count++] = i;
	}
	counting->slice_starts[counting->slice_count] = items->len;
	return true;
}

static struct node_room search(struct counting *counting)
{
	struct allocator *allocator = &counting->allocator;
	int64_t granted = MIN(counting->steps, NODE_STEPS);
	struct node_room room = { 0 };

	counting->states = (struct intern){ .row_bytes = sizeof(room) };
	allocator->steps = granted;
	allocator->fault = NULL;
	bool searched = mark_slices(counting);
	if (searched)
		room = explore(counting, 0);
	intern_free(&counting->states);
	counting->steps -= granted - allocator->steps;
	if (!searched || allocator->steps < 0)
		return (struct node_room){
			0, rough_room(counting),
			"There are too many ways to pick a node's devices to try them all."
		};
	room.doubt = allocator->fault;
	room.spoils = allocator->fault;
	return room;
}

/* Values and stocks are numbered in the order in which the node has them, so that other nodes come out the
 * same. */
static void describe_item(struct counting *counting, size_t index, uint32_t *marked)
{
	const struct inventory *inventory = counting->allocator.inventory;
	const struct demand *demand = counting->allocator.demand;
	struct item *const *items = counting->items.at, *item = items[index];
	const struct device *device = item->device;
	struct buf *key = &counting->key;
	uint64_t facts[] = { item->selected & counting->choices, item->usable & counting->choices,
		             (index && items[index - 1]->slice == item->slice) +
		                     2 * device->traits.shareable + 4 * !item->slice->counters.count +
		                     8 * !item->values + 16 * device->capacity_count,
		             item->counters ? device->draw_count : 0 };

	buf_add(key, facts, sizeof(facts));
	add_state(key, inventory, item);
	BIT_EACH (i, device->traits.shareable ? facts[1] : 0)
		for (size_t j = 0; j < device->capacity_count; j++)
			ADD(key, share_of(&demand->choices[i], &device->capacities[j]));
	for (size_t i = 0; item->values && i < demand->constraint_count; i++) {
		size_t first = 0;

		while (!items[first]->values || items[first]->values[i] != item->values[i])
			first++;
		ADD(key, item->values[i] ? first + 1 : 0);
		counting->steps -= (int64_t)first / 8;
	}
	for (size_t i = 0; i < facts[3]; i++) {
		uint32_t stock = item->counters[device->draws[i].counter],
			 *mark = &counting->stock_marks[stock];

		*mark = *mark ?: ++*marked;
		buf_add(key, (__int128[]){ *mark, device->draws[i].nano, inventory->stocks[stock] },
		        3 * sizeof(__int128));
	}
}

static struct str describe_node(struct counting *counting)
{
	uint32_t marked = 0;

	buf_clear(&counting->key);
	ADD(&counting->key, counting->choices);
	for (size_t i = 0; i < counting->items.len && counting->steps > 0; i++)
		describe_item(counting, i, &marked);
	VEC_EACH (item, &counting->items)
		for (size_t i = 0; (*item)->counters && i < (*item)->device->draw_count; i++)
			counting->stock_marks[(*item)->counters[(*item)->device->draws[i].counter]] = 0;
	return buf_str(&counting->key);
}

static const char *doubt_at(const struct counting *counting, size_t slot)
{
	const struct node_reaches *own = &counting->part->by_node[slot];

	BIT_EACH (i, counting->choices)
		if (counting->allocator.demand->choices[i].doubt)
			return counting->allocator.demand->choices[i].doubt;
	VEC_EACH (item, &counting->items)
		if ((*item)->doubt)
			return (*item)->doubt;
	for (size_t i = 0; own->count > 1 && i < own->count; i++)
		if (counting->allocator.inventory->reaches[own->reaches[i]].node_count > 1)
			return "A node has devices that other nodes can take, and others besides.";
	return NULL;
}

static struct node_room count_node(struct counting *counting, size_t slot)
{
	if (counting->steps <= 0)
		return (struct node_room){ 0, ROOM_UNLIMITED,
			                   "There are too many ways to pick devices to try them all." };
	part_items(counting->part, slot, &counting->items);
	counting->steps -= (int64_t)counting->items.len;

	const char *doubt = doubt_at(counting, slot);
	if (doubt || counting->unseen)
		return (struct node_room){ 0, rough_room(counting), doubt };

	uint32_t id = intern_hold(&counting->by_devices, describe_node(counting));
	if (intern_holders(&counting->by_devices, id) == 1)
		*room_row(&counting->by_devices, id) = search(counting);
	return *room_row(&counting->by_devices, id);
}

static struct node_room room_at(struct counting *counting, size_t slot)
{
	const struct node_reaches *own = &counting->part->by_node[slot];

	counting->choices = part_choices(counting->part, counting->allocator.demand, slot);
	if (!counting->choices)
		return (struct node_room){ ROOM_UNLIMITED, ROOM_UNLIMITED };
	if (!own->count)
		return (struct node_room){ 0 };
	if (own->count > 1 || counting->choices != counting->part->choices ||
	    counting->allocator.inventory->reaches[own->reaches[0]].node_count == 1)
		return count_node(counting, slot);

	/* Nodes that have only the same shared devices. */
	struct str key = { (const char *)own->reaches, sizeof(*own->reaches) };
	uint32_t id = intern_find(&counting->by_reaches, key);
	return id ? *room_row(&counting->by_reaches, id)
	          : remember(&counting->by_reaches, key, count_node(counting, slot));
}

struct node_room *rooms_for(struct inventory *inventory, const struct demand *demand, const struct part *part,
                            bool unseen)
{
	struct node_room *rooms = ARENA_NEW(inventory->arena, struct node_room, inventory->slots);
	struct counting counting = { { inventory, demand },
		                     part,
		                     .unseen = unseen,
		                     .steps = PART_STEPS,
		                     .by_reaches = { .row_bytes = sizeof(*rooms) },
		                     .by_devices = { .row_bytes = sizeof(*rooms) },
		                     .key = BUF(PTRDIFF_MAX),
		                     .stock_marks =
		                             ARENA_NEW(inventory->arena, uint32_t, inventory->stock_count) };

	BIT_EACH (i, part->choices)
		counting.once |=
			is_shared(demand, &demand->requests[demand->choices[i].request]) ? BIT(i) : 0;
	for (size_t slot = 1; slot < inventory->slots && !cancelled(); slot++)
		rooms[slot] = room_at(&counting, slot);
	allocator_free(&counting.allocator);
	intern_free(&counting.by_reaches);
	intern_free(&counting.by_devices);
	buf_free(&counting.key);
	free(counting.items.at);
	return rooms;
}
