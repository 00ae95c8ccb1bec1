/*
 * Private to src/base/yaml*.c: a file as libyaml's events, with bounded read-ahead and worded errors.
 *
 * Text in memory is read a part at a time, as kubectl reads it: a JSON value if the JSON parser accepts one,
 * and else YAML up to the next line of "---". JSON is not quite YAML, so its events do not come from libyaml.
 */
#pragma once

#include <yaml.h>

#include "base/yaml_tree.h"

struct yaml_events {
	yaml_event_t event; /* the current one */
	const struct yaml_build *source;
	size_t read_bytes;

	/* The rest is private. */
	enum {
		PART_NONE,
		PART_YAML,
		PART_JSON
	} part;
	size_t part_start, part_end;
	size_t lines; /* before `counted` */
	size_t counted;

	yaml_parser_t parser;
	size_t read_bytes_at_event;
	int read_error;
	struct buf recent; /* of a stream, for messages */
	size_t lines_before_recent;
	size_t characters, bytes; /* one place in the part, counted both ways */
	json_error_t json_fault;  /* why the part is not JSON, if it starts like that */

	size_t json_depth;
	bool json_begun;
};

/* `events` must not move afterwards. */
void yaml_events_open(struct yaml_events *events, const struct yaml_build *source);
void yaml_events_close(struct yaml_events *events);
int yaml_events_next(struct yaml_events *events, struct err *err);
int yaml_events_line(const struct yaml_events *events);
/* Where one of the current event's marks is in the source's `text`, in bytes. */
size_t yaml_events_offset(struct yaml_events *events, yaml_mark_t mark);

/* Whether its quotes or its tag make a scalar a string, whatever its text. */
bool yaml_is_marked_string(const yaml_event_t *scalar);
bool yaml_is_merge_key(const yaml_event_t *event);

/* What a parser of libyaml's was given. */
struct yaml_input {
	const char *name;
	size_t lines_before;
	struct str recent; /* all of it, or the end of a stream so far */
	size_t lines_before_recent;
};

/* yaml_fault.c: says what libyaml has stumbled on, in the user's terms. */
int yaml_explain(const yaml_parser_t *parser, const struct yaml_input *input, struct err *err);

/* yaml_json.c: the event for the next token at or after *at, in text that is known to be JSON. Its marks
 * count bytes. */
void yaml_json_event(struct str text, size_t *at, yaml_event_t *ret);
