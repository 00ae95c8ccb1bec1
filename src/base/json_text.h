#pragma once

#include <jansson.h>

#include "base/buf.h"

/* A JSON string from any bytes, such as a path or a message that was cut short. Where they are not UTF-8,
 * json_string() would fail; here the bytes beyond ASCII become '?'. */
json_t *json_text(const char *text);

/* Appends the text of a value that people may read: control and direction characters are escaped. `flags` are
 * jansson's. */
bool json_print(struct buf *out, const json_t *value, size_t flags);

/* Appends any bytes as a JSON string. Those that are not UTF-8 become U+FFFD, as in an API server's JSON. */
bool json_quote(struct buf *out, struct str text);
