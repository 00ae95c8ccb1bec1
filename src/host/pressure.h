/* The kernel's pressure stall files. */
#pragma once

#include "base/str.h"

enum pressure_resource {
	PRESSURE_CPU,
	PRESSURE_MEMORY,
	PRESSURE_IO,
	PRESSURE_RESOURCES,
};

enum {
	PRESSURE_WINDOWS = 3, /* 10, 60 and 300 seconds */
	PRESSURE_TEXT_SIZE = 256,
};

struct pressure_line {
	double percent[PRESSURE_WINDOWS];
	int64_t total_us;
};

struct pressure {
	struct pressure_line some, full;
	bool has_full; /* CPU has none before Linux 5.13 */
};

bool pressure_parse(struct str text, struct pressure *out);
/* For the fast loop: only the total of the "full" line, or of "some" where there is none. */
bool pressure_parse_total(struct str text, int64_t *total_us);
