/* Whether this replica should get calls: for /readyz, and for gRPC's health service. */
#pragma once

#include "cluster/source.h"
#include "net/grpc_session.h"

#define HEALTH_SERVICE "/grpc.health.v1.Health/"
#define ESTIMATOR_SERVICE "github.com.karmada_io.karmada.pkg.estimator.service.Estimator"

struct readiness {
	const struct sources *sources;
	int64_t started_ns;
	bool was_ready; /* from then on, no cluster is waited for */
	bool holds;     /* when it was last asked */
	bool changed;   /* for the owner to clear, once it has woken the calls that watch */
	bool leaving;   /* the process has been told to stop */
};

bool readiness_holds(struct readiness *readiness);

/* Check, and Watch, whose `pending` is to be freed. */
int health_check(struct readiness *readiness, const struct grpc_request *request, struct buf *reply,
                 struct err *err);
int health_watch(struct readiness *readiness, const struct grpc_request *request, struct buf *reply,
                 struct err *err);
