#include "base/yaml_events.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "base/err.h"

/* libyaml holds a whole scalar before it shows us any of it. */
#define MAX_BYTES_PER_EVENT ((size_t)2 * YAML_MAX_ITEM_BYTES)

static int read_input(void *ctx, unsigned char *to, size_t size, size_t *got)
{
	struct yaml_events *events = ctx;
	const struct yaml_build *source = events->source;
	if (events->read_bytes - events->read_bytes_at_event > MAX_BYTES_PER_EVENT) {
		events->read_error = EFBIG;
		return 0;
	}
	if (source->in) {
		*got = fread(to, 1, size, source->in);
		if (ferror(source->in))
			events->read_error = errno ? errno : EIO;
	} else {
		*got = MIN(size, source->len - events->read_bytes);
		if (*got)
			memcpy(to, source->text + events->read_bytes, *got);
	}
	events->read_bytes += *got;
	return !events->read_error;
}

void yaml_events_open(struct yaml_events *events, const struct yaml_build *source)
{
	*events = (struct yaml_events){ .source = source };
	if (!yaml_parser_initialize(&events->parser))
		abort();
	yaml_parser_set_input(&events->parser, read_input, events);
}

void yaml_events_close(struct yaml_events *events)
{
	yaml_event_delete(&events->event);
	yaml_parser_delete(&events->parser);
}

static int line_of(yaml_mark_t mark)
{
	return (int)MIN(mark.line + 1, INT_MAX);
}

int yaml_events_line(const struct yaml_events *events)
{
	return line_of(events->event.start_mark);
}

/* The decoder runs ahead of the scanner, and stopped at the end of what it has buffered. */
static int undecodable_line(const yaml_parser_t *parser)
{
	yaml_mark_t mark = parser->mark;
	for (const yaml_char_t *c = parser->buffer.pointer; c < parser->buffer.last; c++)
		mark.line += *c == '\n';
	return line_of(mark);
}

static int explain(const struct yaml_events *events, struct err *err)
{
	const yaml_parser_t *parser = &events->parser;
	const char *name = events->source->name;
	int line = line_of(parser->problem_mark);
	if (events->read_error == EFBIG)
		return err_set(err, EFBIG, "%s:%d: a value is over the limit of %d MiB", name,
		               yaml_events_line(events), YAML_MAX_ITEM_BYTES >> 20);
	if (events->read_error)
		return err_set(err, events->read_error, "read %s: %s", name, strerror(events->read_error));
	if (!parser->problem)
		return err_set(err, ENOMEM, "read %s: out of memory", name);
	if (parser->error == YAML_READER_ERROR)
		return err_set(err, EINVAL, "%s:%d: %s; the file must be UTF-8 or UTF-16 text", name,
		               undecodable_line(parser), parser->problem);
	if (parser->error == YAML_SCANNER_ERROR && parser->unread && *parser->buffer.pointer == '\t')
		return err_set(err, EINVAL, "%s:%d: found a tab; YAML is indented with spaces", name, line);
	if (parser->context && line_of(parser->context_mark) != line)
		return err_set(err, EINVAL, "%s:%d: %s %s that starts on line %d", name, line,
		               parser->problem, parser->context, line_of(parser->context_mark));
	return err_set(err, EINVAL, "%s:%d: %s", name, line, parser->problem);
}

int yaml_events_next(struct yaml_events *events, struct err *err)
{
	yaml_mark_t previous = events->event.end_mark;
	yaml_event_delete(&events->event);
	events->read_bytes_at_event = events->read_bytes;
	if (yaml_parser_parse(&events->parser, &events->event))
		return 0;
	events->event.start_mark = previous;
	return explain(events, err);
}

bool yaml_is_marked_string(const yaml_event_t *scalar)
{
	const char *tag = (const char *)scalar->data.scalar.tag;
	return tag ? !strcmp(tag, "!") || !strcmp(tag, YAML_STR_TAG) || !strcmp(tag, YAML_TIMESTAMP_TAG)
	           : scalar->data.scalar.style != YAML_PLAIN_SCALAR_STYLE;
}

bool yaml_is_merge_key(const yaml_event_t *event)
{
	return event->type == YAML_SCALAR_EVENT && !event->data.scalar.tag &&
	       event->data.scalar.style == YAML_PLAIN_SCALAR_STYLE &&
	       !strcmp((const char *)event->data.scalar.value, "<<");
}
