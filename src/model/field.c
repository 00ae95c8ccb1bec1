#include "model/field.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/buf.h"

static int mistyped(const char *path, struct jv value, const char *wanted, struct err *err)
{
	static const char *const found[] = {
		[JV_MISSING] = "nothing", [JV_NULL] = "null",        [JV_BOOL] = "a boolean",
		[JV_INT] = "an integer",  [JV_DOUBLE] = "a number",  [JV_STRING] = "a string",
		[JV_ARRAY] = "a list",    [JV_OBJECT] = "a mapping",
	};

	return err_set(err, EINVAL, "%s: expected %s, found %s", path, wanted, found[jv_type(value)]);
}

int field_value_text(struct arena *arena, struct jv value, const char *path, const char **ret,
                     struct err *err)
{
	struct str text = jv_str(value);

	switch (jv_type(value)) {
	case JV_MISSING:
	case JV_NULL:
		*ret = "";
		return 0;
	case JV_STRING:
		if (strlen(text.at) != text.len)
			return err_set(err, EINVAL, "%s: holds a NUL character", path);
		*ret = arena_strdup(arena, text.at);
		return 0;
	case JV_INT:
		*ret = arena_printf(arena, "%" PRId64, jv_int(value, 0));
		return 0;
	default:
		/* The spelling is lost by now: true may have been "yes", and 1.1 may have been "1.10". */
		return mistyped(path, value, "a string in quotes", err);
	}
}

int field_text(struct arena *arena, struct jv object, const char *key, const char **ret, struct err *err)
{
	return field_value_text(arena, jv_get(object, key), key, ret, err);
}

int field_choice(struct jv object, const char *key, const char *const *choices, const char **ret,
                 struct err *err)
{
	struct jv value = jv_get(object, key);

	if (jv_present(value) && jv_type(value) != JV_STRING)
		return mistyped(key, value, "a string", err);
	for (const char *const *choice = choices; *choice; choice++) {
		if (str_is(jv_str(value), *choice)) {
			*ret = *choice;
			return 0;
		}
	}

	AUTO_BUF struct buf names = BUF(sizeof(err->text));
	for (const char *const *choice = choices; *choice; choice++)
		if (**choice)
			buf_printf(&names, "%s%s", names.len ? ", " : "", *choice);
	return err_set(err, EINVAL, "%s: \"%.64s\" is not one of %s", key, jv_cstr(value), buf_cstr(&names));
}

static int typed(struct jv object, const char *key, enum jv_type type, const char *name, struct jv *ret,
                 struct err *err)
{
	struct jv value = jv_get(object, key);
	enum jv_type found = jv_type(value);

	*ret = found == type ? value : (struct jv){ 0 };
	if (found == type || found == JV_MISSING || found == JV_NULL)
		return 0;
	return mistyped(key, value, name, err);
}

int field_int(struct jv object, const char *key, int64_t min, int64_t max, int64_t *ret, struct err *err)
{
	struct jv value;

	if (typed(object, key, JV_INT, "an integer", &value, err) < 0)
		return -EINVAL;
	if (!jv_present(value))
		return 0;
	int64_t number = jv_int(value, 0);
	if (number < min || number > max)
		return err_set(err, EINVAL, "%s: %" PRId64 " is outside %" PRId64 " to %" PRId64, key, number,
		               min, max);
	*ret = number;
	return 0;
}

int field_bool(struct jv object, const char *key, bool *ret, struct err *err)
{
	struct jv value;

	if (typed(object, key, JV_BOOL, "true or false", &value, err) < 0)
		return -EINVAL;
	if (jv_present(value))
		*ret = jv_true(value);
	return 0;
}

int field_object(struct jv object, const char *key, struct jv *ret, struct err *err)
{
	return typed(object, key, JV_OBJECT, "a mapping", ret, err);
}

int field_array(struct jv object, const char *key, struct jv *ret, struct err *err)
{
	return typed(object, key, JV_ARRAY, "a list", ret, err);
}

int field_objects(struct jv object, const char *key, struct jv *ret, struct err *err)
{
	struct jv item;
	size_t index = 0;

	if (field_array(object, key, ret, err) < 0)
		return -EINVAL;
	JV_EACH (item, *ret) {
		if (jv_type(item) != JV_OBJECT) {
			mistyped("", item, "a mapping", err);
			return field_within(err, "%s[%zu]", key, index);
		}
		index++;
	}
	return 0;
}

int field_known(struct jv object, const char *const *names, struct err *err)
{
	struct str key;
	struct jv value;

	JV_EACH_MEMBER (key, value, object) {
		const char *const *name = names;

		while (*name && !str_is(key, *name))
			name++;
		if (!*name)
			return err_set(err, EINVAL, "%.64s: unknown field", key.at);
	}
	return 0;
}

int field_within(struct err *err, const char *format, ...)
{
	struct err inner = *err;
	char outer[sizeof(err->text)];
	va_list args;

	va_start(args, format);
	vsnprintf(outer, sizeof(outer), format, args);
	va_end(args);
	bool joins = inner.text[0] == ':' || inner.text[0] == '[';
	err_set(err, inner.code == E2BIG ? E2BIG : EINVAL, "%s%s%s", outer, joins ? "" : ".", inner.text);
	return -EINVAL;
}
