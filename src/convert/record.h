/* Private to src/convert: edits that keep the order of keys, and the record from which they are undone.
 *
 * A record is a JSON object. It comes back from an annotation that anyone may have written, so nothing in it
 * is assumed to have the right type. jansson treats a missing or mistyped object or array as an empty one. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

#include "base/err.h"

/* What the API server allows for all of an object's annotations together. */
#define RECORD_MAX_BYTES (256 << 10)

/* Nested members: json_at(pod, "metadata", "labels"). */
#define json_at(object, ...) json_walk(object, (const char *const[]){ __VA_ARGS__, NULL })
json_t *json_walk(const json_t *object, const char *const *keys);
/* Anything but a string gives "". */
const char *json_cstr(const json_t *value);
static inline bool json_present(const json_t *value)
{
	return value && !json_is_null(value);
}
/* The object under a key, which is made if need be. */
json_t *json_ensure(json_t *object, const char *key);
/* Puts `key` and `value`, which it takes, where `old_key` was. */
void json_replace_key(json_t *object, const char *old_key, const char *key, json_t *value);

/* json_ensure for a manifest. A null or {} that was there is noted, so that record_close can put it back. */
json_t *record_open(json_t *record, json_t *object, const char *key);
/* Removes what record_open made, if it is empty again. */
void record_close(const json_t *record, json_t *object, const char *key);

/* Sets a field to `value`, which it takes, or removes it for NULL, and notes what was there. */
void record_set(json_t *record, json_t *object, const char *key, json_t *value);
/* Undoes that. A field of which nothing was noted is removed. Undo several in the opposite order. */
void record_restore(const json_t *record, json_t *object, const char *key);

json_t *record_new(void);
/* Writes the record into an annotation, and returns its length. The object's metadata must have been opened
 * under this record. */
size_t record_store(json_t *record, json_t *metadata, const char *annotation);
/* Takes the annotation off again. *record is NULL if there is none. */
int record_take(json_t *metadata, const char *annotation, json_t **record, struct err *err);
