/* Reading and changing an object under review, and saying what changed. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

/* Nested members whose names have no dot: edit_get(job, "spec.template"). NULL if one is missing. */
json_t *edit_get(const json_t *object, const char *path);
/* The member, after making it an empty object if it was not one. */
json_t *edit_object(json_t *parent, const char *key);

/* `part` is "labels" or "annotations". NULL if the key is absent. */
const char *meta_get(const json_t *object, const char *part, const char *key);
/* A NULL value removes the key. */
void meta_set(json_t *object, const char *part, const char *key, const char *value);
/* The annotation, or else the label. */
const char *meta_setting(const json_t *object, const char *key);

/* The JSON Patch (RFC 6902) that turns one into the other: an array, empty if they are equal. */
json_t *edit_patch(json_t *before, json_t *after);
