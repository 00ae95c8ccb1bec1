/* The amounts that a pod's cgroups are set from. */
#pragma once

#include "model/pod.h"

/* Fills the pod's demand and containers. On failure the demand is empty and unlimited. */
int pod_demand_parse(struct jv object, struct pod *pod, struct err *err);
/* Whether it has a request or limit for a batch resource. */
bool demand_is_batch(const struct demand *demand);
