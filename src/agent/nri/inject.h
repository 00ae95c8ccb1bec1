/* Turns a pod's grant into the variables, mounts and device files of a new container, as koordlet does. */
#pragma once

#include "agent/nri/grants.h"
#include "agent/nri/messages.h"

/* `pod` may be NULL. */
void inject_devices(const struct device_grants *grants, const struct node_pod *pod,
                    const struct nri_call *call, struct nri_adjustment *out);
