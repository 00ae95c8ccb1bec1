/* Karmada's scheduler estimator, for every cluster at once, and gRPC's health service beside it. */
#pragma once

#include "base/prom.h"
#include "fleet/readiness.h"
#include "fleet/workers.h"

enum {
	ESTIMATOR_METHODS = 3
};

struct estimator {
	struct grpc_service service;
	const struct sources *sources;
	struct workers *workers;
	struct readiness *readiness;
	/* Karmada drops a whole round of answers for one error, but only that cluster's for a -1. */
	bool unknown_as_minus_one;

	int64_t calls[ESTIMATOR_METHODS][GRPC_STATUS_COUNT];
	struct prom_histogram seconds[ESTIMATOR_METHODS];
};

/* It holds nothing to free, but must not move. */
void estimator_init(struct estimator *estimator, const struct sources *sources, struct workers *workers,
                    struct readiness *readiness, bool unknown_as_minus_one);
void estimator_metrics(const struct estimator *estimator, struct buf *out);

/* An empty histogram for the time that an answer takes. */
struct prom_histogram answer_histogram(void);
