/* One call of Karmada's estimator, from its message to its count. */
#pragma once

#include "fleet/estimator.h"

enum estimate_kind {
	ESTIMATE_REPLICAS,
	ESTIMATE_SETS,
	ESTIMATE_UNSCHEDULABLE,
};

/* As a grpc_method's `handle` and `release`. */
int estimate_handle(const struct estimator *estimator, enum estimate_kind kind,
                    const struct grpc_request *request, struct buf *reply, struct err *err);
void estimate_release(void *pending);
