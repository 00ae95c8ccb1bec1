#include "base/arena.h"

#include <sanitizer/asan_interface.h>
#include <stdalign.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/mem.h"

enum {
	FIRST_BLOCK_BYTES = 256, /* small, since stored objects have an arena each */
	KEPT_BLOCK_BYTES = 64 << 10,
	FIRST_ELEMENTS = 4,
};

struct arena_block {
	struct arena_block *older;
	size_t size;
	alignas(max_align_t) char bytes[];
};

static void add_block(struct arena *arena, size_t needed)
{
	size_t size = arena->blocks ? MIN(arena->blocks->size * 2, KEPT_BLOCK_BYTES) : FIRST_BLOCK_BYTES;

	size = MAX(size, needed);
	struct arena_block *block = xrealloc(NULL, 1, sizeof(*block) + size);
	block->older = arena->blocks;
	block->size = size;
	ASAN_POISON_MEMORY_REGION(block->bytes, size);
	*arena = (struct arena){ .blocks = block };
}

static void *take(struct arena *arena, size_t bytes)
{
	size_t rounded = roundup(bytes, alignof(max_align_t));

	if (!arena->blocks || arena->blocks->size - arena->used < rounded)
		add_block(arena, rounded);
	char *memory = arena->blocks->bytes + arena->used;
	arena->used += rounded;
	ASAN_UNPOISON_MEMORY_REGION(memory, bytes);
	return memory;
}

void *arena_array(struct arena *arena, size_t count, size_t size)
{
	size_t bytes;

	if (__builtin_mul_overflow(count, size, &bytes) || bytes > PTRDIFF_MAX)
		abort();
	return memset(take(arena, bytes), 0, bytes);
}

void *arena_grow(struct arena *arena, void *items, size_t count, size_t size)
{
	/* The capacity is not stored: it is the next power of two. */
	if (count == 0)
		return arena_array(arena, FIRST_ELEMENTS, size);
	if (count < FIRST_ELEMENTS || !powerof2(count))
		return items;
	return memcpy(arena_array(arena, count * 2, size), items, count * size);
}

char *arena_strdup(struct arena *arena, const char *text)
{
	size_t bytes = strlen(text) + 1;

	return memcpy(take(arena, bytes), text, bytes);
}

char *arena_printf(struct arena *arena, const char *fmt, ...)
{
	AUTO_FREE char *text = NULL;
	va_list args;

	va_start(args, fmt);
	int len = vasprintf(&text, fmt, args);
	va_end(args);
	if (len < 0)
		abort();
	return arena_strdup(arena, text);
}

void arena_reset(struct arena *arena)
{
	struct arena_block *kept = arena->blocks;

	if (!kept || kept->size > KEPT_BLOCK_BYTES) {
		arena_free(arena);
		return;
	}
	arena->blocks = TAKE(kept->older);
	arena_free(arena);
	ASAN_POISON_MEMORY_REGION(kept->bytes, kept->size);
	arena->blocks = kept;
}

void arena_free(struct arena *arena)
{
	while (arena->blocks) {
		struct arena_block *block = arena->blocks;

		arena->blocks = block->older;
		free(block);
	}
	arena->used = 0;
}
