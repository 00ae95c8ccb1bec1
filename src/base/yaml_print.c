/* New text for yaml_patch, in the manner of the document around it. */
#include <ctype.h>

#include "base/json_text.h"
#include "base/yaml_patch.h"
#include "base/yaml_source.h"

#define DEFAULT_INDENT 2
/* How far "<<" is followed in search of a spelling. Beyond that, a value is spelt afresh. */
#define MERGES_FOLLOWED 100

const char *yaml_newline(struct str text)
{
	for (size_t i = 0; i < text.len && text.at[i] != '\n'; i++)
		if (text.at[i] == '\r')
			return i + 1 < text.len && text.at[i + 1] == '\n' ? "\r\n" : "\r";
	return "\n";
}

bool yaml_starts_line(struct str text, size_t at, struct str *indent)
{
	size_t from = at;

	while (from > 0 && strchr(" \t", text.at[from - 1]))
		from--;
	*indent = (struct str){ text.at + from, at - from };
	return from == 0 || strchr("\r\n", text.at[from - 1]);
}

/* How far the first block of this kind is indented below its key; -1 if there is none. */
static int first_indent(struct str text, const struct yaml_span *span, enum yaml_kind kind)
{
	int indent = -1;

	for (size_t i = 0; !span->flow && indent < 0 && i < span->entries.len; i++) {
		const struct yaml_entry *entry = &span->entries.at[i];

		if (entry->key && entry->value->kind == kind && !entry->value->flow)
			indent = yaml_column(text, entry->value->entries.at->start) -
			         yaml_column(text, entry->start);
		else
			indent = first_indent(text, entry->value, kind);
	}
	return indent;
}

struct yaml_layout yaml_layout_of(struct str text, const struct yaml_span *root)
{
	int map_indent = first_indent(text, root, YAML_KIND_MAP),
	    list_indent = first_indent(text, root, YAML_KIND_LIST);
	struct yaml_layout layout = {
		.text = text,
		.newline = yaml_newline((struct str){ text.at + root->start, text.len - root->start }),
		.json_space = " ",
		.map_indent = map_indent > 0 ? map_indent : DEFAULT_INDENT,
		.list_indent = list_indent >= 0 ? list_indent : DEFAULT_INDENT,
	};
	const struct yaml_entry *first = root->flow ? root->entries.at : NULL, *keyed = first;

	while (keyed && !keyed->key)
		keyed = keyed->value->entries.at;
	layout.json = keyed && keyed->key->style == YAML_DOUBLE_QUOTED_SCALAR_STYLE;
	if (layout.json && keyed->separator == keyed->value->start)
		layout.json_space = "";
	if (layout.json && !yaml_starts_line(text, first->start, &layout.json_indent))
		layout.json_indent = STR("");
	return layout;
}

static const struct yaml_span *resolved(const struct yaml_span *span)
{
	return span && span->anchor ? span->anchor : span;
}

/* The entry of a map that sets this key, or the "<<" that does; in a list behind "<<", the map that does. */
static const struct yaml_entry *entry_that_gives(const struct yaml_span *span, const char *key)
{
	const json_t *index = json_object_get(span->givers, key);

	for (size_t i = 0; span->kind == YAML_KIND_LIST && i < MIN(span->entries.len, MERGES_FOLLOWED); i++)
		if (json_object_get(span->entries.at[i].value->value, key))
			return &span->entries.at[i];
	return index ? &span->entries.at[json_integer_value(index)] : NULL;
}

const struct yaml_entry *yaml_span_member(const struct yaml_span *map, const char *key)
{
	if (!map || !json_object_get(map->value, key))
		return NULL;
	for (int depth = 0; depth < MERGES_FOLLOWED; depth++) {
		const struct yaml_entry *entry = entry_that_gives(resolved(map), key);

		if (!entry || entry->name)
			return entry;
		map = entry->value;
	}
	return NULL;
}

/* The entry of `like` with this key, or else at this index; an empty one if there is none. */
static struct yaml_entry entry_like(const struct yaml_span *like, const char *key, size_t index)
{
	const struct yaml_entry *entry = key ? yaml_span_member(like, key) : NULL;

	like = resolved(like);
	if (!key && like && index < like->entries.len)
		entry = &like->entries.at[index];
	return entry ? *entry : (struct yaml_entry){ 0 };
}

static bool can_be_plain(struct str text)
{
	for (size_t i = 0; i < text.len; i++)
		if (!isalnum((unsigned char)text.at[i]) && (i == 0 || !strchr("._/-", text.at[i])))
			return false;
	return !yaml_needs_quotes(text.at, text.len);
}

static bool is_printable_ascii(struct str text)
{
	for (size_t i = 0; i < text.len; i++)
		if (text.at[i] < ' ' || text.at[i] > '~')
			return false;
	return true;
}

/* The quotes of the string that is replaced are kept. A plain one that now needs quotes gets single ones, and
 * loses them when it no longer does: so 500m, "500m" and 1 each come back from a round trip as they were. */
static yaml_scalar_style_t style_for(struct str text, const struct yaml_span *like)
{
	yaml_scalar_style_t was = like ? like->style : YAML_ANY_SCALAR_STYLE;
	bool by_choice = was == YAML_SINGLE_QUOTED_SCALAR_STYLE &&
	                 can_be_plain(str_of(json_string_value(like->value)));

	if (was == YAML_DOUBLE_QUOTED_SCALAR_STYLE || !is_printable_ascii(text))
		return YAML_DOUBLE_QUOTED_SCALAR_STYLE;
	if (can_be_plain(text) && !by_choice)
		return YAML_PLAIN_SCALAR_STYLE;
	return was != YAML_ANY_SCALAR_STYLE || memchr(text.at, '"', text.len)
	               ? YAML_SINGLE_QUOTED_SCALAR_STYLE
	               : YAML_DOUBLE_QUOTED_SCALAR_STYLE;
}

/* libyaml refuses some characters as they stand, and takes others for line breaks. */
static void print_double_quoted(struct buf *out, struct str text)
{
	AUTO_BUF struct buf quoted = BUF(6 * text.len + 2);

	json_quote(&quoted, (struct str){ text.at, text.len });
	for (const unsigned char *c = (const unsigned char *)buf_cstr(&quoted); *c; c++) {
		unsigned three =
			(*c & 0xf0) == 0xe0 ? (c[0] & 0xfU) << 12 | (c[1] & 0x3fU) << 6 | (c[2] & 0x3fU) : 0;

		if (*c == 0x7f || (*c == 0xc2 && c[1] < 0xa0)) {
			c += *c == 0xc2;
			buf_printf(out, "\\u%04x", *c);
		} else if (three == 0x2028 || three == 0x2029 || three == 0xfeff || three >= 0xfffe) {
			c += 2;
			buf_printf(out, "\\u%04x", three);
		} else {
			buf_putc(out, (char)*c);
		}
	}
}

static void print_string(struct buf *out, const struct yaml_layout *layout, struct str text,
                         const struct yaml_span *like)
{
	yaml_scalar_style_t style = layout->json ? YAML_DOUBLE_QUOTED_SCALAR_STYLE : style_for(text, like);

	if (style == YAML_DOUBLE_QUOTED_SCALAR_STYLE) {
		print_double_quoted(out, text);
	} else if (style == YAML_PLAIN_SCALAR_STYLE) {
		buf_add(out, text.at, text.len);
	} else {
		buf_putc(out, '\'');
		for (size_t i = 0; i < text.len; i++)
			buf_add(out, (char[]){ text.at[i], '\'' }, text.at[i] == '\'' ? 2 : 1);
		buf_putc(out, '\'');
	}
}

void yaml_print_key(struct buf *out, const struct yaml_layout *layout, const char *key,
                    const struct yaml_entry *like)
{
	const struct yaml_span *old = like ? resolved(like->key) : NULL;

	if (old && !json_is_string(old->value) && str_is(str_of(like->name), key))
		yaml_print_scalar(out, layout, old->value, old);
	else
		print_string(out, layout, str_of(key), old);
}

void yaml_print_scalar(struct buf *out, const struct yaml_layout *layout, const json_t *value,
                       const struct yaml_span *like)
{
	char literal[YAML_LITERAL_SIZE];

	like = resolved(like);
	if (json_is_string(value)) {
		print_string(out, layout, str_of(json_string_value(value)), like);
	} else if (like && like->style == YAML_PLAIN_SCALAR_STYLE && like->end > like->content &&
	           json_equal(like->value, value)) {
		/* 0644 stays octal, and an integer beyond 64 bits keeps its digits. */
		buf_add(out, layout->text.at + like->content, like->end - like->content);
	} else if (json_is_real(value)) {
		yaml_format_real(json_real_value(value), literal);
		buf_puts(out, literal);
	} else {
		AUTO_FREE char *text = json_dumps(value, JSON_ENCODE_ANY);

		buf_puts(out, text);
	}
}

static size_t size_of(const json_t *value)
{
	return json_object_size(value) + json_array_size(value);
}

void yaml_print_flow(struct buf *out, const struct yaml_layout *layout, const json_t *value,
                     const struct yaml_span *like, const struct str *indent)
{
	if (size_of(value) == 0) {
		yaml_print_scalar(out, layout, value, like);
		return;
	}

	bool lines = indent && layout->json_indent.len > 0;
	AUTO_FREE char *deeper =
		lines ? xasprintf("%.*s%.*s", STR_ARG(*indent), STR_ARG(layout->json_indent)) : NULL;
	struct str inner = str_of(deeper);
	void *at = json_object_iter((json_t *)value); /* jansson has no const iterator */

	buf_putc(out, at ? '{' : '[');
	for (size_t i = 0; i < size_of(value) && !out->overflowed; i++) {
		const char *key = json_object_iter_key(at);
		struct yaml_entry old = entry_like(like, key, i);

		if (i > 0)
			buf_printf(out, ",%s", lines ? "" : layout->json_space);
		if (lines)
			buf_printf(out, "%s%s", layout->newline, deeper);
		if (key) {
			yaml_print_key(out, layout, key, &old);
			buf_printf(out, ":%s", layout->json_space);
		}
		yaml_print_flow(out, layout, key ? json_object_iter_value(at) : json_array_get(value, i),
		                old.value, lines ? &inner : NULL);
		at = json_object_iter_next((json_t *)value, at);
	}
	if (lines)
		buf_printf(out, "%s%.*s", layout->newline, STR_ARG(*indent));
	buf_putc(out, json_is_object(value) ? '}' : ']');
}

void yaml_print_block(struct buf *out, const struct yaml_layout *layout, const json_t *value,
                      const struct yaml_span *like, int column, bool after_key)
{
	void *at = json_object_iter((json_t *)value); /* jansson has no const iterator */

	if (size_of(value) == 0) {
		if (!json_is_null(value)) {
			buf_putc(out, ' ');
			yaml_print_scalar(out, layout, value, like);
		}
		return;
	}
	column += !after_key ? (int)strlen("- ") : at ? layout->map_indent : layout->list_indent;
	for (size_t i = 0; i < size_of(value) && !out->overflowed; i++) {
		const char *key = json_object_iter_key(at);
		struct yaml_entry old = entry_like(like, key, i);

		if (i == 0 && !after_key)
			buf_putc(out, ' ');
		else
			buf_printf(out, "%s%*s", layout->newline, column, "");
		if (key)
			yaml_print_key(out, layout, key, &old);
		buf_putc(out, key ? ':' : '-');
		yaml_print_block(out, layout, key ? json_object_iter_value(at) : json_array_get(value, i),
		                 old.value, column, key);
		at = json_object_iter_next((json_t *)value, at);
	}
}
