/* Holds each twin of host/run_origin.h to what its original leaves of its limits. Every run below it does so.
 */
#pragma once

#include "host/run_origin.h"

/* Call it once a second. It fails if a limit could not be written, or if the runs hold more than is left. */
int twins_update(struct run_origin *origin, int64_t now_ns, struct err *err);
/* The CPU quota of a cgroup and those above it, whichever is least, or NO_LIMIT. */
int64_t twins_least_mcpu(struct cgroup twin);
