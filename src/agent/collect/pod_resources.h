/* Adds the devices that Koordinator's scheduler has given out to the kubelet's list of pods' resources. */
#pragma once

#include "agent/nri/grants.h"

/* `listed` is a ListPodResourcesResponse. Fields that we do not know pass through. */
int pod_resources_add_devices(struct str listed, const struct device_grants *grants, struct buf *out,
                              struct err *err);
