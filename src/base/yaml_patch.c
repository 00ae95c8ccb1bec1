/* Walks the text and the new value together, from the top of the file to its end, and copies what can stay.
 */
#include "base/yaml_patch.h"

#include "base/yaml_source.h"

struct patcher {
	struct str text;
	struct yaml_layout layout;
	struct buf *out;
	size_t done;    /* the text before this has been copied or dropped */
	json_t *merges; /* owns the values that plans have for "<<" */
};

/* What a collection is to hold: a key and its value, or an element. */
struct wanted {
	const char *key;
	const json_t *value;
	size_t after; /* for a new one: how many of the old entries come before it at least */
};

/* The fate of a collection's entries. */
struct plan {
	struct wanted *kept; /* for each old entry; no value if it goes */
	VEC(struct wanted) added;
};

static void plan_free(struct plan *plan)
{
	free(plan->kept);
	free(plan->added.at);
}

/* Copies the text up to `from`, and drops it from there up to `to`. */
static void cut(struct patcher *p, size_t from, size_t to)
{
	if (from > p->done)
		buf_add(p->out, p->text.at + p->done, from - p->done);
	p->done = MAX(p->done, MAX(from, to));
}

/* A block scalar ends behind its line break. */
static bool is_line_start(const struct patcher *p, size_t at)
{
	struct str rest = { p->text.at + at, p->text.len - at };

	return at > 0 &&
	       (p->text.at[at - 1] == '\n' || (p->text.at[at - 1] == '\r' && !str_starts(rest, "\n")));
}

static size_t next_line(const struct patcher *p, size_t at)
{
	while (at < p->text.len && !is_line_start(p, at))
		at++;
	return at;
}

static void patch_value(struct patcher *p, const struct yaml_span *parent, const struct yaml_entry *entry,
                        const json_t *want);

/* --- Which entries stay, go and come. --- */

static void plan_list(const struct yaml_span *list, const json_t *want, struct plan *plan)
{
	size_t old_len = list->entries.len, new_len = json_array_size(want), common = MIN(old_len, new_len),
	       tail = 0;

	while (old_len != new_len && tail < common &&
	       json_equal(list->entries.at[old_len - 1 - tail].value->value,
	                  json_array_get(want, new_len - 1 - tail)))
		tail++;
	for (size_t i = 0; i < new_len; i++) {
		struct wanted element = { .value = json_array_get(want, i), .after = common - tail };

		if (i < common - tail)
			plan->kept[i] = element;
		else if (i >= new_len - tail)
			plan->kept[old_len - (new_len - i)] = element;
		else
			*VEC_PUSH(&plan->added) = element;
	}
}

/* What a "<<" brings in now that its anchors have been patched. NULL if one of them is gone. */
static json_t *merged_now(const struct yaml_span *span)
{
	if (span->kind != YAML_KIND_LIST)
		return json_incref(span->anchor ? (json_t *)span->anchor->patched : span->value);

	json_auto_t *maps = json_array();
	VEC_EACH (entry, &span->entries)
		if (json_array_append_new(maps, merged_now(entry->value)) < 0)
			return NULL;
	return TAKE(maps);
}

/* A later key can override what "<<" brings in, but nothing can take it away. Returns those of the map's keys
 * whose values come from a "<<", or NULL if it has to go. */
static json_t *inherited_keys(const struct yaml_span *map, const json_t *want)
{
	json_auto_t *inherited = json_object();
	const char *key;
	json_t *value;

	VEC_EACH (entry, &map->entries) {
		json_auto_t *merged = entry->name ? NULL : merged_now(entry->value);

		if (entry->name) {
			if (json_object_del(inherited, entry->name) == 0 &&
			    !json_object_get(want, entry->name))
				return NULL;
		} else if (!merged) {
			return NULL;
		}
		yaml_merge(inherited, merged);
	}
	json_object_foreach (inherited, key, value)
		if (!json_object_get(want, key))
			return NULL;
	VEC_EACH (entry, &map->entries) {
		value = entry->name ? json_object_get(inherited, entry->name) : NULL;
		if (value && !json_equal(value, json_object_get(want, entry->name)))
			return NULL;
	}
	return TAKE(inherited);
}

static void plan_map(const struct yaml_span *map, const json_t *want, struct plan *plan, json_t *merges)
{
	json_auto_t *inherited = inherited_keys(map, want), *positions = json_object();
	size_t after = 0;
	const char *key;
	json_t *value;

	for (size_t i = 0; i < map->entries.len; i++) {
		const struct yaml_entry *entry = &map->entries.at[i];

		if (entry->name) {
			const struct yaml_entry *last =
				&map->entries
					 .at[json_integer_value(json_object_get(map->givers, entry->name))];
			bool repeated = last != entry && last->name;
			bool overridden = json_object_get(inherited, entry->name) ||
			                  (repeated && json_object_get(want, entry->name));

			plan->kept[i].key = entry->name;
			plan->kept[i].value =
				overridden ? entry->value->value : json_object_get(want, entry->name);
			json_object_set_new(positions, entry->name, json_integer((json_int_t)i + 1));
		} else if (inherited) {
			plan->kept[i].value = value = merged_now(entry->value);
			json_array_append_new(merges, value);
			after = i + 1;
		}
	}
	json_object_foreach ((json_t *)want, key, value) { /* jansson has no const iterator */
		size_t position = (size_t)json_integer_value(json_object_get(positions, key));

		after = MAX(after, position);
		if (!position && !json_equal(json_object_get(inherited, key), value))
			*VEC_PUSH(&plan->added) = (struct wanted){ key, value, after };
	}
}

/* --- Editing the text. --- */

static void print_entry(struct patcher *p, const struct yaml_span *parent, const struct wanted *new)
{
	const struct yaml_entry *old = new->key ? yaml_span_member(parent, new->key) : NULL;
	const struct yaml_span *like = old ? old->value : NULL;
	size_t first = parent->entries.at->start;
	struct str indent;

	if (new->key)
		yaml_print_key(p->out, &p->layout, new->key, old);
	if (parent->flow) {
		buf_printf(p->out, "%s%s", new->key ? ":" : "", new->key ? p->layout.json_space : "");
		yaml_print_flow(p->out, &p->layout, new->value, like,
		                yaml_starts_line(p->text, first, &indent) ? &indent : NULL);
	} else {
		buf_putc(p->out, new->key ? ':' : '-');
		yaml_print_block(p->out, &p->layout, new->value, like, yaml_column(p->text, first), new->key);
	}
}

/* What stands between two entries. */
static void print_gap(struct patcher *p, const struct yaml_span *parent)
{
	size_t first = parent->entries.at->start;
	struct str indent;

	if (!parent->flow)
		buf_printf(p->out, "%s%*s", p->layout.newline, yaml_column(p->text, first), "");
	else if (yaml_starts_line(p->text, first, &indent))
		buf_printf(p->out, ",%s%.*s", p->layout.newline, STR_ARG(indent));
	else
		buf_printf(p->out, ",%s", p->layout.json_space);
}

/* Behind `previous`, or before the first entry if that is NULL. */
static void insert_entry(struct patcher *p, const struct yaml_span *parent, const struct yaml_entry *previous,
                         const struct wanted *new)
{
	if (!previous) {
		cut(p, parent->entries.at->start, 0);
		print_entry(p, parent, new);
		print_gap(p, parent);
	} else if (parent->flow) {
		cut(p, previous->value->end, 0);
		print_gap(p, parent);
		print_entry(p, parent, new);
	} else {
		cut(p, next_line(p, previous->value->end), 0);
		buf_printf(p->out, "%*s", yaml_column(p->text, parent->entries.at->start), "");
		print_entry(p, parent, new);
		buf_puts(p->out, p->layout.newline);
	}
}

/* `leading`: nothing stands before it any more, so something that stays or is renamed follows it. */
static void remove_entry(struct patcher *p, const struct yaml_span *parent, const struct yaml_entry *entry,
                         bool leading)
{
	struct str indent;
	bool own_lines = !parent->flow && yaml_starts_line(p->text, entry->start, &indent) &&
	                 entry->start - indent.len >= p->done;

	if (own_lines)
		cut(p, entry->start - indent.len, next_line(p, entry->value->end));
	else if (leading && entry + 1 < parent->entries.at + parent->entries.len)
		cut(p, entry->start, entry[1].start);
	else if (!leading)
		cut(p, entry[-1].value->end, entry->value->end);
}

static void rename_entry(struct patcher *p, const struct yaml_span *parent, const struct yaml_entry *entry,
                         const struct wanted *new)
{
	if (entry->key) {
		cut(p, entry->key->start, entry->key->end);
		yaml_print_key(p->out, &p->layout, new->key, entry);
	}
	patch_value(p, parent, entry, new->value);
}

/* A new key takes the line of one that goes from the same place, and so keeps its comment. */
static void patch_entries(struct patcher *p, const struct yaml_span *span, const json_t *want)
{
	__attribute__((cleanup(plan_free))) struct plan plan = { xcalloc(span->entries.len,
		                                                         sizeof(*plan.kept)) };
	const struct yaml_entry *previous = NULL;
	size_t next = 0;

	if (span->kind == YAML_KIND_MAP)
		plan_map(span, want, &plan, p->merges);
	else
		plan_list(span, want, &plan);
	for (size_t i = 0; i < span->entries.len; i++) {
		const struct yaml_entry *entry = &span->entries.at[i];
		bool due = next < plan.added.len && plan.added.at[next].after <= i;

		if (plan.kept[i].value) {
			for (; next < plan.added.len && plan.added.at[next].after <= i; next++)
				insert_entry(p, span, previous, &plan.added.at[next]);
			if (entry->name)
				entry->key->patched = entry->key->value;
			patch_value(p, span, entry, plan.kept[i].value);
		} else if (due && (entry->name || !entry->key)) {
			rename_entry(p, span, entry, &plan.added.at[next++]);
		} else if (due) {
			cut(p, entry->start, entry->value->end);
			print_entry(p, span, &plan.added.at[next++]);
		} else {
			remove_entry(p, span, entry, !previous);
			continue;
		}
		previous = entry;
	}
	for (; next < plan.added.len; next++)
		insert_entry(p, span, previous, &plan.added.at[next]);
}

static bool is_scalar(const json_t *value)
{
	return !json_is_object(value) && !json_is_array(value);
}

static void replace_value(struct patcher *p, const struct yaml_span *parent, const struct yaml_entry *entry,
                          const json_t *want)
{
	struct yaml_span *span = entry->value;
	struct str indent;

	if (span->kind == YAML_KIND_SCALAR && span->end > span->content && !span->tagged && is_scalar(want)) {
		cut(p, span->content, span->end);
		yaml_print_scalar(p->out, &p->layout, want, span);
		span->patched = want;
	} else if (parent->flow) {
		cut(p, span->start, span->end);
		if (span->start == span->end)
			buf_putc(p->out, ' ');
		yaml_print_flow(p->out, &p->layout, want, span,
		                yaml_starts_line(p->text, entry->start, &indent) ? &indent : NULL);
	} else {
		cut(p, entry->separator, span->end);
		yaml_print_block(p->out, &p->layout, want, span, yaml_column(p->text, entry->start),
		                 entry->key);
	}
	if (is_line_start(p, span->end))
		buf_puts(p->out, p->layout.newline);
}

/* A map that only gains keys can still refer to its anchor, with "<<". */
static bool extend_alias(struct patcher *p, const struct yaml_span *parent, const struct yaml_entry *entry,
                         const json_t *want)
{
	const struct yaml_span *alias = entry->value;
	json_t *base = alias->anchor ? (json_t *)alias->anchor->patched : NULL, *value;
	const char *key;

	if (!json_is_object(base) || !json_is_object(want) || !entry->name)
		return false;

	json_auto_t *more = json_copy((json_t *)want); /* shallow, so it is not changed */
	json_object_foreach (base, key, value)
		if (!json_equal(value, json_object_get(want, key)) || json_object_del(more, key) < 0)
			return false;

	struct str name = { p->text.at + alias->start, alias->end - alias->start };
	if (parent->flow) {
		AUTO_BUF struct buf rest = BUF(p->out->limit);

		yaml_print_flow(&rest, &p->layout, more, NULL, NULL);
		cut(p, alias->start, alias->end);
		buf_printf(p->out, "{<<: %.*s, %s", STR_ARG(name), buf_cstr(&rest) + strlen("{"));
	} else {
		int column = yaml_column(p->text, entry->start);

		cut(p, entry->separator, alias->end);
		buf_printf(p->out, "%s%*s<<: %.*s", p->layout.newline, column + p->layout.map_indent, "",
		           STR_ARG(name));
		yaml_print_block(p->out, &p->layout, more, NULL, column, true);
	}
	return true;
}

/* The reverse: a map that loses all but its "<<" is a plain alias again. */
static bool reduce_to_alias(struct patcher *p, const struct yaml_entry *entry, const json_t *want)
{
	const struct yaml_span *map = entry->value;
	const struct yaml_entry *first = map->entries.at;

	if (map->kind != YAML_KIND_MAP || map->entries.len < 2 || map->start != map->content || first->name ||
	    !first->value->anchor || !json_equal(first->value->anchor->patched, want) ||
	    json_object_size(want) >= json_object_size(map->value) || is_line_start(p, map->end))
		return false;
	cut(p, entry->separator, map->end);
	buf_printf(p->out, " %.*s", (int)(first->value->end - first->value->start),
	           p->text.at + first->value->start);
	return true;
}

static bool can_patch_entries(const struct yaml_span *span, const json_t *want)
{
	return span->entries.len > 0 &&
	       (span->kind == YAML_KIND_MAP ? json_object_size(want) : json_array_size(want)) > 0;
}

static void patch_value(struct patcher *p, const struct yaml_span *parent, const struct yaml_entry *entry,
                        const json_t *want)
{
	struct yaml_span *span = entry->value;

	if (entry->name && reduce_to_alias(p, entry, want))
		return;
	if (can_patch_entries(span, want)) {
		patch_entries(p, span, want);
	} else if (!json_equal(span->anchor ? span->anchor->patched : span->value, want)) {
		if (!extend_alias(p, parent, entry, want))
			replace_value(p, parent, entry, want);
		return;
	}
	span->patched = want;
}

static int check_result(struct str text, const char *name, const json_t *values, struct err *err)
{
	AUTO_YAML_DOCS struct yaml_docs docs = { 0 };
	int rc = yaml_parse(text.at, text.len, name, &docs, err);
	bool same = rc == 0 && docs.count == json_array_size(values);

	if (rc == -EFBIG)
		return err_wrap(err, "the result would not be read");
	for (size_t i = 0; same && i < docs.count; i++)
		same = json_equal(docs.docs[i].value, json_array_get(values, i));
	return same ? 0
	            : err_set(err, ENOTSUP,
	                      "%s: this YAML cannot be edited safely; write each key that changes as \"key: "
	                      "value\"",
	                      name);
}

int yaml_patch(struct str text, const char *name, const json_t *values, struct buf *out, struct err *err)
{
	__attribute__((cleanup(yaml_source_free))) struct yaml_source source = { 0 };
	AUTO_BUF struct buf result = BUF(out->limit);
	json_auto_t *merges = json_array();
	struct patcher p = { .text = text, .out = &result, .merges = merges };

	if (yaml_source_read(text, name, &source, err) < 0)
		return -err->code;
	for (size_t i = 0; i < source.documents.len; i++) {
		const struct yaml_span *root = source.documents.at[i];
		const json_t *want = json_array_get(values, i);

		if (json_equal(root->value, want) || !can_patch_entries(root, want))
			continue;
		p.layout = yaml_layout_of(text, root);
		patch_entries(&p, root, want);
	}
	cut(&p, text.len, 0);
	if (!result.overflowed && check_result(buf_str(&result), name, values, err) < 0)
		return -err->code;
	if (result.overflowed || !buf_add(out, result.at, result.len))
		return err_set(err, EFBIG, "%s: the result is over %zu MiB", name, out->limit >> 20);
	return 0;
}
