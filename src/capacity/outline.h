/* Parts of a pod's JSON as bytes, which are quicker to write than text and equal for equal parts. */
#pragma once

#include "base/buf.h"
#include "base/jv.h"

/* Bytes are the members of an object. outline_open() adds a member that is an object ('{') or an array ('['),
 * which takes all that follows until outline_close(). Inside an array the key is NULL. */
void outline_add(struct buf *outline, const char *key, struct jv value);
void outline_open(struct buf *outline, const char *key, char bracket);
void outline_close(struct buf *outline);

/* The object again. */
json_t *outline_json(struct str outline);
