#include "base/map.h"

#include "base/mem.h"

/* Open addressing with linear probing; cap is a power of two and the table at most three quarters full. */

static struct map_slot *probe(const struct map *map, struct str key, uint32_t hash)
{
	for (size_t i = hash;; i++) {
		struct map_slot *slot = &map->slots[i & (map->cap - 1)];
		if (!slot->value ||
		    (slot->hash == hash && str_equal(key, (struct str){ slot->key, slot->key_len })))
			return slot;
	}
}

static void grow(struct map *map)
{
	struct map old = *map;

	map->cap = MAX(old.cap * 2, 8);
	map->slots = xcalloc(map->cap, sizeof(*map->slots));
	for (size_t i = 0; i < old.cap; i++) {
		const struct map_slot *slot = &old.slots[i];
		if (slot->value)
			*probe(map, (struct str){ slot->key, slot->key_len }, slot->hash) = *slot;
	}
	free(old.slots);
}

void *map_get(const struct map *map, struct str key)
{
	return map->len ? probe(map, key, (uint32_t)str_hash(key))->value : NULL;
}

void *map_put(struct map *map, struct str key, void *value)
{
	uint32_t hash = (uint32_t)str_hash(key);

	if (map->len >= map->cap / 4 * 3)
		grow(map);
	struct map_slot *slot = probe(map, key, hash);
	void *old = slot->value;
	*slot = (struct map_slot){ key.at, (uint32_t)key.len, hash, value };
	map->len += !old;
	return old;
}

void *map_remove(struct map *map, struct str key)
{
	struct map_slot *slot = map->len ? probe(map, key, (uint32_t)str_hash(key)) : NULL;

	if (!slot || !slot->value)
		return NULL;
	void *old = slot->value;
	size_t mask = map->cap - 1;
	size_t hole = (size_t)(slot - map->slots);

	/* Pull back each follower whose probe would otherwise stop at the hole. */
	for (size_t i = (hole + 1) & mask; map->slots[i].value; i = (i + 1) & mask) {
		if (((i - map->slots[i].hash) & mask) >= ((i - hole) & mask)) {
			map->slots[hole] = map->slots[i];
			hole = i;
		}
	}
	map->slots[hole].value = NULL;
	map->len--;
	return old;
}

void map_free(struct map *map)
{
	free(map->slots);
	*map = (struct map){ 0 };
}

void *map_next(const struct map *map, size_t *position)
{
	while (*position < map->cap) {
		void *value = map->slots[(*position)++].value;
		if (value)
			return value;
	}
	return NULL;
}
