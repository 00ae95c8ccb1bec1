/* Takes the batch and mid resources off the Node, as far as the pods that hold them allow. */
#pragma once

#include "agent/undo/reset_run.h"

/* The Node and its pods have been listed. Returns whether some of the offer stays. */
bool reset_offer(struct reset *reset);
