/* The GPUs and other accelerators as Koordinator's Device object has them. */
#pragma once

#include "agent/koordinator/device_files.h"
#include "agent/koordinator/device_names.h"
#include "agent/koordinator/object.h"
#include "model/gpu.h"

extern const struct report_kind device_kind;

/* The entries of one type, in a new array. */
json_t *device_entries(const json_t *device, const char *type);

/* Replaces the entries of one type, and keeps the types in order. Takes `entries`. */
void device_set_entries(json_t *device, const char *type, json_t *entries);

/* Writes our cards and labels into `device`, and leaves other devices and other writers' fields. */
void device_describe(json_t *device, const struct gpu_set *set, int64_t unix_s);

/* Writes the accelerators that files describe in place of any GPUs. */
void device_describe_files(json_t *device, const struct described_devices *described, int64_t unix_s);

/* Takes out the labels and the annotation that it wrote. */
void device_drop_described_metadata(json_t *device);

/* Takes in the cards, and their faults, that an earlier run wrote. Their time to recover starts now. */
void device_remember(const json_t *device, struct gpu_set *set, int64_t now_ms);
