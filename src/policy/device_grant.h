/*
 * Whether the scheduler could have written a pod's device allocation. The pod's author can write the
 * annotation too, but cannot then have more than the pod requests, nor what another pod holds.
 */
#pragma once

#include "model/device_allocation.h"

/* `held` are the allocations of the node's other pods. */
int device_grant_check(const struct device_allocation *allocation, const struct pod_devices *demand,
                       const struct device_allocation *const *held, size_t held_count, struct err *err);
