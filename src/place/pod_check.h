/* Asks each API server, by a dry run, whether it would let a workload's controller create its pods. */
#pragma once

#include "place/apply.h"

/* After apply_rehearse. Fails the steps whose pods would be refused, and returns their number. What depends
 * on objects that the file has yet to create is left for the next function. */
size_t pod_check_before(struct apply *apply);

/* The same once all the steps that start no pods have been taken, where those have a bearing on pods. */
size_t pod_check_again(struct apply *apply);
