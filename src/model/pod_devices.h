/* What a pod's object says of its devices. */
#pragma once

#include "base/jv.h"

struct pod_devices {
	bool bound; /* to a node */
};

void pod_devices_parse(struct jv object, struct pod_devices *out);
void pod_devices_clear(struct pod_devices *devices);
