/* The I/O priority of a container's threads. */
#pragma once

#include "host/cgroup.h"
#include "host/proc.h"

/*
 * Takes an enum disk_priority, and returns whether it changed anything. A thread that has chosen the idle
 * class or real time for itself keeps it. A note on the cgroup says what there is to undo.
 */
int io_priority_set(struct cgroup cg, const struct procfs *proc, int64_t priority, struct err *err);
