/* YAML as Kubernetes reads it: JSON's data model, YAML 1.1's scalars ("yes" is true, 0644 is
 * octal, dates stay strings), anchors and merge keys. Of equal keys the last wins. Input may be
 * UTF-8 or UTF-16, and any document may be JSON. Errors read "NAME:LINE: cause". */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>

struct buf;
struct err;
struct str;

#define YAML_MAX_DEPTH 100
/* One document, or one item of a streamed list, as JSON with its aliases expanded. */
#define YAML_MAX_ITEM_BYTES (16 << 20)
/* A file that is read whole, comments and indentation included. */
#define YAML_MAX_TEXT_BYTES (64 << 20)
/* What aliases may add to a file beyond 100 times its own size. */
#define YAML_MAX_ALIAS_BYTES (16 << 20)

/* --- Small files: whole documents as jansson values. --- */

struct yaml_doc {
	json_t *value; /* never JSON null: empty documents are skipped */
	int line;      /* where the document's content starts, from 1 */
	struct yaml_tree *tree;
};

struct yaml_docs {
	struct yaml_doc *docs;
	size_t count;
};

/* If `text` is UTF-16, points it at the same as UTF-8, in `space`. */
int yaml_decode(struct str *text, const char *name, struct buf *space, struct err *err);

/* `name` only labels errors. All documents together may hold YAML_MAX_ITEM_BYTES. */
int yaml_parse(const char *text, size_t len, const char *name, struct yaml_docs *out, struct err *err);
/* For Gleaner's own files, where a key that is written twice, or a tag such as !x, is a slip. */
int yaml_parse_strict(const char *text, size_t len, const char *name, struct yaml_docs *out, struct err *err);
int yaml_read(FILE *in, const char *name, struct yaml_docs *out, struct err *err);
/* -ENOENT if there is no such file. */
int yaml_load(const char *path, struct yaml_docs *out, struct err *err);
void yaml_docs_free(struct yaml_docs *docs);
#define AUTO_YAML_DOCS __attribute__((cleanup(yaml_docs_free)))

/* The line of the key or element at a path such as "spec.containers[0].name" (keys may contain
 * dots), or else of its nearest ancestor that exists. */
int yaml_line(const struct yaml_doc *doc, const char *path_fmt, ...) __attribute__((format(printf, 2, 3)));

/* --- Big files: one object at a time as JSON text, in memory that does not grow. --- */

struct yaml_item {
	const char *json; /* followed by 64 readable bytes, the first NUL; valid during the call */
	size_t len;
	int line;
	/* True for an element of the document's top-level `items`. The document itself follows its
	 * elements, with in_list false and `items` empty. */
	bool in_list;
	const char *list_kind; /* the list's `kind` if it came before `items`, else "" */
};

/* A negative return stops the stream, and is returned with `err` as the callback left it. */
typedef int (*yaml_item_fn)(void *ctx, const struct yaml_item *item, struct err *err);

/* `in` is UTF-8. */
int yaml_stream(FILE *in, const char *name, yaml_item_fn fn, void *ctx, struct err *err);

/* Writes one block-style document, keys in their order, that reads back as `value`. */
int yaml_write(FILE *out, const json_t *value, struct err *err);
