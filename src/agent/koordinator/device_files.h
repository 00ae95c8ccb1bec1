/* Accelerators that their vendor's plugin describes in files: koordlet's -xpu-device-infos-dir. */
#pragma once

#include <jansson.h>

#include "base/err.h"
#include "base/str.h"

/* Start from {0}, which is none. The JSON is owned, and NULL until there is something to put in it. */
struct described_devices {
	json_t *entries; /* by minor, as the Device has them, but for the times of their conditions */
	json_t *labels;  /* the first device's vendor, model and partition policy, not yet fit for labels */
	json_t *partitions; /* the groups of linked devices, by their size */
};

/* Adds the devices of one file's text. After a failure, `devices` is only good for clearing. */
int device_file_parse(struct str text, struct described_devices *devices, struct err *err);

/* All the files of a directory, or an error. A directory that is missing has none. */
int device_files_read(const char *directory, struct described_devices *out, struct err *err);

/* The entry with the `id` and `minor` of this one, or NULL. Borrowed. */
json_t *described_device_in(const json_t *entries, const json_t *entry);

bool described_devices_equal(const struct described_devices *a, const struct described_devices *b);
void described_devices_clear(struct described_devices *devices);
