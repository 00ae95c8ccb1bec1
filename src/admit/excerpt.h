/* The parts of an object that admission reads or changes. Most of a review's time goes into copying, and a
 * patch leaves alone whatever it does not name. */
#pragma once

#include "base/jv.h"

json_t *excerpt_of_pod(struct jv pod);
json_t *excerpt_of_workload(struct jv workload);
