/* Undoes what agents have done to a node, from what they left there. */
#pragma once

#include "agent/undo/reset_run.h"

/* Returns 0 when nothing is left, and 1 when the offer had to stay for batch pods that still hold it. */
int agent_reset(const struct agent_options *options, const struct reset_options *reset, struct err *err);
