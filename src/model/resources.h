/* Amounts of named resources: Kubernetes' ResourceList. A list and its names live in an arena. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/arena.h"
#include "base/err.h"
#include "base/jv.h"

#define RESOURCES_MAX 1024 /* names in one list */

/* Thousandths of a unit. Kubernetes adds at this precision and rounds only the sum. */
typedef __int128 milli_t;

struct resource {
	const char *name;
	milli_t milli;
};

/* Starts as {0}. */
struct resources {
	struct resource *items;
	size_t count;
};

/* Reads object.key, such as {"cpu": "500m"}; absent is empty. Negative amounts are refused. */
int resources_parse(struct arena *arena, struct jv object, const char *key, struct resources *ret,
                    struct err *err);
/* Sets one name from a quantity's text. */
int resources_set_text(struct arena *arena, struct resources *list, const char *name, const char *quantity,
                       struct err *err);

/* NULL if the name is absent, which differs from zero. */
struct resource *resources_find(const struct resources *list, const char *name);
/* The entry for a name, added as zero if it is absent. */
struct resource *resources_entry(struct arena *arena, struct resources *list, const char *name);

bool resources_equal(const struct resources *a, const struct resources *b);

void resources_add(struct arena *arena, struct resources *list, const struct resources *other);
void resources_max(struct arena *arena, struct resources *list, const struct resources *other);
/* Copies the entries whose names `list` lacks. */
void resources_fill(struct arena *arena, struct resources *list, const struct resources *other);

/* In the scheduler's units, millicores for "cpu" and whole units for every other name: rounded
 * up, and at most INT64_MAX. */
int64_t resource_amount(const struct resource *resource);
/* The same by name; 0 if it is absent. */
int64_t resources_amount(const struct resources *list, const char *name);

static inline bool is_cpu_or_memory(const char *name)
{
	return strcmp(name, "cpu") == 0 || strcmp(name, "memory") == 0;
}
