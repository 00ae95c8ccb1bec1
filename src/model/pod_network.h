/* What a pod's object says of its network. */
#pragma once

#include "base/jv.h"

struct pod_network {
	bool host; /* it is on the node's own network */
};

void pod_network_parse(struct jv object, struct pod_network *out);
void pod_network_clear(struct pod_network *network);
