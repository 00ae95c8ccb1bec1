/* Private to src/base/yaml*.c: libyaml's events, with bounded read-ahead and worded errors. */
#pragma once

#include <yaml.h>

#include "base/yaml_tree.h"

struct yaml_events {
	yaml_parser_t parser;
	yaml_event_t event; /* the current one */
	const struct yaml_build *source;
	size_t read_bytes;
	size_t read_bytes_at_event;
	int read_error;
};

/* `events` must not move afterwards. */
void yaml_events_open(struct yaml_events *events, const struct yaml_build *source);
void yaml_events_close(struct yaml_events *events);
int yaml_events_next(struct yaml_events *events, struct err *err);
int yaml_events_line(const struct yaml_events *events);

/* Whether its quotes or its tag make a scalar a string, whatever its text. */
bool yaml_is_marked_string(const yaml_event_t *scalar);
bool yaml_is_merge_key(const yaml_event_t *event);
