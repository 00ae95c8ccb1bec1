/* Labels, and the selectors of pods, namespaces and nodes. Everything lives in an arena. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/arena.h"
#include "base/err.h"
#include "base/jv.h"

struct label {
	const char *key, *value;
};

struct labels {
	struct label *items;
	size_t count;
};

struct strings {
	const char **items;
	size_t count;
};

enum selector_op {
	SELECTOR_INVALID, /* matches nothing */
	SELECTOR_IN,
	SELECTOR_NOT_IN,
	SELECTOR_EXISTS,
	SELECTOR_DOES_NOT_EXIST,
	SELECTOR_GT,
	SELECTOR_LT,
};

struct requirement {
	const char *key;
	enum selector_op op;
	struct strings values;
};

/* All of its requirements must hold, so {0} matches everything. */
struct selector {
	struct requirement *items;
	size_t count;
	bool absent; /* left out of its object: matches nothing */
};

/* A term with no requirement at all matches no node. */
struct node_term {
	struct selector labels;
	struct selector fields; /* of metadata.name */
};

/* When it is required, one of its terms must match. */
struct node_affinity {
	bool required;
	struct node_term *terms;
	size_t count;
};

/* Each parser reads object.key, and its errors start with that key. */
int strings_parse(struct arena *arena, struct jv object, const char *key, struct strings *ret,
                  struct err *err);
bool strings_contain(const struct strings *strings, const char *text);
/* These append copies of what the list does not have yet. */
void strings_add_new(struct arena *arena, struct strings *strings, const char *text);
void strings_merge(struct arena *arena, struct strings *strings, const struct strings *more);

int labels_parse(struct arena *arena, struct jv object, const char *key, struct labels *ret, struct err *err);
/* NULL if the key is absent. */
const char *labels_get(const struct labels *labels, const char *key);
/* Keeps the pointers that it is given. */
void labels_set(struct arena *arena, struct labels *labels, const char *key, const char *value);

/* "In", "NotIn" and so on; SELECTOR_INVALID for any other name. */
enum selector_op selector_op_from_name(const char *name);
/* Whether it has the values that its operator needs. One that does not matches nothing. */
bool requirement_valid(const struct requirement *requirement);
/* `value` is NULL for an absent label. */
bool requirement_matches(const struct requirement *requirement, const char *value);

/* A LabelSelector: matchLabels and matchExpressions. */
int selector_parse(struct arena *arena, struct jv object, const char *key, struct selector *ret,
                   struct err *err);
/* Adds a requirement with one value. Keeps the pointers that it is given. */
void selector_require(struct arena *arena, struct selector *selector, const char *key, enum selector_op op,
                      const char *value);
bool selector_matches(const struct selector *selector, const struct labels *labels);

/* A NodeSelector: nodeSelectorTerms. */
int node_affinity_parse(struct arena *arena, struct jv object, const char *key, struct node_affinity *ret,
                        struct err *err);
