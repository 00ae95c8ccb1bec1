/* `gleaner run --pid` and `--unit`: the same engine around work that is running already. */
#pragma once

#include "run/run.h"

/* Holds the work until it ends or a signal arrives, and then puts everything back. It never signals the work.
 */
int adopt_as_batch(const struct run_options *options, struct err *err);
/* Puts back what Gleaners that were killed had adopted. */
int release_abandoned(struct err *err);
