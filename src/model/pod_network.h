/* What a pod's object says of its network. */
#pragma once

#include "base/jv.h"

struct pod_network {
	bool host; /* it is on the node's own network */
	/* From the annotation koordinator.sh/networkQOS, in bits a second; or NO_LIMIT. */
	int64_t egress_limit_bps, ingress_limit_bps;
	char *problem; /* why that annotation is ignored, or NULL */
};

void pod_network_parse(struct jv object, struct pod_network *out);
void pod_network_clear(struct pod_network *network);
