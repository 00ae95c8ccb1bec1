#include "capacity/outline.h"

#include "capacity/state.h"

/* A member is a tag, its key with a terminator, and its value. */
enum tag {
	TAG_OBJECT = '{',
	TAG_ARRAY = '[',
	TAG_END = '.',
	TAG_STRING = 's',
	TAG_INT = 'i',
	TAG_DOUBLE = 'd',
	TAG_TRUE = 't',
	TAG_FALSE = 'f',
};

static void add_text(struct buf *outline, const char *text)
{
	buf_add(outline, text, strlen(text) + 1);
}

void outline_open(struct buf *outline, const char *key, char bracket)
{
	buf_putc(outline, bracket);
	add_text(outline, key ?: "");
}

void outline_close(struct buf *outline)
{
	buf_putc(outline, TAG_END);
}

/* NOLINTNEXTLINE(misc-no-recursion): the parser limits the depth. */
void outline_add(struct buf *outline, const char *key, struct jv value)
{
	struct str name;
	struct jv part;

	switch (jv_type(value)) {
	case JV_OBJECT:
		outline_open(outline, key, TAG_OBJECT);
		JV_EACH_MEMBER (name, part, value)
			outline_add(outline, name.at, part);
		outline_close(outline);
		break;
	case JV_ARRAY:
		outline_open(outline, key, TAG_ARRAY);
		JV_EACH (part, value)
			outline_add(outline, NULL, part);
		outline_close(outline);
		break;
	case JV_STRING:
		outline_open(outline, key, TAG_STRING);
		add_text(outline, jv_cstr(value));
		break;
	case JV_INT:
		outline_open(outline, key, TAG_INT);
		buf_add(outline, &(int64_t){ jv_int(value, 0) }, sizeof(int64_t));
		break;
	case JV_DOUBLE:
		outline_open(outline, key, TAG_DOUBLE);
		buf_add(outline, &(double){ jv_double(value, 0) }, sizeof(double));
		break;
	case JV_BOOL:
		outline_open(outline, key, jv_true(value) ? TAG_TRUE : TAG_FALSE);
		break;
	default:
		break;
	}
}

static json_t *read_scalar(enum tag tag, const char **at)
{
	union {
		int64_t whole;
		double real;
	} number;

	if (tag == TAG_STRING)
		return json_string(next_packed(at));
	if (tag == TAG_TRUE || tag == TAG_FALSE)
		return json_boolean(tag == TAG_TRUE);
	memcpy(&number, *at, sizeof(number));
	*at += sizeof(number);
	return tag == TAG_INT ? json_integer(number.whole) : json_real(number.real);
}

/* NOLINTNEXTLINE(misc-no-recursion): as deep as what was added. */
static json_t *read_members(json_t *parent, const char **at, const char *end)
{
	for (char tag; *at < end && (tag = *(*at)++) != TAG_END;) {
		const char *key = next_packed(at);
		json_t *value = tag == TAG_OBJECT  ? read_members(json_object(), at, end)
		                : tag == TAG_ARRAY ? read_members(json_array(), at, end)
		                                   : read_scalar(tag, at);

		if (json_is_array(parent))
			json_array_append_new(parent, value);
		else
			json_object_set_new(parent, key, value);
	}
	return parent;
}

json_t *outline_json(struct str outline)
{
	return read_members(json_object(), &outline.at, outline.at + outline.len);
}
