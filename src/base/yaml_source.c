#include "base/yaml_source.h"

#include "base/err.h"
#include "base/unicode.h"
#include "base/yaml_events.h"

struct reader {
	struct str text;
	struct yaml_events events;
	struct yaml_source *source;
	json_t *anchors; /* name -> index in source->spans */
	struct err *err;
};

int yaml_column(struct str text, size_t at)
{
	int column = 0;

	for (; at > 0 && !strchr("\r\n", text.at[at - 1]); at--)
		column += (text.at[at - 1] & 0xc0) != 0x80;
	return column - (column && str_starts((struct str){ text.at + at, text.len - at }, BYTE_ORDER_MARK));
}

static size_t skip_until(struct str text, size_t at, const char *stops)
{
	while (at < text.len && !strchr(stops, text.at[at]))
		at++;
	return at;
}

/* Past white space and comments. */
static size_t next_token(struct str text, size_t at)
{
	while (at < text.len && strchr(" \t\r\n#", text.at[at]))
		at = text.at[at] == '#' ? skip_until(text, at, "\r\n") : at + 1;
	return at;
}

static size_t skip_properties(struct str text, size_t at, int count)
{
	while (count-- > 0)
		at = next_token(text, skip_until(text, at, " \t\r\n"));
	return at;
}

static json_t *scalar_value(const yaml_event_t *event)
{
	const char *text = (const char *)event->data.scalar.value;
	size_t len = event->data.scalar.length;
	char literal[YAML_LITERAL_SIZE];

	if (yaml_is_marked_string(event) || yaml_resolve(text, len, literal) == YAML_STRING)
		return json_stringn(text, len);
	return json_loads(literal, JSON_DECODE_ANY, NULL);
}

static char *key_name(const json_t *key)
{
	char literal[YAML_LITERAL_SIZE];

	if (json_is_real(key)) {
		yaml_format_real(json_real_value(key), literal);
		return xstrdup(literal);
	}
	return json_is_string(key) ? xstrdup(json_string_value(key)) : json_dumps(key, JSON_ENCODE_ANY);
}

void yaml_merge(json_t *into, json_t *from)
{
	json_object_update(into, from);
	/* Backwards, because the first map in the list has precedence. */
	for (size_t i = json_array_size(from); i > 0; i--)
		json_object_update(into, json_array_get(from, i - 1));
}

static int read_span(struct reader *r, struct yaml_span **out);

static int read_member(struct reader *r, struct yaml_span *map, struct yaml_entry *entry)
{
	bool merges = yaml_is_merge_key(&r->events.event);

	if (read_span(r, &entry->key) < 0 || yaml_events_next(&r->events, r->err) < 0 ||
	    read_span(r, &entry->value) < 0)
		return -r->err->code;
	entry->start = entry->key->start;
	entry->separator = MIN(next_token(r->text, entry->key->end) + 1, entry->value->start);

	json_auto_t *given = json_object(), *index = json_integer(entry - map->entries.at);
	const char *key;
	json_t *value;
	if (merges) {
		yaml_merge(given, entry->value->value);
	} else {
		entry->name = key_name(entry->key->value);
		json_object_set(given, entry->name, entry->value->value);
	}
	json_object_foreach (given, key, value) {
		json_object_set(map->value, key, value);
		json_object_set(map->givers, key, index);
	}
	return 0;
}

static int read_element(struct reader *r, struct yaml_span *list, struct yaml_entry *entry)
{
	if (read_span(r, &entry->value) < 0)
		return -r->err->code;
	entry->start = entry->separator = entry->value->start;
	if (!list->flow) {
		entry->start = MIN(next_token(r->text, list->end), entry->value->start);
		entry->separator = MIN(entry->start + 1, entry->value->start);
	}
	json_array_append(list->value, entry->value->value);
	return 0;
}

static int read_entries(struct reader *r, struct yaml_span *span)
{
	const yaml_event_t *event = &r->events.event;

	span->end = span->content;
	for (;;) {
		if (yaml_events_next(&r->events, r->err) < 0)
			return -r->err->code;
		if (event->type == YAML_MAPPING_END_EVENT || event->type == YAML_SEQUENCE_END_EVENT)
			break;

		struct yaml_entry *entry = VEC_PUSH(&span->entries);
		if ((span->kind == YAML_KIND_MAP ? read_member(r, span, entry)
		                                 : read_element(r, span, entry)) < 0)
			return -r->err->code;
		span->end = entry->value->end;
	}
	/* A block's own end lies behind the comments that follow it. */
	if (span->flow)
		span->end = yaml_events_offset(&r->events, event->end_mark);
	return 0;
}

/* Reads the value that starts at the current event, up to its last event. */
static int read_span(struct reader *r, struct yaml_span **out)
{
	const yaml_event_t *event = &r->events.event;
	struct yaml_span *span = xcalloc(1, sizeof(*span));
	size_t index = r->source->spans.len;
	const yaml_char_t *anchor = NULL;

	*out = *VEC_PUSH(&r->source->spans) = span;
	span->start = yaml_events_offset(&r->events, event->start_mark);
	span->end = yaml_events_offset(&r->events, event->end_mark);
	if (event->type == YAML_ALIAS_EVENT) {
		const json_t *target = json_object_get(r->anchors, (const char *)event->data.alias.anchor);

		span->anchor = r->source->spans.at[json_integer_value(target)];
		span->value = json_incref(span->anchor->value);
	} else if (event->type == YAML_SCALAR_EVENT) {
		anchor = event->data.scalar.anchor;
		span->tagged = event->data.scalar.tag;
		span->style = event->data.scalar.style;
		span->value = scalar_value(event);
	} else if (event->type == YAML_MAPPING_START_EVENT) {
		anchor = event->data.mapping_start.anchor;
		span->tagged = event->data.mapping_start.tag;
		span->kind = YAML_KIND_MAP;
		span->flow = event->data.mapping_start.style == YAML_FLOW_MAPPING_STYLE;
		span->value = json_object();
		span->givers = json_object();
	} else {
		anchor = event->data.sequence_start.anchor;
		span->tagged = event->data.sequence_start.tag;
		span->kind = YAML_KIND_LIST;
		span->flow = event->data.sequence_start.style == YAML_FLOW_SEQUENCE_STYLE;
		span->value = json_array();
	}
	span->content = MIN(skip_properties(r->text, span->start, !!anchor + span->tagged), span->end);

	AUTO_FREE char *name = anchor ? xstrdup((const char *)anchor) : NULL;
	if (span->kind != YAML_KIND_SCALAR && read_entries(r, span) < 0)
		return -r->err->code;
	if (name)
		json_object_set_new(r->anchors, name, json_integer((json_int_t)index));
	return 0;
}

int yaml_source_read(struct str text, const char *name, struct yaml_source *source, struct err *err)
{
	struct yaml_build build = { .text = text.at, .len = text.len, .name = name };
	struct reader r = { .text = text, .source = source, .anchors = json_object(), .err = err };
	struct yaml_span *root = NULL;
	int rc;

	yaml_events_open(&r.events, &build);
	while ((rc = yaml_events_next(&r.events, err)) == 0 && r.events.event.type != YAML_STREAM_END_EVENT) {
		if (r.events.event.type != YAML_DOCUMENT_START_EVENT)
			continue;
		if ((rc = yaml_events_next(&r.events, err)) < 0 || (rc = read_span(&r, &root)) < 0)
			break;
		if (!json_is_null(root->value))
			*VEC_PUSH(&source->documents) = root;
	}
	yaml_events_close(&r.events);
	json_decref(r.anchors);
	return rc;
}

void yaml_source_free(struct yaml_source *source)
{
	VEC_EACH (span, &source->spans) {
		VEC_EACH (entry, &(*span)->entries)
			free(entry->name);
		free((*span)->entries.at);
		json_decref((*span)->value);
		json_decref((*span)->givers);
		free(*span);
	}
	free(source->spans.at);
	free(source->documents.at);
}
