#include "base/yaml_events.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "base/err.h"
#include "base/unicode.h"

#define YAML_BINARY_TAG "tag:yaml.org,2002:binary"

#define RECENT_BYTES ((size_t)64 << 10) /* more than libyaml reads ahead */

/* libyaml holds a whole scalar before it shows us any of it. */
#define MAX_BYTES_PER_EVENT ((size_t)2 * YAML_MAX_ITEM_BYTES)

static struct str text_from(const struct yaml_events *events, size_t at)
{
	return at < events->source->len ? (struct str){ events->source->text + at, events->source->len - at }
	                                : STR("");
}

/* --- Finding the parts. --- */

/* Takes the first line off `rest`, and gives it without its line break or a byte order mark. */
static struct str take_line(struct str *rest)
{
	struct str line = STR("");

	str_next(rest, '\n', &line);
	str_skip(&line, BYTE_ORDER_MARK);
	return line;
}

static bool is_blank(struct str line)
{
	line = str_trim(line);
	return !line.len || (*line.at == '#' && !memchr(line.at, '\r', line.len));
}

static bool starts_with_marker(struct str line, const char *marker)
{
	return str_skip(&line, marker) && (!line.len || str_trim((struct str){ line.at, 1 }).len == 0);
}

static bool is_bare_marker(struct str line)
{
	return (starts_with_marker(line, "---") || starts_with_marker(line, "...")) &&
	       is_blank((struct str){ line.at + 3, line.len - 3 });
}

/* Where the next document's text starts: past blank lines, comments and markers. */
static size_t skip_gap(const struct yaml_events *events, size_t at)
{
	struct str rest = text_from(events, at);

	for (;;) {
		str_skip(&rest, BYTE_ORDER_MARK);

		/* Many JSON values may share one long line, whose end is not looked for. */
		struct str content = rest, after = rest;
		while (str_skip(&content, " ") || str_skip(&content, "\t"))
			continue;
		if (!content.len || str_starts(content, "{") || str_starts(content, "["))
			return events->source->len - content.len;

		struct str line = take_line(&after);
		if (!is_blank(line) && !is_bare_marker(line))
			return events->source->len - rest.len;
		rest = after;
	}
}

/* At the next line of "---" that does not belong to a directive, such as %YAML. */
static size_t yaml_end(const struct yaml_events *events, size_t at)
{
	struct str rest = text_from(events, at);
	bool directed = str_starts(take_line(&rest), "%");

	while (rest.len) {
		size_t line_start = events->source->len - rest.len;
		struct str line = take_line(&rest);

		if (starts_with_marker(line, "---") && !directed)
			return line_start;
		directed = str_starts(line, "%") || (directed && is_blank(line));
	}
	return events->source->len;
}

/* The length of the JSON object or array that the text starts with, or 0. */
static size_t json_length(struct str text, json_error_t *fault)
{
	*fault = (json_error_t){ 0 };
	if (!str_starts(text, "{") && !str_starts(text, "["))
		return 0;

	json_error_t result;
	json_auto_t *value =
		json_loadb(text.at, text.len,
	                   JSON_DISABLE_EOF_CHECK | JSON_DECODE_INT_AS_REAL | JSON_ALLOW_NUL, &result);
	if (!value)
		*fault = result;
	return value ? (size_t)result.position : 0;
}

static void count_lines(struct yaml_events *events, size_t until)
{
	for (const char *text = events->source->text; events->counted < until; events->counted++)
		events->lines += text[events->counted] == '\n' ||
		                 (text[events->counted] == '\r' &&
		                  !str_starts(text_from(events, events->counted), "\r\n"));
}

/* --- YAML. --- */

static void remember(struct yaml_events *events, struct str read)
{
	struct buf *recent = &events->recent;

	if (recent->len > 2 * RECENT_BYTES) {
		for (const char *at = recent->at; at < recent->at + recent->len - RECENT_BYTES; at++)
			events->lines_before_recent += *at == '\n';
		memmove(recent->at, recent->at + recent->len - RECENT_BYTES, RECENT_BYTES + 1);
		recent->len = RECENT_BYTES;
	}
	buf_add(recent, read.at, read.len);
}

/* Files that were joined have byte order marks at the starts of lines, which libyaml would take for text. */
static size_t read_stream(struct yaml_events *events, char *to, size_t size)
{
	FILE *in = events->source->in;
	const size_t mark_len = strlen(BYTE_ORDER_MARK);
	size_t len = fread(to, 1, size - mark_len, in), kept = 0;
	bool mid_line = events->recent.len && !str_ends(buf_str(&events->recent), "\n");

	for (int c; len && len < size && (unsigned char)to[len - 1] >= 0xbb && (c = getc(in)) != EOF;)
		to[len++] = (char)c;
	if (ferror(in))
		events->read_error = errno ?: EIO;
	for (size_t at = 0; at < len; at++) {
		if (!mid_line && len - at >= mark_len && !memcmp(to + at, BYTE_ORDER_MARK, mark_len) &&
		    len > mark_len) {
			at += mark_len - 1;
			continue;
		}
		mid_line = to[at] != '\n';
		to[kept++] = to[at];
	}
	remember(events, (struct str){ to, kept });
	return kept;
}

static int read_input(void *ctx, unsigned char *to, size_t size, size_t *got)
{
	struct yaml_events *events = ctx;

	if (events->read_bytes - events->read_bytes_at_event > MAX_BYTES_PER_EVENT) {
		events->read_error = EFBIG;
		return 0;
	}
	if (events->source->in) {
		*got = read_stream(events, (char *)to, size);
	} else {
		*got = MIN(size, events->part_end - events->read_bytes);
		memcpy(to, text_from(events, events->read_bytes).at, *got);
	}
	events->read_bytes += *got;
	return !events->read_error;
}

static void begin_yaml(struct yaml_events *events)
{
	events->part = PART_YAML;
	events->characters = events->bytes = 0;
	if (!yaml_parser_initialize(&events->parser))
		abort();
	yaml_parser_set_input(&events->parser, read_input, events);
}

static int explain(const struct yaml_events *events, struct err *err)
{
	const char *name = events->source->name;
	const json_error_t *fault = &events->json_fault;

	if (events->read_error == EFBIG)
		return err_set(err, EFBIG, "%s:%d: a value is over the limit of %d MiB", name,
		               yaml_events_line(events), YAML_MAX_ITEM_BYTES >> 20);
	if (events->read_error)
		return err_set(err, events->read_error, "read %s: %s", name, strerror(events->read_error));
	/* Of the two parsers, the one that got further knows better. */
	if (events->parser.error != YAML_READER_ERROR &&
	    fault->line > (int)events->parser.problem_mark.line + 1)
		return err_set(err, EINVAL, "%s:%zu: invalid JSON: %s", name,
		               events->lines + (size_t)fault->line, fault->text);

	struct yaml_input input = { name, events->lines, buf_str(&events->recent),
		                    events->lines_before_recent };
	if (!events->source->in)
		input.recent = (struct str){ events->source->text + events->part_start,
			                     events->part_end - events->part_start };
	return yaml_explain(&events->parser, &input, err);
}

/* Leaves no event at the part's end. */
static int next_of_yaml(struct yaml_events *events, yaml_mark_t previous, struct err *err)
{
	events->read_bytes_at_event = events->read_bytes;
	if (!yaml_parser_parse(&events->parser, &events->event)) {
		events->event.start_mark = previous;
		return explain(events, err);
	}
	if (events->event.type == YAML_STREAM_END_EVENT && !events->source->in) {
		yaml_event_delete(&events->event);
		yaml_parser_delete(&events->parser);
		events->part = PART_NONE;
	}
	return 0;
}

/* --- JSON. --- */

static void next_of_json(struct yaml_events *events)
{
	yaml_event_t *event = &events->event;

	if (events->json_begun && !events->json_depth) {
		yaml_document_end_event_initialize(event, true);
		events->part = PART_NONE;
		return;
	}
	yaml_json_event(text_from(events, 0), &events->read_bytes, event);
	count_lines(events, event->start_mark.index);
	events->json_begun = true;
	events->json_depth +=
		event->type == YAML_MAPPING_START_EVENT || event->type == YAML_SEQUENCE_START_EVENT;
	events->json_depth -= event->type == YAML_MAPPING_END_EVENT || event->type == YAML_SEQUENCE_END_EVENT;
}

/* --- Both. --- */

static void begin_part(struct yaml_events *events)
{
	events->read_bytes = events->part_start = skip_gap(events, events->part_end);
	count_lines(events, events->part_start);

	struct str text = text_from(events, events->part_start);
	size_t json_len = json_length(text, &events->json_fault);
	if (!text.len) {
		yaml_stream_end_event_initialize(&events->event);
	} else if (json_len) {
		events->part = PART_JSON;
		events->part_end = events->part_start + json_len;
		events->json_begun = false;
		yaml_document_start_event_initialize(&events->event, NULL, NULL, NULL, true);
	} else {
		events->part_end = yaml_end(events, events->part_start);
		begin_yaml(events);
	}
}

void yaml_events_open(struct yaml_events *events, const struct yaml_build *source)
{
	*events = (struct yaml_events){ .source = source, .recent = BUF(PTRDIFF_MAX) };
	if (source->in)
		begin_yaml(events);
}

void yaml_events_close(struct yaml_events *events)
{
	yaml_event_delete(&events->event);
	buf_free(&events->recent);
	if (events->part == PART_YAML)
		yaml_parser_delete(&events->parser);
}

int yaml_events_next(struct yaml_events *events, struct err *err)
{
	yaml_mark_t previous = events->event.end_mark;

	yaml_event_delete(&events->event);
	while (events->event.type == YAML_NO_EVENT) {
		if (events->part == PART_NONE)
			begin_part(events);
		else if (events->part == PART_JSON)
			next_of_json(events);
		else if (next_of_yaml(events, previous, err) < 0)
			return -err->code;
	}
	return 0;
}

int yaml_events_line(const struct yaml_events *events)
{
	return (int)MIN(events->lines + events->event.start_mark.line + 1, INT_MAX);
}

static bool continues_character(char byte)
{
	return (byte & 0xc0) == 0x80;
}

/* libyaml counts characters. Its marks lie close together, so this walks from the last one. */
size_t yaml_events_offset(struct yaml_events *events, yaml_mark_t mark)
{
	struct str text = text_from(events, events->part_start);

	if (events->part == PART_JSON)
		return mark.index;
	for (; events->characters < mark.index && events->bytes < text.len; events->characters++)
		while (++events->bytes < text.len && continues_character(text.at[events->bytes]))
			;
	for (; events->characters > mark.index; events->characters--)
		while (continues_character(text.at[--events->bytes]))
			;
	return events->part_start + events->bytes;
}

bool yaml_is_marked_string(const yaml_event_t *scalar)
{
	const char *tag = (const char *)scalar->data.scalar.tag;
	if (!tag)
		return scalar->data.scalar.style != YAML_PLAIN_SCALAR_STYLE;
	/* kubectl takes a value with a tag that it does not know for a string. */
	return strcmp(tag, YAML_NULL_TAG) != 0 && strcmp(tag, YAML_BOOL_TAG) != 0 &&
	       strcmp(tag, YAML_INT_TAG) != 0 && strcmp(tag, YAML_FLOAT_TAG) != 0 &&
	       strcmp(tag, YAML_BINARY_TAG) != 0;
}

bool yaml_is_merge_key(const yaml_event_t *event)
{
	return event->type == YAML_SCALAR_EVENT && !event->data.scalar.tag &&
	       event->data.scalar.style == YAML_PLAIN_SCALAR_STYLE &&
	       !strcmp((const char *)event->data.scalar.value, "<<");
}
