/* Small steps on the reports' JSON, much of which others write to as well. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

/* The object or array under `key`, put there first if there is none. Borrowed. */
json_t *report_member_object(json_t *parent, const char *key);
json_t *report_member_array(json_t *parent, const char *key);

/* The element whose `key` is the string `value`, or NULL. Borrowed. */
json_t *report_find(const json_t *array, const char *key, const char *value);

/* The string under `key`, or "". */
const char *report_text(const json_t *parent, const char *key);

/* A new string, or null for NULL and "". */
json_t *report_optional_text(const char *text);

/* As json_equal, but NULL equals NULL. */
bool report_same(const json_t *a, const json_t *b);

/* Makes the Node an owner, by its present UID, and the controller unless there is one. */
void report_set_owner(json_t *metadata, const char *node_name, const char *node_uid);
