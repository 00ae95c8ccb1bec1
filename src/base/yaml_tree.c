/* Builds the tree from libyaml's events: anchors, merge keys, duplicates and limits. */
#include "base/yaml_tree.h"
#include "base/json_text.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/err.h"
#include "base/mem.h"
#include "base/unicode.h"
#include "base/yaml_events.h"

/* Of the tree itself, which also holds the anchored parts of list items that have passed. */
#define MAX_TREE_BYTES ((size_t)4 * YAML_MAX_ITEM_BYTES)
#define ANCHOR_OVERHEAD_BYTES 128
#define ALIAS_RATIO 100
#define DROPPED UINT32_MAX

struct builder {
	const struct yaml_build *build;
	struct yaml_events events;
	struct yaml_tree tree;
	VEC(struct yaml_member) open; /* members of the collections that have not ended yet */
	json_t *anchors;              /* name -> index of the value */
	size_t anchor_bytes;
	size_t alias_bytes;
	struct err *err;
};

#define FAIL(b, code, line, fmt, ...)                                                                        \
	err_set((b)->err, code, "%s:%d: " fmt, (b)->build->name, line, ##__VA_ARGS__)

static int read_value(struct builder *b, int depth, uint32_t *out);

static int next(struct builder *b)
{
	return yaml_events_next(&b->events, b->err);
}

static int line_now(const struct builder *b)
{
	return yaml_events_line(&b->events);
}

static int too_big(struct builder *b, int line)
{
	return FAIL(b, EFBIG, line, "this object is too large; the limit is %d MiB",
	            YAML_MAX_ITEM_BYTES >> 20);
}

static int check_memory(struct builder *b)
{
	size_t bytes = b->tree.text.len + b->tree.values.len * sizeof(struct yaml_value) +
	               (b->tree.members.len + b->open.len) * sizeof(struct yaml_member) + b->anchor_bytes;
	return bytes > MAX_TREE_BYTES || b->tree.text.overflowed ? too_big(b, line_now(b)) : 0;
}

static int add_value(struct builder *b, struct yaml_value value, uint32_t *out)
{
	*out = (uint32_t)b->tree.values.len;
	*VEC_PUSH(&b->tree.values) = value;
	return check_memory(b);
}

static int add_member(struct builder *b, struct yaml_member member)
{
	*VEC_PUSH(&b->open) = member;
	return check_memory(b);
}

static const char *text_of(const struct yaml_tree *tree, uint32_t scalar)
{
	return tree->text.at + tree->values.at[scalar].start;
}

static bool scalar_is(const struct yaml_tree *tree, uint32_t value, const char *json)
{
	return tree->values.at[value].kind == YAML_KIND_SCALAR &&
	       tree->values.at[value].json_bytes == strlen(json) &&
	       !memcmp(text_of(tree, value), json, strlen(json));
}

static int add_scalar(struct builder *b, const char *text, size_t len, bool quote, uint32_t *out)
{
	size_t start = b->tree.text.len;
	if (quote)
		json_quote(&b->tree.text, (struct str){ text, len });
	else
		buf_add(&b->tree.text, text, len);
	size_t json_bytes = b->tree.text.len - start;
	if (json_bytes > YAML_MAX_ITEM_BYTES)
		return too_big(b, line_now(b));
	return add_value(
		b, (struct yaml_value){ .start = (uint32_t)start, .json_bytes = (uint32_t)json_bytes }, out);
}

static bool tag_allows(const char *tag, enum yaml_type type)
{
	return (type == YAML_NULL && !strcmp(tag, YAML_NULL_TAG)) ||
	       (type == YAML_BOOL && !strcmp(tag, YAML_BOOL_TAG)) ||
	       (type == YAML_INT && !strcmp(tag, YAML_INT_TAG)) ||
	       ((type == YAML_INT || type == YAML_REAL) && !strcmp(tag, YAML_FLOAT_TAG));
}

static int refuse_tag(struct builder *b, const char *tag)
{
	return FAIL(b, EINVAL, line_now(b),
	            "the tag %.60s is not supported on this value; quote text that starts with !", tag);
}

static int read_scalar(struct builder *b, uint32_t *out)
{
	const yaml_event_t *event = &b->events.event;
	const char *text = (const char *)event->data.scalar.value;
	const char *tag = (const char *)event->data.scalar.tag;
	size_t len = event->data.scalar.length;
	if (!b->build->allow_nul && memchr(text, '\0', len))
		return FAIL(b, EINVAL, line_now(b), "a string may not contain a NUL character");
	if (b->build->strict && tag && tag[0] == '!' && tag[1])
		return refuse_tag(b, tag);
	if (yaml_is_marked_string(event))
		return add_scalar(b, text, len, true, out);

	char literal[YAML_LITERAL_SIZE];
	enum yaml_type type = yaml_resolve(text, len, literal);
	if (type == YAML_NOT_FINITE)
		return FAIL(b, EINVAL, line_now(b), "%s is not a finite number; quote it if it is text",
		            text);
	if (tag && !tag_allows(tag, type))
		return refuse_tag(b, tag);
	if (type == YAML_STRING)
		return add_scalar(b, text, len, true, out);
	return add_scalar(b, literal, strlen(literal), false, out);
}

static int read_alias(struct builder *b, int depth, uint32_t *out)
{
	const char *name = (const char *)b->events.event.data.alias.anchor;
	const json_t *index = json_object_get(b->anchors, name);
	if (!index)
		return FAIL(b, EINVAL, line_now(b), "*%.60s names no complete anchor before it", name);
	*out = (uint32_t)json_integer_value(index);
	if (depth + b->tree.values.at[*out].height > YAML_MAX_DEPTH)
		return FAIL(b, EFBIG, line_now(b), "nested more than %d levels deep", YAML_MAX_DEPTH);
	b->alias_bytes += b->tree.values.at[*out].json_bytes;
	if (b->alias_bytes > YAML_MAX_ALIAS_BYTES + ALIAS_RATIO * b->events.read_bytes)
		return FAIL(b, EFBIG, line_now(b),
		            "aliases expand to over %d MiB more than %d times the file",
		            YAML_MAX_ALIAS_BYTES >> 20, ALIAS_RATIO);
	return 0;
}

/* Moves the open members from `first` on into the tree, as one collection. */
static int close_collection(struct builder *b, enum yaml_kind kind, size_t first, int line, uint32_t *out)
{
	struct yaml_tree *tree = &b->tree;
	struct yaml_value value = { .start = (uint32_t)tree->members.len, .kind = kind, .height = 1 };
	size_t json_bytes = 2;
	for (size_t i = first; i < b->open.len; i++) {
		struct yaml_member member = b->open.at[i];
		if (member.value == DROPPED)
			continue;
		json_bytes += tree->values.at[member.value].json_bytes + (value.count > 0);
		if (kind == YAML_KIND_MAP)
			json_bytes += tree->values.at[member.key].json_bytes + 1;
		value.height = MAX(value.height, tree->values.at[member.value].height + 1);
		*VEC_PUSH(&tree->members) = member;
		value.count++;
	}
	b->open.len = first;
	if (json_bytes > YAML_MAX_ITEM_BYTES)
		return too_big(b, line);
	value.json_bytes = (uint32_t)json_bytes;
	return add_value(b, value, out);
}

/* Hands over the next element of a streamed list, and forgets it unless an alias may need it. */
static int stream_item(struct builder *b, int depth, const char *list_kind)
{
	struct yaml_tree before = b->tree;
	size_t anchor_bytes = b->anchor_bytes;
	int line = line_now(b);
	uint32_t item = 0;
	int rc = read_value(b, depth, &item);
	if (rc == 0)
		rc = b->build->on_item(b->build->ctx, &b->tree, item, line, list_kind, b->err);
	if (b->anchor_bytes == anchor_bytes) {
		b->tree.text.len = before.text.len;
		b->tree.values.len = before.values.len;
		b->tree.members.len = before.members.len;
	}
	return rc;
}

/* With a `list_kind`, the elements are streamed and the list stays empty. */
static int read_list(struct builder *b, int depth, const char *list_kind, uint32_t *out)
{
	size_t first = b->open.len;
	int line = line_now(b);
	int rc;
	while ((rc = next(b)) == 0 && b->events.event.type != YAML_SEQUENCE_END_EVENT) {
		struct yaml_member member = { .line = line_now(b) };
		if (list_kind)
			rc = stream_item(b, depth + 1, list_kind);
		else if ((rc = read_value(b, depth + 1, &member.value)) == 0)
			rc = add_member(b, member);
		if (rc < 0)
			break;
	}
	return rc < 0 ? rc : close_collection(b, YAML_KIND_LIST, first, line, out);
}

static int compare_keys(const struct yaml_tree *tree, uint32_t a, uint32_t b)
{
	uint32_t a_len = tree->values.at[a].json_bytes, b_len = tree->values.at[b].json_bytes;
	if (a_len != b_len)
		return a_len < b_len ? -1 : 1;
	return memcmp(text_of(tree, a), text_of(tree, b), a_len);
}

static int compare_members(const void *left, const void *right, void *tree)
{
	const struct yaml_member *a = *(struct yaml_member *const *)left;
	const struct yaml_member *b = *(struct yaml_member *const *)right;
	int order = compare_keys(tree, a->key, b->key);
	return order ? order : (a > b) - (a < b);
}

/* Two files that were joined without "---" are one mapping, and the first would be lost without a word. */
static bool begins_second_object(const struct yaml_tree *tree, uint32_t key, unsigned *repeated)
{
	*repeated |= scalar_is(tree, key, "\"kind\"") | scalar_is(tree, key, "\"metadata\"") << 1;
	return *repeated == 3 || scalar_is(tree, key, "\"items\"");
}

/* Of equal keys the last wins, as in kubectl. */
static int settle_keys(struct builder *b, size_t first, int depth)
{
	size_t count = b->open.len - first;
	if (count < 2)
		return 0;
	AUTO_FREE struct yaml_member **sorted = xcalloc(count, sizeof(struct yaml_member *));
	for (size_t i = 0; i < count; i++)
		sorted[i] = &b->open.at[first + i];
	qsort_r(sorted, count, sizeof(struct yaml_member *), compare_members, &b->tree);
	const struct yaml_member *written = NULL;
	unsigned repeated = 0;
	for (size_t i = 0; i < count; i++) {
		const struct yaml_member *member = sorted[i];
		if (i > 0 && !compare_keys(&b->tree, sorted[i - 1]->key, member->key))
			sorted[i - 1]->value = DROPPED;
		else
			written = NULL;
		if (member->merged)
			continue;
		if (written && b->build->strict)
			return FAIL(b, EINVAL, member->line, "duplicate key %.*s, first on line %d",
			            (int)MIN(b->tree.values.at[member->key].json_bytes, 100),
			            text_of(&b->tree, member->key), written->line);
		if (written && depth == 0 && begins_second_object(&b->tree, member->key, &repeated))
			return FAIL(b, EINVAL, member->line,
			            "duplicate key %.*s, first on line %d: two objects need a line of "
			            "\"---\" between them",
			            (int)b->tree.values.at[member->key].json_bytes,
			            text_of(&b->tree, member->key), written->line);
		written = member;
	}
	return 0;
}

static int merge_map(struct builder *b, uint32_t source, int line)
{
	struct yaml_value map = b->tree.values.at[source];
	if (map.kind != YAML_KIND_MAP)
		return FAIL(b, EINVAL, line, "<< needs a mapping or a list of mappings");
	int rc = 0;
	for (uint32_t i = 0; i < map.count && rc == 0; i++) {
		struct yaml_member member = b->tree.members.at[map.start + i];
		member.merged = true;
		rc = add_member(b, member);
	}
	return rc;
}

static int read_merge(struct builder *b, int depth)
{
	int line = line_now(b);
	uint32_t source = 0;
	int rc = next(b);
	if (rc < 0 || (rc = read_value(b, depth + 1, &source)) < 0)
		return rc;
	struct yaml_value list = b->tree.values.at[source];
	if (list.kind != YAML_KIND_LIST)
		return merge_map(b, source, line);
	/* Backwards, because the first mapping in the list has precedence. */
	for (uint32_t i = list.count; i > 0 && rc == 0; i--)
		rc = merge_map(b, b->tree.members.at[list.start + i - 1].value, line);
	return rc;
}

/* Numbers and booleans become strings, since JSON has no other keys. */
static int read_key(struct builder *b, int depth, uint32_t *out)
{
	const yaml_event_t *event = &b->events.event;
	int line = line_now(b);
	uint32_t code = 0;
	if (event->type == YAML_SCALAR_EVENT && event->data.scalar.style == YAML_PLAIN_SCALAR_STYLE)
		utf8_next((const char *)event->data.scalar.value, &code);
	if (unicode_odd_space(code))
		return FAIL(b, EINVAL, line,
		            "a key starts with %s (U+%04X); YAML is indented with ordinary spaces, and files "
		            "are joined with a line of \"---\"",
		            unicode_odd_space(code), code);
	int rc = read_value(b, depth + 1, out);
	if (rc < 0)
		return rc;
	struct yaml_value key = b->tree.values.at[*out];
	if (key.kind != YAML_KIND_SCALAR)
		return FAIL(b, EINVAL, line,
		            "a key must be a string (is this a template that was not filled in?)");
	if (scalar_is(&b->tree, *out, "null"))
		return FAIL(b, EINVAL, line, "a key may not be empty or null");
	if (*text_of(&b->tree, *out) == '"')
		return 0;
	char literal[YAML_LITERAL_SIZE];
	memcpy(literal, text_of(&b->tree, *out), key.json_bytes);
	return add_scalar(b, literal, key.json_bytes, true, out);
}

static int read_items(struct builder *b, size_t first, uint32_t *out)
{
	const struct yaml_tree *tree = &b->tree;
	char kind[64] = "";
	for (size_t i = first; i < b->open.len; i++) {
		uint32_t value = b->open.at[i].value;
		if (scalar_is(tree, b->open.at[i].key, "\"kind\"") &&
		    tree->values.at[value].kind == YAML_KIND_SCALAR && *text_of(tree, value) == '"')
			snprintf(kind, sizeof(kind), "%.*s", (int)tree->values.at[value].json_bytes - 2,
			         text_of(tree, value) + 1);
	}
	return read_list(b, 1, kind, out);
}

static int read_pair(struct builder *b, int depth, size_t first)
{
	struct yaml_member member = { .line = line_now(b) };
	int rc = read_key(b, depth, &member.key);
	if (rc < 0 || (rc = next(b)) < 0)
		return rc;
	if (depth == 0 && b->build->on_item && b->events.event.type == YAML_SEQUENCE_START_EVENT &&
	    scalar_is(&b->tree, member.key, "\"items\""))
		rc = read_items(b, first, &member.value);
	else
		rc = read_value(b, depth + 1, &member.value);
	return rc < 0 ? rc : add_member(b, member);
}

static int read_map(struct builder *b, int depth, uint32_t *out)
{
	size_t first = b->open.len;
	int line = line_now(b);
	int rc;
	while ((rc = next(b)) == 0 && b->events.event.type != YAML_MAPPING_END_EVENT) {
		rc = yaml_is_merge_key(&b->events.event) ? read_merge(b, depth) : read_pair(b, depth, first);
		if (rc < 0)
			break;
	}
	if (rc < 0 || (rc = settle_keys(b, first, depth)) < 0)
		return rc;
	return close_collection(b, YAML_KIND_MAP, first, line, out);
}

/* Reads the value that starts at the current event, up to its last event. */
static int read_value(struct builder *b, int depth, uint32_t *out)
{
	const yaml_event_t *event = &b->events.event;
	yaml_event_type_t type = event->type;
	if (type == YAML_ALIAS_EVENT)
		return read_alias(b, depth, out);
	if (type != YAML_SCALAR_EVENT && depth >= YAML_MAX_DEPTH)
		return FAIL(b, EFBIG, line_now(b), "nested more than %d levels deep", YAML_MAX_DEPTH);
	const yaml_char_t *name = type == YAML_SCALAR_EVENT          ? event->data.scalar.anchor
	                          : type == YAML_MAPPING_START_EVENT ? event->data.mapping_start.anchor
	                                                             : event->data.sequence_start.anchor;
	AUTO_FREE char *anchor = name ? xstrdup((const char *)name) : NULL;
	int rc = type == YAML_SCALAR_EVENT          ? read_scalar(b, out)
	         : type == YAML_MAPPING_START_EVENT ? read_map(b, depth, out)
	                                            : read_list(b, depth, NULL, out);
	if (rc == 0 && anchor) {
		json_object_set_new(b->anchors, anchor, json_integer(*out));
		b->anchor_bytes += strlen(anchor) + ANCHOR_OVERHEAD_BYTES;
	}
	return rc;
}

static int read_document(struct builder *b)
{
	yaml_tree_clear(&b->tree);
	b->tree.text = BUF(MAX_TREE_BYTES);
	json_object_clear(b->anchors);
	b->anchor_bytes = 0;
	int rc = next(b);
	int line = line_now(b);
	if (rc < 0 || (rc = read_value(b, 0, &b->tree.root)) < 0 || (rc = next(b)) < 0)
		return rc;
	if (scalar_is(&b->tree, b->tree.root, "null"))
		return 0;
	return b->build->on_document(b->build->ctx, &b->tree, line, b->err);
}

int yaml_build(const struct yaml_build *build, struct err *err)
{
	struct builder b = { .build = build, .anchors = json_object(), .err = err };
	yaml_events_open(&b.events, build);
	int rc = 0;
	while (rc >= 0 && (rc = next(&b)) == 0 && b.events.event.type != YAML_STREAM_END_EVENT)
		if (b.events.event.type == YAML_DOCUMENT_START_EVENT)
			rc = read_document(&b);
	yaml_events_close(&b.events);
	yaml_tree_clear(&b.tree);
	json_decref(b.anchors);
	free(b.open.at);
	return rc;
}

void yaml_tree_clear(struct yaml_tree *tree)
{
	buf_free(&tree->text);
	free(tree->values.at);
	free(tree->members.at);
	*tree = (struct yaml_tree){ 0 };
}
