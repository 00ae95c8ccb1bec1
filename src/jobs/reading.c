#include "jobs/reading.h"

#include <stdarg.h>
#include <stdio.h>
#include <strings.h>

#include "base/cancel.h"
#include "base/mem.h"
#include "model/field.h"

enum {
	SENTENCE_SIZE = 400,
	SENTENCES_MAX = 16,
	WORK_MAX = 48 << 20,
	WORK_OF_FIELD = 64,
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

bool reading_spend(struct reading *reading, size_t work)
{
	reading->spent += work;
	if (reading->spent > WORK_MAX || cancelled())
		at_fail((struct field){ reading, .path = "spec" }, "too large to work out its pods");
	return !reading->failed;
}

void reading_makes(struct reading *reading, const char *resource, int64_t count)
{
	struct made_objects *objects = &reading->objects;

	for (size_t i = 0; i < objects->count; i++) {
		if (strcmp(objects->items[i].resource, resource) == 0) {
			objects->items[i].count = add_saturating(objects->items[i].count, count);
			return;
		}
	}
	*ARENA_PUSH(&reading->scratch, objects->items, objects->count) =
		(struct made_object){ resource, count };
}

json_t *reading_keep(struct reading *reading, json_t *json)
{
	json_array_append_new(reading->kept, json);
	return json;
}

json_t *reading_copy(struct reading *reading, const json_t *json)
{
	bool allowed =
		json && !reading->failed && reading_spend(reading, json_dumpb(json, NULL, 0, JSON_COMPACT));

	return reading_keep(reading, allowed ? json_deep_copy(json) : json_object());
}

struct field reading_parse(struct reading *reading, const char *text, const char *path)
{
	struct field field = { reading, .path = path };
	struct err err;

	/* The object itself is within the limits of a manifest. */
	if (reading->parser_count && !reading_spend(reading, 8 * str_of(text).len + 4096))
		return field;

	struct jv_parser *parser = jv_parser_new();
	*ARENA_PUSH(&reading->scratch, reading->parsers, reading->parser_count) = parser;
	if (jv_parse(parser, str_of(text), &field.value, &err) < 0)
		at_fail(field, "%s", err.text);
	return field;
}

struct field reading_view(struct reading *reading, const json_t *json, const char *path)
{
	AUTO_FREE char *text =
		reading->failed ? NULL : json_dumps(json, JSON_COMPACT | JSON_REAL_PRECISION(15));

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

	reading_spend(field.reading, WORK_OF_FIELD + strlen(path));
	return (struct field){ field.reading, value, path, key };
}

struct field at_key(struct field field, const char *key)
{
	expect(field, JV_OBJECT, "a mapping");
	if (!reading_spend(field.reading, jv_len(field.value)))
		return (struct field){ field.reading, .path = "", .key = key };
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

/* "replica: 8" must not pass for the default number of replicas. */
static void refuse_misspelling(struct field parent, const char *key)
{
	struct str stem = str_of(key), typed;
	struct jv value;

	str_chop(&stem, "s");
	JV_EACH_MEMBER (typed, value, parent.value) {
		const char *whole = typed.at;

		str_chop(&typed, "s");
		if (typed.len == stem.len && strncasecmp(typed.at, stem.at, stem.len) == 0 &&
		    strcmp(whole, key) != 0)
			at_fail(member(parent, whole, value), "unknown field; did you mean %s?", key);
	}
}

int64_t at_count(struct field field, const char *path, int64_t otherwise)
{
	const char *dot = strrchr(path, '.');
	struct field parent =
		dot ? at(field, reading_text(field.reading, "%.*s", (int)(dot - path), path)) : field;

	field = at(parent, dot ? dot + 1 : path);
	if (*path && !jv_present(field.value) && !field.reading->failed)
		refuse_misspelling(parent, field.key);
	if (!expect(field, JV_INT, "an integer, without quotes"))
		return otherwise;

	int64_t count = jv_int(field.value, 0);
	if (count >= 0 && count <= INT32_MAX)
		return count;
	at_fail(field, "%lld is outside 0 to %d", (long long)count, INT32_MAX);
	return otherwise;
}

int64_t at_count_text(struct field field, int64_t otherwise)
{
	const char *text = at_text(field, "");
	int64_t count;

	if (text && str_to_int(str_trim(str_of(text)), &count) && count >= 0 && count <= INT32_MAX)
		return count;
	if (text)
		at_fail(field, "\"%.64s\" is not a whole number from 0 to %d", text, INT32_MAX);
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
	if (reading_spend(field.reading, jv_str(field.value).len) &&
	    field_value_text(&field.reading->scratch, field.value, "", &text, &err) < 0)
		at_fail_within(field, &err);
	return *text ? text : NULL;
}

const char *at_scalar(struct field field)
{
	if (jv_type(field.value) == JV_BOOL)
		return jv_true(field.value) ? "true" : "false";
	if (jv_type(field.value) == JV_DOUBLE)
		return reading_text(field.reading, "%.15g", jv_double(field.value, 0));
	return at_text(field, "");
}

bool at_is(struct field field, const char *path, const char *text)
{
	return str_is(str_of(at_text(field, path)), text);
}

json_t *at_copy(struct field field, const char *path)
{
	field = at(field, path);
	if (!expect(field, JV_OBJECT, "a mapping") || field.reading->failed)
		return reading_keep(field.reading, json_object());

	json_t *copy = reading_keep(field.reading, jv_to_json(field.value));
	reading_spend(field.reading, json_dumpb(copy, NULL, 0, JSON_COMPACT));
	return copy;
}

json_t *at_copy_list(struct field field, const char *path)
{
	json_t *list = reading_keep(field.reading, json_array());
	struct field item;

	AT_EACH (item, at(field, path))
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

	if (!reading_spend(within.reading, WORK_OF_FIELD))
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
		if (!reading_spend(list.reading, 1 + jv_len(item)))
			break;
		if (name && str_is(jv_str(jv_get(item, "name")), name))
			return (struct field){ list.reading, item,
				               reading_text(list.reading, "%s[%zu]", list.path, index) };
		index++;
	}
	return (struct field){ list.reading, .path = list.path };
}
