/* Allocation, scoped cleanup and growing arrays.
 *
 * Every input has a limit, so running out of memory is fatal and these never return NULL. Dying is safe:
 * the node outlives the agent. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/param.h> /* MIN, MAX */

#define ARRAY_LEN(a) (sizeof(a) / sizeof((a)[0]))
#define CLAMP(x, low, high) MAX(low, MIN(x, high))

void *xcalloc(size_t count, size_t size) __attribute__((malloc, returns_nonnull));
void *xrealloc(void *old, size_t count, size_t size) __attribute__((returns_nonnull));
/* `old` may be NULL if there is nothing to copy. */
void *xmemdup(const void *old, size_t count, size_t size) __attribute__((malloc, returns_nonnull));
char *xstrdup(const char *text) __attribute__((malloc, returns_nonnull));
char *xasprintf(const char *format, ...) __attribute__((malloc, returns_nonnull, format(printf, 1, 2)));

static inline void mem_drop(void *pointer)
{
	free(*(void **)pointer);
}
#define AUTO_FREE __attribute__((cleanup(mem_drop)))

/* Moves a pointer out of its scoped owner. */
#define TAKE(pointer)                                                                                        \
	({                                                                                                   \
		__typeof__(pointer) taken = (pointer);                                                       \
		(pointer) = NULL;                                                                            \
		taken;                                                                                       \
	})

/* A growing array. All zeros is empty; free(v.at) releases it. */
#define VEC(type)                                                                                            \
	struct {                                                                                             \
		type *at;                                                                                    \
		size_t len, cap;                                                                             \
	}

/* Appends a zeroed element and returns its address, good until the next push. */
#define VEC_PUSH(v) ((__typeof__((v)->at))vec_push(&(v)->at, &(v)->len, &(v)->cap, sizeof(*(v)->at)))
#define VEC_EACH(item, v)                                                                                    \
	for (__typeof__(&*(v)->at) item = (v)->at; item && item < (v)->at + (v)->len; item++)
/* After an array's struct was copied: gives the copy elements of its own. */
#define VEC_UNSHARE(v) ((v)->at = xmemdup((v)->at, (v)->cap = (v)->len, sizeof(*(v)->at)))

void *vec_push(void *at, size_t *len, size_t *cap, size_t size) __attribute__((returns_nonnull));

/* qsort, also for an empty array that has no address. */
void sort_array(void *at, size_t len, size_t size, int (*compare)(const void *, const void *));

/* -1, 0 or 1, for comparators. */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

/* Sums of outside input stick at the ends of the range. */
static inline int64_t add_saturating(int64_t a, int64_t b)
{
	int64_t sum;

	if (__builtin_add_overflow(a, b, &sum))
		return b > 0 ? INT64_MAX : INT64_MIN;
	return sum;
}

static inline int64_t mul_saturating(int64_t a, int64_t b)
{
	int64_t product;

	if (__builtin_mul_overflow(a, b, &product))
		return (a < 0) == (b < 0) ? INT64_MAX : INT64_MIN;
	return product;
}
