/* Reading JSON. A struct jv is a view of one value inside a parser, good until that parser's next parse.
 *
 * Looking inside a missing value, or one of another type, gives a missing value, so lookups chain unchecked.
 * To build or edit JSON, use jansson. */
#pragma once

#include <jansson.h>

#ifdef __cplusplus
extern "C" {
#endif

#include "base/err.h"
#include "base/str.h"

enum {
	JV_DEPTH_MAX = 128, /* of nesting */
	JV_PADDING = 64,
};

enum jv_type {
	JV_MISSING,
	JV_NULL,
	JV_BOOL,
	JV_INT,    /* fits int64_t */
	JV_DOUBLE, /* any other number */
	JV_STRING,
	JV_ARRAY,
	JV_OBJECT,
};

/* All zeros is missing. */
struct jv {
	const void *document;
	size_t index;
};

struct jv_parser *jv_parser_new(void);
void jv_parser_free(struct jv_parser *parser);
void jv_parser_drop(struct jv_parser **parser);
#define AUTO_JV_PARSER __attribute__((cleanup(jv_parser_drop)))

/* The view does not point into `text`. The parser keeps the memory of the largest text that it has seen. */
int jv_parse(struct jv_parser *parser, struct str text, struct jv *out, struct err *err);
/* Saves a copy, where JV_PADDING readable bytes of any content follow the text. */
int jv_parse_padded(struct jv_parser *parser, struct str text, struct jv *out, struct err *err);

enum jv_type jv_type(struct jv value);
/* Neither missing nor null. */
bool jv_present(struct jv value);
/* Of equal keys the last wins, as in Kubernetes. It scans all members: to read many of one object, walk it
 * once with JV_EACH_MEMBER. */
struct jv jv_member(struct jv object, struct str key);
/* Nested members whose names have no dot: jv_path(pod, "metadata.name"). */
struct jv jv_path(struct jv object, const char *path);
/* Of an array or object, else 0. */
size_t jv_len(struct jv value);

/* Terminated. Anything but a string gives "". */
struct str jv_str(struct jv value);
/* Anything but an integer gives `otherwise`. */
int64_t jv_int(struct jv value, int64_t otherwise);
/* Anything but a number gives `otherwise`. */
double jv_double(struct jv value, double otherwise);
bool jv_true(struct jv value);

struct jv_cursor {
	struct jv at, end;
};

struct jv_cursor jv_items(struct jv array);
struct jv_cursor jv_members(struct jv object);
bool jv_next_item(struct jv_cursor *cursor, struct jv *item);
bool jv_next_member(struct jv_cursor *cursor, struct str *key, struct jv *value);

/* Both set existing variables. Anything but an array, or an object, is empty. Keys are terminated, and one
 * may come twice. */
#define JV_EACH(item, array)                                                                                 \
	for (struct jv_cursor item##_cursor = jv_items(array); jv_next_item(&item##_cursor, &(item));)
#define JV_EACH_MEMBER(key, value, object)                                                                   \
	for (struct jv_cursor key##_cursor = jv_members(object);                                             \
	     jv_next_member(&key##_cursor, &(key), &(value));)

/* A copy that outlives the parser; NULL for a missing value. */
json_t *jv_to_json(struct jv value);

#ifdef __cplusplus
}
#else
static inline struct jv jv_get(struct jv object, const char *key)
{
	return jv_member(object, str_of(key));
}

static inline const char *jv_cstr(struct jv value)
{
	return jv_str(value).at;
}
#endif
