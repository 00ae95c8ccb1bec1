/* The GPUs as a table, for `gleaner node` and `gleaner status`. */
#pragma once

#include <jansson.h>

/* `gpus` is what gpu_view_json gives. */
void gpu_table_print(const json_t *gpus);
