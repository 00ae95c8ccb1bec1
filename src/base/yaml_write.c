#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <yaml.h>

#include "base/err.h"
#include "base/unicode.h"
#include "base/yaml_tree.h"

static bool emit_scalar(yaml_emitter_t *emitter, const char *text, size_t len, yaml_scalar_style_t style)
{
	yaml_event_t event;
	return len <= INT_MAX &&
	       yaml_scalar_event_initialize(&event, NULL, NULL, (const yaml_char_t *)text, (int)len, true,
	                                    true, style) &&
	       yaml_emitter_emit(emitter, &event);
}

/* Other YAML 1.1 readers also see dates, base-60 numbers and two special keys. */
bool yaml_needs_quotes(const char *text, size_t len)
{
	char literal[YAML_LITERAL_SIZE];
	return yaml_resolve(text, len, literal) != YAML_STRING || !strcmp(text, "<<") || !strcmp(text, "=") ||
	       (strpbrk(text, ":-") && strspn(text, "0123456789+-:._TtZ ") == len);
}

static bool needs_escapes(const char *text, size_t len)
{
	uint32_t code;

	for (size_t at = 0; at < len;) {
		at += utf8_next(text + at, &code) ?: 1;
		if (unicode_steers(code))
			return true;
	}
	return false;
}

static bool emit_string(yaml_emitter_t *emitter, const char *text, size_t len)
{
	bool quote = yaml_needs_quotes(text, len) || needs_escapes(text, len);
	return emit_scalar(emitter, text, len,
	                   quote ? YAML_DOUBLE_QUOTED_SCALAR_STYLE : YAML_ANY_SCALAR_STYLE);
}

static bool emit_literal(yaml_emitter_t *emitter, const json_t *value)
{
	char literal[YAML_LITERAL_SIZE];
	const char *text = literal;
	if (json_is_integer(value))
		snprintf(literal, sizeof(literal), "%" JSON_INTEGER_FORMAT, json_integer_value(value));
	else if (json_is_real(value))
		yaml_format_real(json_real_value(value), literal);
	else
		text = json_is_true(value) ? "true" : json_is_false(value) ? "false" : "null";
	return emit_scalar(emitter, text, strlen(text), YAML_PLAIN_SCALAR_STYLE);
}

static bool emit_value(yaml_emitter_t *emitter, const json_t *value);

static bool emit_array(yaml_emitter_t *emitter, const json_t *array)
{
	yaml_event_t event;
	yaml_sequence_start_event_initialize(&event, NULL, NULL, true, YAML_BLOCK_SEQUENCE_STYLE);
	bool ok = yaml_emitter_emit(emitter, &event);
	for (size_t i = 0; ok && i < json_array_size(array); i++)
		ok = emit_value(emitter, json_array_get(array, i));
	yaml_sequence_end_event_initialize(&event);
	return ok && yaml_emitter_emit(emitter, &event);
}

static bool emit_object(yaml_emitter_t *emitter, json_t *object)
{
	yaml_event_t event;
	yaml_mapping_start_event_initialize(&event, NULL, NULL, true, YAML_BLOCK_MAPPING_STYLE);
	bool ok = yaml_emitter_emit(emitter, &event);
	for (void *at = json_object_iter(object); ok && at; at = json_object_iter_next(object, at))
		ok = emit_string(emitter, json_object_iter_key(at), json_object_iter_key_len(at)) &&
		     emit_value(emitter, json_object_iter_value(at));
	yaml_mapping_end_event_initialize(&event);
	return ok && yaml_emitter_emit(emitter, &event);
}

static bool emit_value(yaml_emitter_t *emitter, const json_t *value)
{
	if (json_is_object(value))
		return emit_object(emitter, (json_t *)value); /* jansson has no const iterator */
	if (json_is_array(value))
		return emit_array(emitter, value);
	if (json_is_string(value))
		return emit_string(emitter, json_string_value(value), json_string_length(value));
	return emit_literal(emitter, value);
}

static bool emit_document(yaml_emitter_t *emitter, const json_t *value)
{
	yaml_event_t event;
	return yaml_stream_start_event_initialize(&event, YAML_UTF8_ENCODING) &&
	       yaml_emitter_emit(emitter, &event) &&
	       yaml_document_start_event_initialize(&event, NULL, NULL, NULL, true) &&
	       yaml_emitter_emit(emitter, &event) && emit_value(emitter, value) &&
	       yaml_document_end_event_initialize(&event, true) && yaml_emitter_emit(emitter, &event) &&
	       yaml_stream_end_event_initialize(&event) && yaml_emitter_emit(emitter, &event);
}

static int add_output(void *text, unsigned char *bytes, size_t len)
{
	return buf_add(text, bytes, len);
}

int yaml_write(FILE *out, const json_t *value, struct err *err)
{
	AUTO_BUF struct buf text = BUF(PTRDIFF_MAX);
	AUTO_BUF struct buf escaped = BUF(PTRDIFF_MAX);
	yaml_emitter_t emitter;

	if (!yaml_emitter_initialize(&emitter))
		abort();
	yaml_emitter_set_output(&emitter, add_output, &text);
	yaml_emitter_set_unicode(&emitter, true);
	yaml_emitter_set_width(&emitter, -1);
	bool emitted = emit_document(&emitter, value);
	yaml_emitter_delete(&emitter);
	if (!emitted)
		return err_set(err, EILSEQ, "write YAML: a string is not UTF-8");
	/* libyaml leaves direction characters as they are. Their strings are in double quotes, where \u
	 * works. */
	buf_add_escaped(&escaped, buf_str(&text));
	return fwrite(escaped.at, 1, escaped.len, out) == escaped.len ? 0 : err_sys(err, "write YAML");
}
