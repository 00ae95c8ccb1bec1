#include "convert/record.h"

#include "base/mem.h"
#include "base/str.h"

#define RECORD_VERSION 1

json_t *json_walk(const json_t *object, const char *const *keys)
{
	json_t *value = json_object_get(object, *keys);

	return keys[1] ? json_walk(value, keys + 1) : value;
}

const char *json_cstr(const json_t *value)
{
	return json_is_string(value) ? json_string_value(value) : "";
}

json_t *json_ensure(json_t *object, const char *key)
{
	if (!json_is_object(json_object_get(object, key)))
		json_object_set_new(object, key, json_object());
	return json_object_get(object, key);
}

/* jansson only appends, so the keys from `next` on are moved behind the new one. */
static void insert_before(json_t *object, const char *next, const char *key, json_t *value)
{
	json_auto_t *tail = json_object();
	const char *name;
	json_t *member;

	json_object_del(object, key);
	for (void *at = json_object_iter_at(object, next); at; at = json_object_iter_next(object, at))
		json_object_set(tail, json_object_iter_key(at), json_object_iter_value(at));
	json_object_foreach (tail, name, member)
		json_object_del(object, name);
	json_object_set_new(object, key, value);
	json_object_update(object, tail);
}

void json_replace_key(json_t *object, const char *old_key, const char *key, json_t *value)
{
	insert_before(object, old_key, key, value);
	json_object_del(object, old_key);
}

json_t *record_open(json_t *record, json_t *object, const char *key)
{
	json_t *old = json_object_get(object, key);

	if (old && json_object_size(old) == 0)
		json_object_set_new(json_ensure(record, "empty"), key, json_deep_copy(old));
	return json_ensure(object, key);
}

void record_close(const json_t *record, json_t *object, const char *key)
{
	const json_t *now = json_object_get(object, key), *old = json_at(record, "empty", key);

	if (!json_is_object(now) || json_object_size(now) > 0)
		return;
	if (json_is_null(old))
		json_object_set_new(object, key, json_null());
	else if (!old)
		json_object_del(object, key);
}

void record_set(json_t *record, json_t *object, const char *key, json_t *value)
{
	void *at = json_object_iter_at(object, key);

	if (at)
		json_object_set(json_ensure(record, "was"), key, json_object_iter_value(at));
	if (value) {
		json_object_set_new(object, key, value);
		return;
	}

	void *next = at ? json_object_iter_next(object, at) : NULL;
	if (next)
		json_object_set_new(json_ensure(record, "before"), key,
		                    json_string(json_object_iter_key(next)));
	json_object_del(object, key);
}

void record_restore(const json_t *record, json_t *object, const char *key)
{
	json_t *old = json_deep_copy(json_at(record, "was", key));

	if (!old)
		json_object_del(object, key);
	else if (json_object_get(object, key))
		json_object_set_new(object, key, old);
	else
		insert_before(object, json_cstr(json_at(record, "before", key)), key, old);
}

json_t *record_new(void)
{
	return json_pack("{s:i}", "version", RECORD_VERSION);
}

size_t record_store(json_t *record, json_t *metadata, const char *annotation)
{
	json_t *annotations = record_open(record, metadata, "annotations");
	/* With 15 digits, 0.1 stays "0.1". Only a number that was typed with more needs all 17. */
	AUTO_FREE char *brief = json_dumps(record, JSON_COMPACT | JSON_REAL_PRECISION(15));
	json_auto_t *read_back = json_loads(brief, JSON_ALLOW_NUL, NULL);
	AUTO_FREE char *text = json_equal(read_back, record) ? TAKE(brief) : json_dumps(record, JSON_COMPACT);

	json_object_set_new(annotations, annotation, json_string(text));
	return strlen(text);
}

int record_take(json_t *metadata, const char *annotation, json_t **record, struct err *err)
{
	const json_t *text = json_at(metadata, "annotations", annotation);

	*record = NULL;
	if (!text)
		return 0;
	if (json_string_length(text) > RECORD_MAX_BYTES)
		return err_set(err, EINVAL, "annotation %s is over %d KiB", annotation,
		               RECORD_MAX_BYTES >> 10);

	json_auto_t *read = json_loads(json_cstr(text), JSON_ALLOW_NUL, NULL);
	json_int_t version = json_integer_value(json_object_get(read, "version"));
	if (version < 1)
		return err_set(err, EINVAL, "annotation %s is damaged: it is not JSON with a version",
		               annotation);
	if (version > RECORD_VERSION)
		return err_set(err, EINVAL, "annotation %s has version %lld, which needs a later gleaner",
		               annotation, version);
	json_object_del(json_object_get(metadata, "annotations"), annotation);
	record_close(read, metadata, "annotations");
	*record = TAKE(read);
	return 0;
}
