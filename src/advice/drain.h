/* Empties nodes as `kubectl drain` does, and finds room for the pods that replace theirs. */
#pragma once

#include "advice/words.h"

/* Changes `copy`, a copy of `cluster` that still has those pods, and fills in "drained" and "displaced" of
 * `report`. `nodes` is a mask of the original's slots. */
int drain_nodes(struct advice_sheet *sheet, const struct cluster *cluster, struct cluster *copy,
                const uint8_t *nodes, json_t *report, struct err *err);
