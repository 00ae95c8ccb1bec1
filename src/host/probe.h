/* Measures, on this machine, a service's p99 beside batch work under each isolation that the kernel offers.
 */
#pragma once

#include "host/isolation.h"

enum {
	PROBE_ROWS_MAX = 8,
	PROBE_ROUNDS = 3,
};

struct probe_row {
	const char *name;
	bool has_batch, boost;
	struct isolation isolation;

	/* The medians of its rounds, unless it could not be measured. */
	int64_t p99_ns, batch_mcpu;
	struct err failure; /* its code is 0 if there is none */
};

struct probe {
	struct probe_row rows[PROBE_ROWS_MAX]; /* the service alone comes first, then plain Kubernetes */
	size_t count;
	int cpus;
	struct isolation choice; /* the agent's, among those that could be measured */
};

/* Takes about 20 s, and fills every CPU meanwhile. It needs root. SIGINT or SIGTERM ends it, tidily. */
int probe_run(const struct cgroupfs *fs, const struct procfs *proc, struct probe *out, struct err *err);
