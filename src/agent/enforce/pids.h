/* The limit on each batch pod's process ids, from what the node has. */
#pragma once

#include "agent/context.h"

/* All zeros is the start. */
struct pid_gauge {
	int64_t capacity, read_ns;
};

/* 0 for none. It is `last` while the node's numbers cannot be read. */
int64_t batch_pids_max(struct pid_gauge *gauge, const struct context *context, int64_t last);
