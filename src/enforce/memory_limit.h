/* Setting a memory limit without killing. On v2 a limit below what reclaim can free kills at once. */
#pragma once

#include "host/cgroup.h"

/* A write fails with this when the cgroup holds more memory than reclaim could bring under the limit. */
#define CONTROL_OVER_LIMIT (-EDQUOT)

/* Whether the kernel would have to reclaim to set this limit. It does so on the caller's thread. */
bool memory_limit_reclaims(struct cgroup cg, int64_t bytes);

/*
 * Moves the limit to `bytes`, or one step towards it if page cache has to go. A cgroup that holds more than
 * that in memory which cannot be reclaimed is stopped at its present size, and the result is
 * CONTROL_OVER_LIMIT.
 */
int memory_limit_set_safely(struct cgroup cg, int64_t bytes, struct err *err);
