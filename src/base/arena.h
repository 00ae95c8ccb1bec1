/* Memory for many small things that die together, such as the parts of one parsed object. */
#pragma once

#include <stddef.h>

/* Starts as {0}. */
struct arena {
	struct arena_block *blocks;
	size_t used; /* of the newest block */
};

/* A zeroed array, aligned for any type. Never NULL. */
void *arena_array(struct arena *arena, size_t count, size_t size);
#define ARENA_NEW(arena, type, count) ((type *)arena_array((arena), (count), sizeof(type)))

/* Returns `items` with room for one more, zeroed. Use it for every element, starting from NULL. */
void *arena_grow(struct arena *arena, void *items, size_t count, size_t size);
/* Appends a zeroed element to such an array, and points to it. */
#define ARENA_PUSH(arena, items, count)                                                                      \
	((items) = arena_grow((arena), (items), (count), sizeof(*(items))), &(items)[(count)++])

char *arena_strdup(struct arena *arena, const char *text);
char *arena_printf(struct arena *arena, const char *fmt, ...) __attribute__((format(printf, 2, 3)));

/* Forgets everything, but keeps a block for what comes next. */
void arena_reset(struct arena *arena);
void arena_free(struct arena *arena);
#define AUTO_ARENA __attribute__((cleanup(arena_free)))
