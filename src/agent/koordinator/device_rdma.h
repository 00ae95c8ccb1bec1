/* RDMA cards as Koordinator's Device object has them. */
#pragma once

#include <jansson.h>

#include "base/err.h"

/* An entry for each physical function, as a new array. It can block. */
int rdma_entries_read(const char *sysfs, json_t **out, struct err *err);

/*
 * Writes those entries into `device`; NULL is none. Another writer's entry stays, unless it names a PCI
 * function that we report too, or one that has gone.
 */
void device_describe_rdma(json_t *device, const json_t *cards);
