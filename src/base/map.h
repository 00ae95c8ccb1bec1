/* A hash table from text to a pointer. It owns neither: a key usually lives inside its value. All zeros is
 * empty. */
#pragma once

#include "base/str.h"

struct map_slot {
	const char *key;
	uint32_t key_len, hash;
	void *value; /* NULL: the slot is free */
};

struct map {
	struct map_slot *slots;
	size_t len, cap;
};

void *map_get(const struct map *map, struct str key);
/* `value` is not NULL. Returns the value that it replaced, or NULL. */
void *map_put(struct map *map, struct str key, void *value);
/* Returns the value that it removed, or NULL. */
void *map_remove(struct map *map, struct str key);
void map_free(struct map *map);

void *map_next(const struct map *map, size_t *position);
/* Sets `value`, an existing variable, to each value in no order. The map must not change meanwhile. */
#define MAP_EACH(value, map) for (size_t value##_position = 0; ((value) = map_next(map, &value##_position));)
