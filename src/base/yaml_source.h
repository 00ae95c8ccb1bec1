/* Private to src/base/yaml*.c: a document as it was written, with the place of each value in the text. */
#pragma once

#include <yaml.h>

#include "base/yaml_tree.h"

struct yaml_span {
	enum yaml_kind kind;       /* YAML_KIND_SCALAR for an alias too */
	yaml_scalar_style_t style; /* of a scalar */
	bool flow;                 /* a collection in brackets */
	bool tagged;
	/* Offsets in bytes. An anchor and a tag lie between `start` and `content`. */
	size_t start, content, end;
	json_t *value;
	struct yaml_span *anchor; /* what an alias stands for */
	VEC(struct yaml_entry) entries;
	json_t *givers; /* of a map: for each key, the index of the entry that gives its value */
	const json_t
		*patched; /* for yaml_patch: the value that stands here now, if the place is still there */
};

/* A member of a map, or an element of a list. */
struct yaml_entry {
	size_t start;     /* of the key, or of the "-" */
	size_t separator; /* just behind the ":" or "-" */
	struct yaml_span *key, *value;
	char *name; /* the key as JSON has it; NULL in a list, and for "<<" */
};

struct yaml_source {
	VEC(struct yaml_span *) documents; /* without the empty ones */
	VEC(struct yaml_span *) spans;
};

/* For text that yaml_patch takes. */
int yaml_source_read(struct str text, const char *name, struct yaml_source *source, struct err *err);
void yaml_source_free(struct yaml_source *source);
/* Applies "<<: from", where `from` is a map or a list of maps. */
void yaml_merge(json_t *into, json_t *from);

/* In characters from the start of the line. */
int yaml_column(struct str text, size_t at);

/* How a document is laid out, so that new text looks like the rest. */
struct yaml_layout {
	struct str text;
	const char *newline;
	bool json;
	struct str json_indent; /* one level; empty if the document is on one line */
	const char *json_space; /* behind ":" and "," */
	int map_indent, list_indent;
};

struct yaml_layout yaml_layout_of(struct str text, const struct yaml_span *root);
/* The white space before `at`, if there is nothing else before it on its line. */
bool yaml_starts_line(struct str text, size_t at, struct str *indent);

/* These write new text. `like` is where a similar value was written, or NULL: its scalars lend their
 * spelling. */

void yaml_print_scalar(struct buf *out, const struct yaml_layout *layout, const json_t *value,
                       const struct yaml_span *like);
void yaml_print_key(struct buf *out, const struct yaml_layout *layout, const char *key,
                    const struct yaml_entry *like);
/* In brackets. JSON is broken into lines if `indent`, that of the line so far, is not NULL. */
void yaml_print_flow(struct buf *out, const struct yaml_layout *layout, const json_t *value,
                     const struct yaml_span *like, const struct str *indent);
/* What follows the ":" of a key, or else the "-", that starts at `column`. No line break ends it. */
void yaml_print_block(struct buf *out, const struct yaml_layout *layout, const json_t *value,
                      const struct yaml_span *like, int column, bool after_key);
/* Looks through aliases and "<<". NULL if there is no such key. */
const struct yaml_entry *yaml_span_member(const struct yaml_span *map, const char *key);
