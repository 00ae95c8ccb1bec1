/* What a running pod's status says that it holds, which during a resize is not what its spec asks for. */
#pragma once

#include "model/requests.h"

struct held {
	struct resources granted; /* by the kubelet: allocatedResources */
	struct resources running; /* resources.requests */
	bool reported;            /* the status has `resources` */
};

struct resize {
	struct held *containers; /* in the order of the spec's */
	struct held whole;
	bool under_way;  /* for some container */
	bool infeasible; /* it can never be granted, so the spec counts for nothing */
};

int resize_parse(struct arena *arena, struct jv status, const struct pod_resources *spec, struct resize *ret,
                 struct err *err);

/* The most of the old amount, the new one and the one granted in between. */
struct resources held_most(struct arena *arena, const struct resources *spec, const struct held *held,
                           bool infeasible);
/* The spec, with that for each container's requests and for the pod-level ones. */
struct pod_resources resize_by_container(struct arena *arena, const struct pod_resources *spec,
                                         const struct resize *resize);

/* The CPU, memory and so on that come with a pod's devices: status.nodeAllocatableResourceClaimStatuses. */
int claimed_resources_parse(struct arena *arena, struct jv status, struct resources *ret, struct err *err);
