/* Waits that double with each failure in a row. */
#pragma once

#include <stdint.h>

/* All zeros is the start, and where a success puts it back. */
struct backoff {
	int failures;
};

/* Counts a failure, and returns how long to wait: `first`, then twice that, and so on up to `longest`. */
static inline int64_t backoff_next(struct backoff *backoff, int64_t first, int64_t longest)
{
	int64_t wait = first;

	for (int i = 0; i < backoff->failures && wait < longest; i++)
		wait *= 2;
	backoff->failures += backoff->failures < INT32_MAX;
	return wait < longest ? wait : longest;
}
