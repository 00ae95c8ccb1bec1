/* libyaml's events for JSON, so that one tree and one editor serve both. */
#include "base/yaml_events.h"

static bool is_among(char c, const char *set)
{
	return c && strchr(set, c);
}

static size_t string_end(struct str text, size_t at)
{
	for (at++; text.at[at] != '"'; at++)
		at += text.at[at] == '\\';
	return at + 1;
}

static void scalar_event(struct str value, yaml_scalar_style_t style, yaml_event_t *ret)
{
	if (!yaml_scalar_event_initialize(ret, NULL, NULL, (const yaml_char_t *)value.at, (int)value.len,
	                                  true, true, style))
		abort(); /* out of memory */
}

void yaml_json_event(struct str text, size_t *at, yaml_event_t *ret)
{
	size_t start = *at;

	while (is_among(text.at[start], " \t\r\n,:"))
		start++;

	size_t end = start + 1;
	char first = text.at[start];
	if (first == '{') {
		yaml_mapping_start_event_initialize(ret, NULL, NULL, true, YAML_FLOW_MAPPING_STYLE);
	} else if (first == '[') {
		yaml_sequence_start_event_initialize(ret, NULL, NULL, true, YAML_FLOW_SEQUENCE_STYLE);
	} else if (first == '}') {
		yaml_mapping_end_event_initialize(ret);
	} else if (first == ']') {
		yaml_sequence_end_event_initialize(ret);
	} else if (first == '"') {
		end = string_end(text, start);
		json_auto_t *string =
			json_loadb(text.at + start, end - start, JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL);
		scalar_event((struct str){ json_string_value(string), json_string_length(string) },
		             YAML_DOUBLE_QUOTED_SCALAR_STYLE, ret);
	} else {
		while (!is_among(text.at[end], " \t\r\n,]}"))
			end++;
		scalar_event((struct str){ text.at + start, end - start }, YAML_PLAIN_SCALAR_STYLE, ret);
	}
	ret->start_mark.index = start;
	ret->end_mark.index = *at = end;
}
