/* Shares a job's pods out among bins, which are nodes or domains, each within one of its patterns. */
#pragma once

#include "capacity/packing/patterns.h"

struct sharing {
	enum outcome outcome; /* open only if the pass is lossy or past its budget */
	int32_t *pods;        /* if found: pods[bin * roles + role] */
	role_set scarce;      /* if prices show that it is impossible: the roles that have one */
	double copies;        /* no more than this many times the pods can fit */
};

/* There is at least one bin, and earlier ones are filled first. */
struct sharing share_out(struct arena *arena, struct pass *pass, const uint32_t *shapes, size_t bins,
                         const int32_t *wanted);
