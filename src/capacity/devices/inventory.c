#include "capacity/devices/inventory.h"

#include "base/cancel.h"

struct bucket {
	uint32_t hash;
	uint32_t item; /* its index plus one; 0 for a free bucket */
};

/* What is needed only while the inventory is taken. */
struct taking {
	struct inventory *inventory;
	struct bucket *buckets; /* the items by id, in open addressing */
	size_t bucket_count;
	struct intern reaches;  /* of more than one node; rows: the index */
	uint32_t *node_reaches; /* for each slot, the index of the reach that is only that node; 0 for none */
	struct jv_parser *parser;
};

/* The slices of one pool's newest generation, and their items. */
struct pool {
	const struct slice **slices;
	size_t slice_count, first_item;
};

static void select_nodes(struct jv_parser *parser, const struct cluster *cluster, const char *reach,
                         uint8_t *mask)
{
	AUTO_ARENA struct arena scratch = { 0 };
	struct node_affinity selector = { 0 };
	struct jv object = { 0 };
	struct err err;

	if (is_node_name(reach)) {
		mask[intern_find(&cluster->nodes, str_of(reach))] = 1;
	} else if (strcmp(reach, REACH_ALL) == 0) {
		memset(mask, 1, cluster_node_slots(cluster));
	} else {
		/* Both succeeded when it was stored. */
		(void)jv_parse(parser, str_of(arena_printf(&scratch, "{\"s\":%s}", reach)), &object, &err);
		(void)node_affinity_parse(&scratch, object, "s", &selector, &err);
		memset(mask, 1, cluster_node_slots(cluster));
		nodes_select(cluster, &selector, mask);
	}
}

uint8_t *reach_mask(struct arena *arena, const struct cluster *cluster, const char *reach)
{
	AUTO_JV_PARSER struct jv_parser *parser = jv_parser_new();
	uint8_t *mask = ARENA_NEW(arena, uint8_t, cluster_node_slots(cluster) + 1);

	select_nodes(parser, cluster, reach, mask);
	return mask;
}

static uint32_t add_reach(struct inventory *inventory, const char *text)
{
	ARENA_PUSH(inventory->arena, inventory->reaches, inventory->reach_count)->text = text;
	return (uint32_t)inventory->reach_count - 1;
}

static void add_node(struct inventory *inventory, uint32_t index, uint32_t slot)
{
	struct reach *reach = &inventory->reaches[index];

	if (inventory->cluster->node_flags[slot] & NODE_PRESENT)
		*ARENA_PUSH(inventory->arena, reach->nodes, reach->node_count) = slot;
}

/* Reach 0 has no nodes. */
static uint32_t find_reach(struct taking *taking, const char *text)
{
	struct inventory *inventory = taking->inventory;

	if (is_node_name(text)) {
		uint32_t slot = intern_find(&inventory->cluster->nodes, str_of(text));

		if (slot && !taking->node_reaches[slot])
			add_node(inventory, taking->node_reaches[slot] = add_reach(inventory, text), slot);
		return taking->node_reaches[slot];
	}

	uint32_t id = intern_hold(&taking->reaches, str_of(text)), *index = intern_row(&taking->reaches, id);
	if (!*index) {
		AUTO_FREE uint8_t *mask = xcalloc(inventory->slots + 1, 1);

		*index = add_reach(inventory, text);
		select_nodes(taking->parser, inventory->cluster, text, mask);
		for (uint32_t slot = 1; slot < inventory->slots; slot++)
			if (mask[slot])
				add_node(inventory, *index, slot);
	}
	return *index;
}

static uint32_t add_stock(struct inventory *inventory, __int128 nano)
{
	*ARENA_PUSH(inventory->arena, inventory->stocks, inventory->stock_count) = nano;
	return (uint32_t)inventory->stock_count - 1;
}

static void add_items(struct taking *taking, const struct slice *slice, const char *doubt)
{
	struct inventory *inventory = taking->inventory;
	uint32_t reach = slice->reach ? find_reach(taking, slice->reach) : 0;

	for (const struct device *device = slice->devices; device < slice->devices + slice->device_count;
	     device++) {
		inventory->items[inventory->item_count++] =
			(struct item){ device, slice, .capacities = (uint32_t)inventory->stock_count,
			               .reach = slice->reach ? reach : find_reach(taking, device->reach),
			               .doubt = doubt };
		for (size_t i = 0; device->traits.shareable && i < device->capacity_count; i++)
			add_stock(inventory, device->capacities[i].nano);
	}
}

/* Until Kubernetes 1.35 a slice had its own counters. Since then the pool has them, in slices apart. */
static char *counter_key(struct arena *arena, const struct slice *slice, const char *name)
{
	return arena_printf(arena, "%s %s", slice->counters.count && slice->device_count ? slice->name : "",
	                    name);
}

static bool has_counters(const struct pool *pool)
{
	for (size_t i = 0; i < pool->slice_count; i++)
		if (pool->slices[i]->counters.count || pool->slices[i]->drawn.count)
			return true;
	return false;
}

/* False if a counter is offered twice, or not at all. */
static bool link_counters(struct inventory *inventory, const struct pool *pool)
{
	AUTO_ARENA struct arena scratch = { 0 };
	struct item *item = inventory->items + pool->first_item;
	struct intern names = { 0 };
	uint32_t first = (uint32_t)inventory->stock_count;
	bool valid = true;

	for (size_t i = 0; i < pool->slice_count; i++) {
		const struct portions *counters = &pool->slices[i]->counters;

		for (size_t j = 0; valid && j < counters->count; j++)
			valid = first +
			                intern_hold(&names, str_of(counter_key(&scratch, pool->slices[i],
			                                                       counters->items[j].name))) -
			                1 ==
			        add_stock(inventory, counters->items[j].nano);
	}
	for (size_t i = 0; valid && i < pool->slice_count; i++) {
		const struct slice *slice = pool->slices[i];
		uint32_t *stocks =
			slice->drawn.count ? ARENA_NEW(inventory->arena, uint32_t, slice->drawn.count) : NULL;

		for (size_t j = 0; valid && j < slice->drawn.count; j++) {
			uint32_t id = intern_find(
				&names, str_of(counter_key(&scratch, slice, slice->drawn.items[j])));

			valid = id;
			stocks[j] = first + id - 1;
		}
		for (size_t j = 0; valid && j < slice->device_count; j++)
			item++->counters = stocks;
	}
	intern_free(&names);
	return valid;
}

/* Not a `struct map`, which would hash every name again for each query. */
static struct bucket *bucket_for(const struct taking *taking, struct device_id id)
{
	for (size_t i = id.hash;; i++) {
		struct bucket *bucket = &taking->buckets[i & (taking->bucket_count - 1)];

		if (!bucket->item ||
		    (bucket->hash == id.hash &&
		     strcmp(taking->inventory->items[bucket->item - 1].device->id.text, id.text) == 0))
			return bucket;
	}
}

/* False if a name comes twice. */
static bool index_items(struct taking *taking, const struct pool *pool)
{
	struct inventory *inventory = taking->inventory;
	bool unique = true;

	for (size_t i = pool->first_item; i < inventory->item_count; i++) {
		struct device_id id = inventory->items[i].device->id;
		struct bucket *bucket = bucket_for(taking, id);

		unique &= !bucket->item;
		*bucket = (struct bucket){ id.hash, (uint32_t)i + 1 };
	}
	return unique;
}

static void add_flaw(struct taking *taking, const struct pool *pool, bool only_for_all, const char *doubt)
{
	struct inventory *inventory = taking->inventory;

	for (size_t i = 0; i < pool->slice_count; i++) {
		uint32_t reach = find_reach(taking, pool->slices[i]->reach ?: REACH_ALL);

		*ARENA_PUSH(inventory->arena, inventory->flaws, inventory->flaw_count) =
			(struct flaw){ reach, only_for_all, doubt };
	}
}

static bool same_reach(const struct slice *a, const struct slice *b)
{
	return a->reach && b->reach && strcmp(a->reach, b->reach) == 0;
}

static const char *pool_doubt(struct inventory *inventory, const struct slice *slice, const char *what)
{
	return arena_printf(inventory->arena, "Pool %s of %s %s.", slice->pool, slice->driver, what);
}

static void add_pool(struct taking *taking, struct pool *pool)
{
	struct inventory *inventory = taking->inventory;
	const struct slice *first = pool->slices[0];
	bool old = inventory->version < SINCE_WHOLE_POOLS, scattered = false;

	pool->first_item = inventory->item_count;
	for (size_t i = 0; i < pool->slice_count; i++) {
		add_items(taking, pool->slices[i], NULL);
		scattered |= i && !same_reach(first, pool->slices[i]);
	}

	bool complete = (int64_t)pool->slice_count == first->pool_slices;
	bool valid = index_items(taking, pool) && (!has_counters(pool) || link_counters(inventory, pool));
	if (valid && complete) {
		if (old && scattered)
			add_flaw(taking, pool, true,
			         pool_doubt(inventory, first,
			                    "spans nodes, which Kubernetes 1.34 takes for incomplete"));
		return;
	}

	const char *doubt = pool_doubt(
		inventory, first, complete ? "is invalid" : "is incomplete: its driver may be updating it");
	add_flaw(taking, pool, valid || !old, doubt);
	for (struct item *item = inventory->items + pool->first_item;
	     item < inventory->items + inventory->item_count; item++) {
		item->doubt = doubt;
		item->counters = NULL;
		item->reach = old ? item->reach : 0;
	}
}

static int by_pool(const struct slice *a, const struct slice *b)
{
	return strcmp(a->driver, b->driver) ?: strcmp(a->pool, b->pool);
}

struct sorted_slice {
	const char *pool; /* with its driver */
	const struct slice *slice;
};

static int by_pool_newest_first(const void *left, const void *right)
{
	const struct sorted_slice *a = left, *b = right;

	return strcmp(a->pool, b->pool) ?: COMPARE(b->slice->generation, a->slice->generation) ?: strcmp(a->slice->name, b->slice->name);
}

/* On copies of the names, which lie together in memory as the slices do not. */
static void sort_slices(const struct slice **slices, size_t count)
{
	AUTO_ARENA struct arena scratch = { 0 };
	struct sorted_slice *sorted = ARENA_NEW(&scratch, struct sorted_slice, count);

	for (size_t i = 0; i < count; i++) {
		struct str driver = str_of(slices[i]->driver), pool = str_of(slices[i]->pool);
		char *key = ARENA_NEW(&scratch, char, driver.len + pool.len + 2);

		memcpy(key, driver.at, driver.len);
		key[driver.len] = ' ';
		memcpy(key + driver.len + 1, pool.at, pool.len);
		sorted[i] = (struct sorted_slice){ key, slices[i] };
	}
	sort_array(sorted, count, sizeof(*sorted), by_pool_newest_first);
	for (size_t i = 0; i < count; i++)
		slices[i] = sorted[i].slice;
}

static void add_slices(struct taking *taking, const struct slice **slices, size_t count)
{
	sort_slices(slices, count);
	for (size_t next = 0; next < count && !cancelled();) {
		const struct slice *first = slices[next];
		struct pool pool = { slices + next };

		for (; next < count && !by_pool(first, slices[next]) &&
		       slices[next]->generation == first->generation;
		     next++)
			pool.slice_count++;
		add_pool(taking, &pool);
		/* An outdated slice still counts for a node that sees no newer one. */
		for (; next < count && !by_pool(first, slices[next]); next++)
			if (!same_reach(first, slices[next]))
				add_items(taking, slices[next],
				          pool_doubt(taking->inventory, first,
				                     "has outdated slices on other nodes"));
	}
}

bool item_affordable(const struct inventory *inventory, const struct item *item)
{
	const struct device *device = item->device;

	for (size_t i = 0; item->counters && !item->shares && i < device->draw_count; i++)
		if (inventory->stocks[item->counters[device->draws[i].counter]] < device->draws[i].nano)
			return false;
	return true;
}

void item_draw(struct inventory *inventory, const struct item *item, int sign)
{
	const struct device *device = item->device;

	for (size_t i = 0; item->counters && i < device->draw_count; i++)
		inventory->stocks[item->counters[device->draws[i].counter]] -= sign * device->draws[i].nano;
}

static void apply_grant(struct inventory *inventory, struct item *item, const struct grant *grant)
{
	const struct device *device = item->device;

	if (!item->taken && !item->shares)
		item_draw(inventory, item, 1);
	item->taken |= !grant->is_share;
	item->shares += grant->is_share;
	if (grant->is_share && !device->traits.shareable)
		item->doubt = "A device that cannot be shared has been.";
	for (size_t i = 0; device->traits.shareable && i < device->capacity_count; i++)
		for (size_t j = 0; j < grant->consumed.count; j++)
			if (strcmp(grant->consumed.items[j].name, device->capacities[i].name) == 0)
				inventory->stocks[item->capacities + i] -= grant->consumed.items[j].nano;
}

static void apply_claims(struct taking *taking)
{
	struct inventory *inventory = taking->inventory;
	const struct stored *object;

	STORE_EACH (object, inventory->cluster, KIND_RESOURCE_CLAIM) {
		const struct claim *claim = object->record;

		inventory->allocated_claims += claim->reach && !claim->reserved;
		for (size_t i = 0; i < claim->grant_count; i++) {
			uint32_t item = bucket_for(taking, claim->grants[i].id)->item;

			if (item)
				apply_grant(inventory, &inventory->items[item - 1], &claim->grants[i]);
		}
	}
}

static bool is_overdrawn(const struct inventory *inventory, const struct item *item)
{
	for (size_t i = 0; item->counters && i < item->device->draw_count; i++)
		if (inventory->stocks[item->counters[item->device->draws[i].counter]] < 0)
			return true;
	return false;
}

/* One counter below zero stops every device of its pool that draws on any. */
static void doubt_overdrawn_pools(struct inventory *inventory)
{
	struct item *items = inventory->items;

	for (size_t i = 0; inventory->stock_count && i < inventory->item_count; i++) {
		if (items[i].doubt || !is_overdrawn(inventory, &items[i]))
			continue;
		const char *doubt =
			pool_doubt(inventory, items[i].slice, "has given out more of a counter than it has");
		size_t first = i;
		while (first && !by_pool(items[first - 1].slice, items[i].slice))
			first--;
		for (; first < inventory->item_count && !by_pool(items[first].slice, items[i].slice); first++)
			items[first].doubt = doubt;
	}
}

void inventory_take(struct arena *arena, const struct cluster *cluster, int version, struct inventory *ret)
{
	const size_t slots = cluster_node_slots(cluster);
	AUTO_JV_PARSER struct jv_parser *parser = jv_parser_new();
	struct taking taking = { ret, .reaches = { .row_bytes = sizeof(uint32_t) },
		                 .node_reaches = ARENA_NEW(arena, uint32_t, slots + 1), .parser = parser };
	const struct slice **slices =
		ARENA_NEW(arena, const struct slice *, store_count(cluster, KIND_RESOURCE_SLICE));
	const struct stored *object;
	size_t count = 0, devices = 0;

	STORE_EACH (object, cluster, KIND_RESOURCE_SLICE) {
		slices[count] = object->record;
		devices += slices[count++]->device_count;
	}
	*ret = (struct inventory){ arena, cluster, slots, version, ARENA_NEW(arena, struct item, devices) };
	for (taking.bucket_count = 1; taking.bucket_count <= 2 * devices;)
		taking.bucket_count *= 2;
	AUTO_FREE struct bucket *buckets = taking.buckets = xcalloc(taking.bucket_count, sizeof(*buckets));
	add_reach(ret, "");
	add_slices(&taking, slices, count);
	apply_claims(&taking);
	doubt_overdrawn_pools(ret);
	intern_free(&taking.reaches);
}
