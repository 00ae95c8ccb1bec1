/* The GPUs as Koordinator's Device object has them. */
#pragma once

#include "agent/koordinator/object.h"
#include "model/gpu.h"

#define GPU_CORE "koordinator.sh/gpu-core"
#define GPU_MEMORY "koordinator.sh/gpu-memory"
#define GPU_MEMORY_RATIO "koordinator.sh/gpu-memory-ratio"

extern const struct report_kind device_kind;

/* Writes our cards and labels into `device`, and leaves other devices and other writers' fields. */
void device_describe(json_t *device, const struct gpu_set *set, int64_t unix_s);

/* Takes in the cards, and their faults, that an earlier run wrote. Their time to recover starts now. */
void device_remember(const json_t *device, struct gpu_set *set, int64_t now_ms);
