/* The devices that belong to one node: how many there are, and copies of them for a node that is added. */
#include "capacity/devices/devices.h"
#include "capacity/devices/inventory.h"

size_t devices_tally(struct arena *arena, const struct cluster *cluster, struct device_tally **ret)
{
	AUTO_ARENA struct arena scratch = { 0 };
	struct device_tally *tally = NULL;
	struct inventory inventory;
	size_t count = 0;

	*ret = NULL;
	if (!store_count(cluster, KIND_RESOURCE_SLICE))
		return 0;
	inventory_take(&scratch, cluster, cluster_newest_kubelet(cluster), &inventory);
	for (struct item *item = inventory.items; item < inventory.items + inventory.item_count; item++) {
		const struct reach *reach = &inventory.reaches[item->reach];

		if (reach->node_count != 1)
			continue;
		if (!tally || strcmp(tally->driver, item->slice->driver) != 0) {
			tally = ARENA_PUSH(arena, *ret, count);
			*tally = (struct device_tally){ arena_strdup(arena, item->slice->driver),
				                        ARENA_NEW(arena, int64_t, inventory.slots),
				                        ARENA_NEW(arena, int64_t, inventory.slots) };
		}
		if (item->taken || item->shares) {
			tally->allocated[reach->nodes[0]]++;
		} else if (item_affordable(&inventory, item)) {
			item_draw(&inventory, item, 1);
			tally->free[reach->nodes[0]]++;
		}
	}
	return count;
}

/* The copy points into the original, which the same cluster holds. */
static void clone_slice(struct cluster *cluster, const struct slice *like, const char *node)
{
	AUTO_FREE char *name = xasprintf("%s %s", node, like->name);
	struct stored *object = store_put(cluster, KIND_RESOURCE_SLICE, "", name);
	struct arena *arena = &object->arena;
	struct slice *slice = ARENA_NEW(arena, struct slice, 1);

	*slice = *like;
	slice->name = object->name;
	slice->pool = arena_printf(arena, "%s %s", node, like->pool);
	slice->reach = arena_strdup(arena, node);
	slice->devices = ARENA_NEW(arena, struct device, like->device_count);
	for (size_t i = 0; i < like->device_count; i++) {
		struct device *device = &slice->devices[i];

		*device = like->devices[i];
		device->id = device_id_of(arena, slice->driver, slice->pool, device->name);
		device->reach = slice->reach;
		device->taint_count = 0;
	}
	object->record = slice;
}

void devices_clone_node(struct cluster *cluster, const char *like, const char *name)
{
	VEC(const struct slice *) own = { 0 };
	const struct stored *object;

	STORE_EACH (object, cluster, KIND_RESOURCE_SLICE) {
		const struct slice *slice = object->record;

		if (slice->reach && strcmp(slice->reach, like) == 0)
			*VEC_PUSH(&own) = slice;
	}
	VEC_EACH (slice, &own)
		clone_slice(cluster, *slice, name);
	free(own.at);
}
