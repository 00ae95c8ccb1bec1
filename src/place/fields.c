#include "place/fields.h"

#include "base/mem.h"

json_t *member_at(const json_t *object, const char *path)
{
	struct str rest = str_of(path), key;
	json_t *member = NULL;

	while (str_next(&rest, '.', &key))
		object = member = json_object_getn(object, key.at, key.len);
	return json_is_null(member) ? NULL : member;
}

const char *text_at(const json_t *object, const char *path)
{
	return json_string_value(member_at(object, path));
}

bool text_is(const json_t *object, const char *path, const char *text)
{
	return str_is(str_of(text_at(object, path)), text);
}

int64_t count_at(const json_t *object, const char *path, int64_t otherwise)
{
	const json_t *value = member_at(object, path);

	return json_is_number(value) ? (int64_t)CLAMP(json_number_value(value), 0, INT32_MAX) : otherwise;
}

json_t *element_with(const json_t *list, const char *path, const char *text)
{
	json_t *element;
	size_t i;

	json_array_foreach (list, i, element)
		if (text && text_is(element, path, text))
			return element;
	return NULL;
}

json_t *condition_of(const json_t *object, const char *type, const char *status)
{
	json_t *condition = element_with(member_at(object, "status.conditions"), "type", type);

	return text_is(condition, "status", status) ? condition : NULL;
}
