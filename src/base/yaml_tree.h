/* Private to src/base/yaml*.c: the tree between libyaml's events and JSON text. An alias is a
 * second reference to a node, so a node knows its expanded size before anything is expanded. */
#pragma once

#include <stdint.h>

#include "base/buf.h"
#include "base/mem.h"
#include "base/yaml.h"

enum yaml_kind {
	YAML_KIND_SCALAR,
	YAML_KIND_LIST,
	YAML_KIND_MAP
};

struct yaml_value {
	uint32_t start; /* a scalar's JSON in `text`, or the first of `count` members */
	uint32_t count;
	uint32_t json_bytes;
	uint16_t height;
	uint16_t kind;
};

struct yaml_member {
	uint32_t key; /* a string scalar; unused in a list */
	uint32_t value;
	int line;
	bool merged; /* came through "<<" */
};

struct yaml_tree {
	struct buf text;
	VEC(struct yaml_value) values;
	VEC(struct yaml_member) members;
	uint32_t root;
};

void yaml_tree_clear(struct yaml_tree *tree);

struct yaml_build {
	FILE *in; /* or, if NULL, `text`; either is UTF-8 */
	const char *text;
	size_t len;
	const char *name;
	bool allow_nul;
	bool strict; /* see yaml_parse_strict */
	/* If set, gets each element of a document's `items`, which the tree then forgets. */
	int (*on_item)(void *ctx, const struct yaml_tree *tree, uint32_t value, int line,
	               const char *list_kind, struct err *err);
	/* Gets each document that is not empty. May take the tree, leaving it zeroed. */
	int (*on_document)(void *ctx, struct yaml_tree *tree, int line, struct err *err);
	void *ctx;
};

int yaml_build(const struct yaml_build *build, struct err *err);

enum yaml_type {
	YAML_STRING,
	YAML_NULL,
	YAML_BOOL,
	YAML_INT,
	YAML_REAL,
	YAML_NOT_FINITE
};

#define YAML_LITERAL_SIZE 32

/* What an unquoted scalar means, and in `literal` its JSON unless it is a string. */
enum yaml_type yaml_resolve(const char *text, size_t len, char literal[YAML_LITERAL_SIZE]);
/* Whether a string, which is terminated, would be read as something else without quotes. */
bool yaml_needs_quotes(const char *text, size_t len);
/* The shortest text that reads back as `value`, a finite number. */
void yaml_format_real(double value, char literal[YAML_LITERAL_SIZE]);
