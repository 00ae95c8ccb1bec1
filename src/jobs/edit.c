#include "jobs/edit.h"

#include "model/field.h"

static bool is_absent(const json_t *value)
{
	return !value || json_is_null(value);
}

json_t *edit_mapping(json_t *object, const char *path)
{
	struct str rest = str_of(path), key;

	while (str_next(&rest, '.', &key)) {
		if (is_absent(json_object_getn(object, key.at, key.len)))
			json_object_setn_new(object, key.at, key.len, json_object());
		object = json_object_getn(object, key.at, key.len);
	}
	return object;
}

json_t *edit_list(json_t *object, const char *key)
{
	if (is_absent(json_object_get(object, key)))
		json_object_set_new(object, key, json_array());
	return json_object_get(object, key);
}

void edit_text(json_t *object, const char *key, const char *text)
{
	if (text)
		json_object_set_new(object, key, json_string(text));
}

void edit_copy(json_t *object, const char *key, struct field from)
{
	enum jv_type type = jv_type(from.value);

	if (!jv_present(from.value) || ((type == JV_ARRAY || type == JV_OBJECT) && !jv_len(from.value)) ||
	    (type == JV_STRING && !jv_str(from.value).len) || from.reading->failed)
		return;

	json_t *copy = jv_to_json(from.value);
	reading_spend(from.reading, json_dumpb(copy, NULL, 0, JSON_COMPACT | JSON_ENCODE_ANY));
	json_object_set_new(object, key, copy);
}

static const char *name_of(const json_t *item)
{
	return json_string_value(json_object_get(item, "name"));
}

json_t *edit_named(json_t *list, const char *name)
{
	json_t *item;
	size_t i;

	json_array_foreach (list, i, item)
		if (name && str_is(str_of(name_of(item)), name))
			return item;
	return NULL;
}

static void set_resource(json_t *container, const char *path, const char *resource, const char *amount)
{
	if (amount)
		edit_text(edit_mapping(container, path), resource, amount);
}

void edit_ask(json_t *container, struct asks asks)
{
	set_resource(container, "resources.requests", "cpu", asks.cpu);
	set_resource(container, "resources.requests", "memory", asks.memory);
	set_resource(container, "resources.limits", "cpu", asks.cpu_limit);
	set_resource(container, "resources.limits", "memory", asks.memory_limit);
}

void edit_amount(json_t *container, const char *resource, const char *amount)
{
	set_resource(container, "resources.requests", resource, amount);
	set_resource(container, "resources.limits", resource, amount);
}

json_t *edit_add_container(json_t *spec, const char *key, const char *name, struct asks asks)
{
	json_t *container = json_pack("{ss}", "name", name);

	edit_ask(container, asks);
	return json_array_append_new(edit_list(spec, key), container) == 0 ? container : NULL;
}

void edit_add_port(json_t *container, const char *name, int port)
{
	json_t *ports = edit_list(container, "ports");

	if (!edit_named(ports, name))
		json_array_append_new(ports, json_pack("{ss si}", "name", name, "containerPort", port));
}

void edit_add_claim(json_t *spec, const char *volume, const char *claim)
{
	json_array_append_new(
		edit_list(spec, "volumes"),
		json_pack("{ss s{ss}}", "name", volume, "persistentVolumeClaim", "claimName", claim));
}

void edit_tolerate_all(json_t *spec)
{
	json_array_append_new(edit_list(spec, "tolerations"), json_pack("{ss}", "operator", "Exists"));
}

void edit_assume_least(json_t *container)
{
	json_t *requests = edit_mapping(container, "resources.requests");
	json_auto_t *least = json_pack("{ss ss}", "cpu", "0", "memory", "0");

	json_object_update_missing(requests, least);
	json_object_update_existing(least, requests);
	json_object_update_missing(edit_mapping(container, "resources.limits"), least);
}

static bool all_named(const json_t *list)
{
	for (size_t i = 0; i < json_array_size(list); i++)
		if (!name_of(json_array_get(list, i)))
			return false;
	return true;
}

static bool has_merge_key(const char *key)
{
	for (const char *const *name =
	             CHOICES("containers", "initContainers", "volumes", "resourceClaims", "replicatedJobs");
	     *name; name++)
		if (strcmp(key, *name) == 0)
			return true;
	return false;
}

/* NOLINTNEXTLINE(misc-no-recursion): no deeper than the JSON, which its parser has limited */
static void merge_list(struct reading *reading, json_t *into, json_t *from, enum merge_lists lists)
{
	bool by_name =
		lists == MERGE_STRATEGIC || (lists == MERGE_BY_NAME && all_named(into) && all_named(from));
	json_t *item;
	size_t i;

	json_array_foreach (from, i, item) {
		if (!reading_spend(reading, by_name ? 8 * json_array_size(into) : 1))
			return;

		json_t *old = by_name ? edit_named(into, name_of(item)) : json_array_get(into, i);
		if (old)
			edit_merge(reading, old, item, lists);
		else
			json_array_append(into, item);
	}
}

/* NOLINTNEXTLINE(misc-no-recursion): as above */
void edit_merge(struct reading *reading, json_t *into, json_t *from, enum merge_lists lists)
{
	const char *key;
	json_t *value;

	if (into == from)
		return;
	json_object_foreach (from, key, value) {
		json_t *old = json_object_get(into, key);

		if (json_is_null(value))
			continue;
		if (json_is_object(old) && json_is_object(value))
			edit_merge(reading, old, value, lists);
		else if (json_is_array(old) && json_is_array(value) &&
		         (lists != MERGE_STRATEGIC || has_merge_key(key)))
			merge_list(reading, old, value, lists);
		else
			json_object_set(into, key, value);
	}
}
