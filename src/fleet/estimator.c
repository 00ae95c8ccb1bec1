#include "fleet/estimator.h"

#include "base/mem.h"
#include "fleet/estimate.h"

#define SERVICE "/" ESTIMATOR_SERVICE "/"

static int max_replicas(void *ctx, const struct grpc_request *request, struct buf *reply, struct err *err)
{
	return estimate_handle(ctx, ESTIMATE_REPLICAS, request, reply, err);
}

static int max_sets(void *ctx, const struct grpc_request *request, struct buf *reply, struct err *err)
{
	return estimate_handle(ctx, ESTIMATE_SETS, request, reply, err);
}

static int unschedulable(void *ctx, const struct grpc_request *request, struct buf *reply, struct err *err)
{
	return estimate_handle(ctx, ESTIMATE_UNSCHEDULABLE, request, reply, err);
}

static int check(void *ctx, const struct grpc_request *request, struct buf *reply, struct err *err)
{
	return health_check(((struct estimator *)ctx)->readiness, request, reply, err);
}

static int watch(void *ctx, const struct grpc_request *request, struct buf *reply, struct err *err)
{
	return health_watch(((struct estimator *)ctx)->readiness, request, reply, err);
}

/* The first ESTIMATOR_METHODS are counted and timed. */
static const struct grpc_method methods[] = {
	{ SERVICE "MaxAvailableReplicas", max_replicas, estimate_release },
	{ SERVICE "MaxAvailableComponentSets", max_sets, estimate_release },
	{ SERVICE "GetUnschedulableReplicas", unschedulable, estimate_release },
	{ HEALTH_SERVICE "Check", check },
	{ HEALTH_SERVICE "Watch", watch, free, .streams = true },
};

static void on_answer(void *ctx, size_t method, enum grpc_status status, int64_t elapsed_ns)
{
	struct estimator *estimator = ctx;

	if (method >= ESTIMATOR_METHODS)
		return;
	estimator->calls[method][status]++;
	prom_observe(&estimator->seconds[method], (double)elapsed_ns / NS_PER_S);
}

struct prom_histogram answer_histogram(void)
{
	static const double bounds[] = { 10e-6,  25e-6, 50e-6, 100e-6, 250e-6, 500e-6, 1e-3,
		                         2.5e-3, 5e-3,  10e-3, 25e-3,  100e-3, 0.5,    3 };

	return (struct prom_histogram){ .bounds = bounds, .bound_count = ARRAY_LEN(bounds) };
}

void estimator_init(struct estimator *estimator, const struct sources *sources, struct workers *workers,
                    struct readiness *readiness, bool unknown_as_minus_one)
{
	*estimator = (struct estimator){
		.service = { methods, ARRAY_LEN(methods), on_answer, estimator },
		.sources = sources,
		.workers = workers,
		.readiness = readiness,
		.unknown_as_minus_one = unknown_as_minus_one,
	};
	for (size_t i = 0; i < ESTIMATOR_METHODS; i++)
		estimator->seconds[i] = answer_histogram();
}

static const char *method_name(size_t method)
{
	return &methods[method].path[strlen(SERVICE)];
}

void estimator_metrics(const struct estimator *estimator, struct buf *out)
{
	const char *calls = "gleaner_fleet_grpc_calls_total",
		   *seconds = "gleaner_fleet_grpc_duration_seconds";

	prom_family(out, calls, PROM_COUNTER, "Calls answered, by method and gRPC status.");
	for (size_t i = 0; i < ESTIMATOR_METHODS; i++)
		for (enum grpc_status status = 0; status < GRPC_STATUS_COUNT; status++)
			if (grpc_status_name(status))
				prom_int(out, calls,
				         PROM_LABELS("method", method_name(i), "code",
				                     grpc_status_name(status)),
				         estimator->calls[i][status]);
	prom_family(out, seconds, PROM_HISTOGRAM, "Time from a call's first header to its answer.");
	for (size_t i = 0; i < ESTIMATOR_METHODS; i++)
		prom_histogram(out, seconds, PROM_LABELS("method", method_name(i)), &estimator->seconds[i]);
}
