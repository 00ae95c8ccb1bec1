#pragma once

#include "host/cgroup.h"
#include "host/proc.h"

int io_priority_set(struct cgroup cg, const struct procfs *proc, int64_t priority, struct err *err);
