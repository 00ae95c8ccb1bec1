/* The CPU budget of batch work, as the other parts read it. */
#pragma once

#include "agent/observe/pods.h"
#include "policy/suppress.h"

struct budget_view {
	bool active; /* suppression is on and has had a sample */
	enum suppress_policy policy;
	struct budget_terms terms; /* Koordinator's rule; under `adaptive` only the ceiling with SMT */
	int64_t limit_mcpu;        /* the quota, CPUs or adaptive budget in force, or NO_LIMIT */
	/* What batch work can really get now, under `adaptive` the CPU that services leave; or UNSET. */
	int64_t real_limit_mcpu;
	int64_t wait_permille; /* `adaptive`: how long services wait, per 1000 of the time; or UNSET */
	char worst_off[POD_LABEL_SIZE]; /* the service that waits most for its size, or "" */
	int64_t worst_wait_permille;
	const char *why; /* a literal: what sets limit_mcpu */
	int64_t cuts;    /* by `adaptive`, since the start */
	char *cpus;      /* under `cpuset`, else NULL */
};
