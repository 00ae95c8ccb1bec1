/* Private to src/kube: cuts a protobuf list or watch into the pieces that base/json_split.h would give of the
 * same in JSON. */
#pragma once

#include "base/json_split.h"
#include "kube/wire.h"

struct wire_split;

/* `shape` is that of the collection's objects. One that is longer than max_bytes fails with -E2BIG. */
struct wire_split *wire_split_new(enum shape shape, bool watching, size_t max_bytes);
void wire_split_free(struct wire_split *split);

/* Whether a body that starts with this byte is protobuf. */
bool wire_starts(char first);

void wire_split_feed(struct wire_split *split, struct str bytes);
/* 1 with a piece, 0 when more input is needed, negative on input that is wrong. */
int wire_split_next(struct wire_split *split, struct json_piece *ret, struct err *err);
/* Whether a watch may end here. */
bool wire_split_is_between(const struct wire_split *split);
