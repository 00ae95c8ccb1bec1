/* What the enforcer has done since it started. */
#pragma once

#include <stdint.h>

struct enforcer_counts {
	int64_t writes, repairs, failures;
	int64_t failing_pods; /* now */
};
