/* Reading the objects of files and clusters, where any field may be missing or of the wrong type. */
#pragma once

#include <jansson.h>

#include "base/str.h"

/* Nested members whose names have no dot: member_at(pod, "metadata.name"). NULL if missing or null. */
json_t *member_at(const json_t *object, const char *path);
/* NULL unless it is a string. */
const char *text_at(const json_t *object, const char *path);
bool text_is(const json_t *object, const char *path, const char *text);
/* From 0 to INT32_MAX. */
int64_t count_at(const json_t *object, const char *path, int64_t otherwise);

/* The first element of a list that has this text at `path`, or NULL. */
json_t *element_with(const json_t *list, const char *path, const char *text);
/* The condition of this type in the object's status, if it has this status. */
json_t *condition_of(const json_t *object, const char *type, const char *status);
