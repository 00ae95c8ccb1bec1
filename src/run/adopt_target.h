/* Finds the work to adopt, and chooses how. Nothing is changed here. */
#pragma once

#include "host/run_origin.h"
#include "run/adoption.h"

struct adopt_target {
	pid_list processes;
	/* Of --pid. */
	struct task process;
	int pidfd;
	struct run_origin origin;
	struct err why_in_place; /* the reason for ADOPTION_IN_PLACE */
};

/* Both fill in `adoption`, whose `fs` and `proc` are set. Free `out` in any case. */
int adopt_target_process(pid_t id, struct adoption *adoption, struct adopt_target *out, struct err *err);
int adopt_target_unit(const char *name, struct adoption *adoption, struct adopt_target *out, struct err *err);
void adopt_target_free(struct adopt_target *target);
