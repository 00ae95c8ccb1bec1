/* `gleaner place --apply`: takes the steps, and tells what becomes of them. */
#pragma once

#include "place/apply.h"

struct step_options {
	bool print; /* a line on stdout for each step */
	bool check_pods;
	int64_t wait_ns;
	bool must_arrive; /* pods that have no nodes by then are a failure */
};

/* Changes nothing. Tells of the steps that fail their dry run, and returns whether none does. */
bool place_rehearse(struct apply *apply, bool check_pods);

/* Returns the exit status. From the first step on an interrupt only stops further ones, so that what stands
 * can still be told. */
int place_take_steps(struct apply *apply, const struct step_options *options);
