/* The GPUs for people and for Prometheus. */
#pragma once

#include <jansson.h>

#include "model/gpu.h"

struct context;
struct buf;

/* {"state", "error", "driver", "cards": [...]}, with null for what is unknown. A new reference. */
json_t *gpu_view_json(const struct gpu_set *set);

void gpu_view_metrics(struct buf *out, const struct gpu_set *set, const struct context *context);
