#include "jobs/reading.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/mem.h"
#include "model/field.h"

enum {
	SENTENCE_SIZE = 400,
	SENTENCES_MAX = 16,
};

/* Declares `text`, and fills it from the variable arguments. */
#define FORMAT(text, format)                                                                                 \
	char text[SENTENCE_SIZE];                                                                            \
	va_list args;                                                                                        \
	va_start(args, format);                                                                              \
	vsnprintf(text, sizeof(text), format, args);                                                         \
	va_end(args)

struct reading reading_begin(struct job *job, const struct cluster *cluster)
{
	return (struct reading){ job, cluster, .kept = json_array() };
}

void reading_end(struct reading *reading)
{
	for (size_t i = 0; i < reading->parser_count; i++)
		jv_parser_free(reading->parsers[i]);
	json_decref(reading->kept);
	arena_free(&reading->scratch);
}

json_t *reading_keep(struct reading *reading, json_t *json)
{
	json_array_append_new(reading->kept, json);
	return json;
}

struct field reading_parse(struct reading *reading, const char *text, const char *path)
{
	struct field field = { reading, .path = path };
	struct jv_parser *parser = jv_parser_new();
	struct err err;

	*ARENA_PUSH(&reading->scratch, reading->parsers, reading->parser_count) = parser;
	if (jv_parse(parser, str_of(text), &field.value, &err) < 0)
		at_fail(field, "%s", err.text);
	return field;
}

struct field reading_view(struct reading *reading, const json_t *json, const char *path)
{
	AUTO_FREE char *text = json_dumps(json, JSON_COMPACT | JSON_REAL_PRECISION(15));

	return reading_parse(reading, text, path);
}

const char *reading_text(struct reading *reading, const char *format, ...)
{
	FORMAT(text, format);
	return arena_strdup(&reading->scratch, text);
}

static void add_sentence(struct job *job, struct strings *sentences, const char *text)
{
	if (sentences->count < SENTENCES_MAX && !strings_contain(sentences, text))
		*ARENA_PUSH(&job->arena, sentences->items, sentences->count) =
			arena_strdup(&job->arena, text);
}

void reading_doubt(struct reading *reading, const char *format, ...)
{
	FORMAT(text, format);
	add_sentence(reading->job, &reading->job->doubts, text);
}

void reading_note(struct reading *reading, const char *format, ...)
{
	FORMAT(text, format);
	add_sentence(reading->job, &reading->job->notes, text);
}

void reading_give_up(struct reading *reading, const char *format, ...)
{
	FORMAT(text, format);
	reading->job->unknown = reading->job->unknown ?: arena_strdup(&reading->job->arena, text);
}

void at_fail_within(struct field field, const struct err *inner)
{
	struct reading *reading = field.reading;

	if (reading->failed)
		return;
	reading->failed = true;
	reading->err = *inner;
	if (*field.path)
		field_within(&reading->err, "%s", field.path);
}

void at_fail(struct field field, const char *format, ...)
{
	struct err err;

	FORMAT(text, format);
	err_set(&err, EINVAL, "%s%s", *field.path ? ": " : "", text);
	at_fail_within(field, &err);
}

static bool expect(struct field field, enum jv_type type, const char *name)
{
	if (jv_present(field.value) && jv_type(field.value) != type)
		at_fail(field, "expected %s", name);
	return jv_type(field.value) == type;
}

static struct field member(struct field field, const char *key, struct jv value)
{
	const char *path = reading_text(field.reading, "%s%s%s", field.path, *field.path ? "." : "", key);

	return (struct field){ field.reading, value, path, key };
}

struct field at_key(struct field field, const char *key)
{
	expect(field, JV_OBJECT, "a mapping");
	return member(field, key, jv_get(field.value, key));
}

struct field at(struct field field, const char *path)
{
	struct str rest = str_of(path), key;

	while (rest.len && str_next(&rest, '.', &key))
		field = at_key(field, reading_text(field.reading, "%.*s", STR_ARG(key)));
	return field;
}

bool at_has(struct field field, const char *path)
{
	return jv_present(at(field, path).value);
}

int64_t at_count(struct field field, const char *path, int64_t otherwise)
{
	field = at(field, path);
	if (!expect(field, JV_INT, "an integer, without quotes"))
		return otherwise;

	int64_t count = jv_int(field.value, 0);
	if (count >= 0 && count <= INT32_MAX)
		return count;
	at_fail(field, "%lld is outside 0 to %d", (long long)count, INT32_MAX);
	return otherwise;
}

bool at_true(struct field field, const char *path)
{
	field = at(field, path);
	return expect(field, JV_BOOL, "true or false") && jv_true(field.value);
}

const char *at_text(struct field field, const char *path)
{
	const char *text = "";
	struct err err;

	field = at(field, path);
	if (field_value_text(&field.reading->scratch, field.value, "", &text, &err) < 0)
		at_fail_within(field, &err);
	return *text ? text : NULL;
}

bool at_is(struct field field, const char *path, const char *text)
{
	return str_is(str_of(at_text(field, path)), text);
}

json_t *at_copy(struct field field, const char *path)
{
	field = at(field, path);
	return reading_keep(field.reading,
	                    expect(field, JV_OBJECT, "a mapping") ? jv_to_json(field.value) : json_object());
}

json_t *at_copy_list(struct field field, const char *path)
{
	json_t *list = reading_keep(field.reading, json_array());
	struct field item;

	AT_EACH(item, at(field, path))
	json_array_append(list, at_copy(item, ""));
	return list;
}

const char *at_annotation(struct field object, const char *key)
{
	return at_text(at_key(at(object, "metadata.annotations"), key), "");
}

const char *at_label(struct field object, const char *key)
{
	return at_text(at_key(at(object, "metadata.labels"), key), "");
}

struct field_cursor at_items(struct field list)
{
	bool is_list = expect(list, JV_ARRAY, "a list");

	return (struct field_cursor){ list, jv_items(is_list ? list.value : (struct jv){ 0 }) };
}

struct field_cursor at_members(struct field mapping)
{
	bool is_mapping = expect(mapping, JV_OBJECT, "a mapping");

	return (struct field_cursor){ mapping, jv_members(is_mapping ? mapping.value : (struct jv){ 0 }) };
}

bool at_next(struct field_cursor *cursor, struct field *item)
{
	struct field within = cursor->within;
	struct str key;
	struct jv value;

	if (within.reading->failed)
		return false;
	if (jv_type(within.value) == JV_OBJECT) {
		if (!jv_next_member(&cursor->rest, &key, &value))
			return false;
		*item = member(within, key.at, value);
		return true;
	}
	if (!jv_next_item(&cursor->rest, &value))
		return false;
	*item = (struct field){ within.reading, value,
		                reading_text(within.reading, "%s[%zu]", within.path, cursor->index++) };
	return true;
}

struct field at_named(struct field list, const char *name)
{
	struct jv item;
	size_t index = 0;

	expect(list, JV_ARRAY, "a list");
	JV_EACH (item, list.value) {
		if (name && str_is(jv_str(jv_get(item, "name")), name))
			return (struct field){ list.reading, item,
				               reading_text(list.reading, "%s[%zu]", list.path, index) };
		index++;
	}
	return (struct field){ list.reading, .path = list.path };
}
