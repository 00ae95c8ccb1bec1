#include "model/resources.h"

#include "base/mem.h"
#include "model/field.h"
#include "model/quantity.h"

/* Dividing 128 bits is a slow library call, and nearly every amount has room in 64. */
static inline __int128 divide_up(__int128 amount, uint64_t divisor)
{
	if (amount >= 0 && amount <= INT64_MAX)
		return ((uint64_t)amount + divisor - 1) / divisor;
	return (amount + divisor - 1) / divisor;
}

static int set_quantity(struct arena *arena, struct resources *list, const char *name,
                        struct quantity quantity, struct err *err)
{
	if (quantity.nano < 0)
		return err_set(err, EINVAL, "%s: must not be negative", name);
	if (list->count >= RESOURCES_MAX)
		return err_set(err, E2BIG, "%s: more than %d resources in one list", name, RESOURCES_MAX);
	resources_entry(arena, list, name)->milli = divide_up(quantity.nano, 1000000);
	return 0;
}

int resources_parse(struct arena *arena, struct jv object, const char *key, struct resources *ret,
                    struct err *err)
{
	struct resources list = { 0 };
	struct jv members, value;
	struct str name;

	if (field_object(object, key, &members, err) < 0)
		return -EINVAL;
	JV_EACH_MEMBER (name, value, members) {
		struct quantity quantity = { 0 };

		if (jv_present(value) && quantity_from_jv(value, &quantity, err) < 0)
			return err_wrap(err, "%s.%s", key, name.at);
		if (set_quantity(arena, &list, name.at, quantity, err) < 0)
			return field_within(err, "%s", key);
	}
	*ret = list;
	return 0;
}

int resources_set_text(struct arena *arena, struct resources *list, const char *name, const char *quantity,
                       struct err *err)
{
	struct quantity parsed;

	if (quantity_parse(str_of(quantity), &parsed, err) < 0)
		return err_wrap(err, "%s", name);
	return set_quantity(arena, list, name, parsed, err);
}

struct resource *resources_find(const struct resources *list, const char *name)
{
	for (size_t i = 0; i < list->count; i++)
		if (list->items[i].name[0] == name[0] && strcmp(list->items[i].name, name) == 0)
			return &list->items[i];
	return NULL;
}

struct resource *resources_entry(struct arena *arena, struct resources *list, const char *name)
{
	struct resource *entry = resources_find(list, name);

	if (!entry) {
		entry = ARENA_PUSH(arena, list->items, list->count);
		entry->name = arena_strdup(arena, name);
	}
	return entry;
}

bool resources_equal(const struct resources *a, const struct resources *b)
{
	for (size_t i = 0; i < a->count; i++) {
		const struct resource *other = resources_find(b, a->items[i].name);

		if (!other || other->milli != a->items[i].milli)
			return false;
	}
	return a->count == b->count;
}

void resources_add(struct arena *arena, struct resources *list, const struct resources *other)
{
	for (size_t i = 0; i < other->count; i++)
		resources_entry(arena, list, other->items[i].name)->milli += other->items[i].milli;
}

void resources_max(struct arena *arena, struct resources *list, const struct resources *other)
{
	for (size_t i = 0; i < other->count; i++) {
		struct resource *entry = resources_entry(arena, list, other->items[i].name);

		entry->milli = MAX(entry->milli, other->items[i].milli);
	}
}

void resources_fill(struct arena *arena, struct resources *list, const struct resources *other)
{
	for (size_t i = 0; i < other->count; i++)
		if (!resources_find(list, other->items[i].name))
			resources_entry(arena, list, other->items[i].name)->milli = other->items[i].milli;
}

int64_t resource_amount(const struct resource *resource)
{
	__int128 amount =
		strcmp(resource->name, "cpu") == 0 ? resource->milli : divide_up(resource->milli, 1000);

	return (int64_t)MIN(amount, INT64_MAX);
}

int64_t resources_amount(const struct resources *list, const char *name)
{
	const struct resource *entry = resources_find(list, name);

	return entry ? resource_amount(entry) : 0;
}
