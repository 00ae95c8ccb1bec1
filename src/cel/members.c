/* What `device` holds, and looking into lists. */
#include <ctype.h>

#include "cel/semver.h"
#include "cel/value.h"
#include "model/quantity.h"

#define ABSENT ((struct value){ VALUE_OPTIONAL })

struct value cel_optional(struct evaluation *run, struct value content)
{
	struct value *items = ARENA_NEW(&run->arena, struct value, 1);

	*items = content;
	return (struct value){ VALUE_OPTIONAL, .items = items, .count = 1 };
}

/* Kubernetes turns a quantity into an integer only if it was written as a short one. */
static bool is_plain(struct str text)
{
	static const char *const suffixes[] = { "k", "Ki", "M", "Mi", "G", "Gi", "T", "Ti" };
	size_t digits = 0;

	for (size_t i = 0; i < 8 && !digits; i++)
		if (str_chop(&text, suffixes[i]))
			digits = 3 * (i / 2 + 1);
	for (size_t i = 0; i < text.len; i++)
		if (!isdigit((unsigned char)text.at[i]))
			return false;
	return text.len && digits + text.len <= 14;
}

struct value cel_quantity(struct str text)
{
	struct quantity quantity;
	struct err err;

	if (quantity_parse(text, &quantity, &err) < 0)
		return ERROR("a quantity is not valid");
	if (quantity_ceil(quantity) == INT64_MAX || quantity_floor(quantity) <= -INT64_MAX)
		return UNKNOWN("a quantity is too large");
	return (struct value){ VALUE_QUANTITY, .plain = is_plain(text), .nano = quantity.nano };
}

struct value cel_semver(struct str text)
{
	struct semver version;

	if (!semver_parse(text, &version))
		return ERROR("a version is not valid");
	return (struct value){ VALUE_SEMVER, .text = text };
}

static struct value entry_value(const struct cel_entry *entry)
{
	struct str text = str_of(entry->text);
	int64_t number = 0;

	switch (entry->kind) {
	case CEL_ENTRY_INT:
		str_to_int(text, &number);
		return INT(number);
	case CEL_ENTRY_BOOL:
		return BOOL(str_is(text, "true"));
	case CEL_ENTRY_STRING:
		return STRING(text);
	case CEL_ENTRY_VERSION:
		return cel_semver(text);
	case CEL_ENTRY_CAPACITY:
		return cel_quantity(text);
	default:
		return UNKNOWN("an attribute is of a type that is not supported");
	}
}

static bool is_in_map(const struct cel_entry *entry, struct value map)
{
	return (entry->kind == CEL_ENTRY_CAPACITY) == map.of_capacity &&
	       (map.type == VALUE_DOMAINS || str_is(map.text, entry->domain));
}

static struct value find_entry(struct evaluation *run, struct value map, struct str id)
{
	for (size_t i = 0; i < run->device->entry_count; i++) {
		const struct cel_entry *entry = &run->device->entries[i];

		if (str_is(id, entry->id) && is_in_map(entry, map)) {
			struct value value = entry_value(entry);

			run->read |= UINT64_C(1) << i;
			return is_value(value) ? cel_optional(run, value) : value;
		}
	}
	return ABSENT;
}

static struct value device_field(struct evaluation *run, struct str name)
{
	if (str_is(name, "driver"))
		return cel_optional(run, STRING(str_of(run->device->driver)));
	if (str_is(name, "allowMultipleAllocations"))
		return cel_optional(run, BOOL(run->device->shareable));
	if (str_is(name, "attributes") || str_is(name, "capacity"))
		return cel_optional(run, (struct value){ VALUE_DOMAINS, str_is(name, "capacity") });
	return UNKNOWN("a field of the device is not known");
}

struct value cel_member(struct evaluation *run, struct value container, struct value key)
{
	spend(run, 4);
	if (container.type == VALUE_LIST && key.type == VALUE_INT)
		return (uint64_t)key.number < container.count ? cel_optional(run, container.items[key.number])
		                                              : ABSENT;
	if (key.type != VALUE_STRING)
		return UNKNOWN("a key has an unusual type");
	switch (container.type) {
	case VALUE_DEVICE:
		return device_field(run, key.text);
	case VALUE_DOMAINS: /* a domain that the device lacks is an empty map */
		return cel_optional(run,
		                    (struct value){ VALUE_ENTRIES, container.of_capacity, .text = key.text });
	case VALUE_ENTRIES:
		return find_entry(run, container, key.text);
	default:
		return WRONG_TYPES;
	}
}

struct value cel_keys(struct evaluation *run, struct value map)
{
	struct value keys = { VALUE_LIST };

	if (!spend(run, run->device->entry_count))
		return TOO_COSTLY;
	for (size_t i = 0; i < run->device->entry_count; i++) {
		const struct cel_entry *entry = &run->device->entries[i];
		struct str key = str_of(map.type == VALUE_DOMAINS ? entry->domain : entry->id);
		bool fresh = is_in_map(entry, map);

		for (size_t j = 0; fresh && j < keys.count; j++)
			fresh = !str_equal(keys.items[j].text, key);
		if (fresh)
			*ARENA_PUSH(&run->arena, keys.items, keys.count) = STRING(key);
	}
	return keys;
}
