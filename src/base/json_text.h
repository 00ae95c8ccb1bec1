#pragma once

#include <jansson.h>

/* A JSON string from any bytes, such as a path or a message that was cut short. Where they are not UTF-8,
 * json_string() would fail; here the bytes beyond ASCII become '?'. */
json_t *json_text(const char *text);
