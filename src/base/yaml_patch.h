/* Changes what a YAML or JSON file says, and as little of its text as that takes. Comments, the order of
 * keys, quotes and layout stay wherever the value does. An alias stays if its anchor still has the value that
 * it needs, and is written out otherwise. */
#pragma once

#include <jansson.h>

#include "base/buf.h"
#include "base/err.h"

/* `text` is UTF-8 without a byte order mark, ends with a line break, and was accepted by yaml_parse. `values`
 * is an array with the new value of each document that yaml_parse found. The result is appended to `out`,
 * after it has been read back and compared: -ENOTSUP for a layout that cannot be edited, such as "? key". */
int yaml_patch(struct str text, const char *name, const json_t *values, struct buf *out, struct err *err);

/* The first line break in the text; "\n" if it has none. */
const char *yaml_newline(struct str text);
