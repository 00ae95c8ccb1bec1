/* When a pod runs with its ordinary requests after all: the choice of its workload, or of its namespace. */
#pragma once

#include <jansson.h>
#include <stdint.h>

#include "base/err.h"

struct cluster;

enum fallback_mode {
	FALLBACK_NO_ROOM,    /* at once, if there is no idle room */
	FALLBACK_AFTER_WAIT, /* only once it has waited for room */
	FALLBACK_NEVER,
};

/* Each is UNSET where nobody has chosen. */
struct fallback {
	int64_t mode; /* an enum fallback_mode */
	int64_t max_wait_ns;
	int64_t max_evictions;
};

/* The choices of a pod or a template. One that cannot be read stays UNSET, and `slip` (may be NULL) then
 * says why. */
struct fallback fallback_of(const json_t *object, struct err *slip);
/* Fills in what is UNSET from the namespace, and then from the defaults. */
struct fallback fallback_complete(struct fallback own, const struct cluster *cluster, const char *namespace,
                                  struct err *slip);
