#include "agent/koordinator/json.h"

#include <string.h>

#include "base/json_text.h"

const char *report_text(const json_t *parent, const char *key)
{
	return json_string_value(json_object_get(parent, key)) ?: "";
}

json_t *report_optional_text(const char *text)
{
	return text && text[0] ? json_text(text) : json_null();
}

json_t *report_member_object(json_t *parent, const char *key)
{
	if (!json_is_object(json_object_get(parent, key)))
		json_object_set_new(parent, key, json_object());
	return json_object_get(parent, key);
}

json_t *report_member_array(json_t *parent, const char *key)
{
	if (!json_is_array(json_object_get(parent, key)))
		json_object_set_new(parent, key, json_array());
	return json_object_get(parent, key);
}

json_t *report_find(const json_t *array, const char *key, const char *value)
{
	for (size_t i = 0; i < json_array_size(array); i++)
		if (strcmp(report_text(json_array_get(array, i), key), value) == 0)
			return json_array_get(array, i);
	return NULL;
}

bool report_same(const json_t *a, const json_t *b)
{
	return a == b || json_equal(a, b);
}

void report_set_owner(json_t *metadata, const char *node_name, const char *node_uid)
{
	json_t *owners = report_member_array(metadata, "ownerReferences"), *owner;
	bool controlled = false;
	size_t i;

	json_array_foreach (owners, i, owner) {
		if (strcmp(report_text(owner, "kind"), "Node") == 0 &&
		    strcmp(report_text(owner, "name"), node_name) == 0) {
			json_object_set_new(owner, "uid", json_string(node_uid));
			return;
		}
		controlled |= json_is_true(json_object_get(owner, "controller"));
	}
	json_array_append_new(owners, json_pack("{sssssssssbsb}", "apiVersion", "v1", "kind", "Node", "name",
	                                        node_name, "uid", node_uid, "controller", !controlled,
	                                        "blockOwnerDeletion", true));
}
