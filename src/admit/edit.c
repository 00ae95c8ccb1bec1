#include "admit/edit.h"

#include "base/buf.h"
#include "base/json_text.h"

json_t *edit_get(const json_t *object, const char *path)
{
	json_t *found = NULL;
	struct str key;

	for (struct str rest = str_of(path); str_next(&rest, '.', &key); object = found)
		found = json_object_getn(object, key.at, key.len);
	return found;
}

json_t *edit_object(json_t *parent, const char *key)
{
	if (!json_is_object(json_object_get(parent, key)))
		json_object_set_new(parent, key, json_object());
	return json_object_get(parent, key);
}

static json_t *meta_part(const json_t *object, const char *part)
{
	return json_object_get(json_object_get(object, "metadata"), part);
}

const char *meta_get(const json_t *object, const char *part, const char *key)
{
	return json_string_value(json_object_get(meta_part(object, part), key));
}

void meta_set(json_t *object, const char *part, const char *key, const char *value)
{
	if (value)
		json_object_set_new(edit_object(edit_object(object, "metadata"), part), key,
		                    json_text(value));
	else
		json_object_del(meta_part(object, part), key);
}

const char *meta_setting(const json_t *object, const char *key)
{
	return meta_get(object, "annotations", key) ?: meta_get(object, "labels", key);
}

/* Cuts the JSON Pointer back to `parent_len`, and appends one member's name. */
static void point_at(struct buf *path, size_t parent_len, const char *key)
{
	path->len = parent_len;
	buf_putc(path, '/');
	for (; *key; key++) {
		if (*key == '/' || *key == '~')
			buf_puts(path, *key == '/' ? "~1" : "~0");
		else
			buf_putc(path, *key);
	}
}

static void add_step(json_t *patch, const char *op, const struct buf *path, json_t *value)
{
	json_array_append_new(
		patch, json_pack("{s:s, s:s, s:O*}", "op", op, "path", buf_cstr(path), "value", value));
}

/* Either value may be NULL, for a member that is missing. The parser has bounded the depth. */
static void compare(json_t *patch, struct buf *path, json_t *before, json_t *after)
{
	const size_t own_len = path->len;
	const char *key;
	json_t *value;
	size_t index;

	/* Nearly all of a container's resources change, and one step is cheaper than eight. */
	if (json_is_object(before) && json_is_object(after) && !str_ends(buf_str(path), "/resources")) {
		json_object_foreach (before, key, value) {
			point_at(path, own_len, key);
			compare(patch, path, value, json_object_get(after, key));
		}
		json_object_foreach (after, key, value) {
			if (json_object_get(before, key))
				continue;
			point_at(path, own_len, key);
			add_step(patch, "add", path, value);
		}
	} else if (json_is_array(before) && json_is_array(after) &&
	           json_array_size(before) == json_array_size(after)) {
		json_array_foreach (before, index, value) {
			path->len = own_len;
			buf_printf(path, "/%zu", index);
			compare(patch, path, value, json_array_get(after, index));
		}
	} else if (!json_equal(before, after)) {
		add_step(patch, after ? "replace" : "remove", path, after);
	}
}

json_t *edit_patch(json_t *before, json_t *after)
{
	AUTO_BUF struct buf path = BUF(PTRDIFF_MAX);
	json_t *patch = json_array();

	compare(patch, &path, before, after);
	return patch;
}
