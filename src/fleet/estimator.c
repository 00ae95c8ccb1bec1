#include "fleet/estimator.h"

#include "base/clock.h"
#include "base/mem.h"
#include "fleet/question.h"

#define SERVICE "/github.com.karmada_io.karmada.pkg.estimator.service.Estimator/"

/* Each returns the count, or a negative errno. */
typedef int64_t (*count_fn)(const struct question *question, struct source *source, int64_t deadline_ns,
                            struct err *err);

static int unknown(const struct source *source, const char *why, struct err *err)
{
	return err_set(err, EAGAIN, "cluster %s is unknown: %s", source->name, why);
}

/* NULL on failure. */
static const struct cluster *known_cluster(struct source *source, struct err *err)
{
	const char *why;
	const struct cluster *cluster = source_cluster(source, &why);

	/* The protocol cannot call a count an upper bound, and without pods it would be a wild one. */
	if (cluster && (cluster_forbidden(cluster, KIND_POD) || cluster_incomplete(cluster, KIND_NODE)))
		why = "not all of its nodes and pods can be read";
	if (!why)
		return cluster;
	unknown(source, why, err);
	return NULL;
}

static int64_t count_sets(const struct question *question, struct source *source, int64_t deadline_ns,
                          struct err *err)
{
	const struct cluster *cluster = known_cluster(source, err);

	if (!cluster)
		return -EAGAIN;
	AUTO_SIMULATION struct simulation *simulation = simulation_new(cluster, &source->order);
	for (size_t i = 0; i < question->assumed_count; i++) {
		if (clock_mono_ns() >= deadline_ns)
			return err_set(err, ETIMEDOUT,
			               "the deadline passed after %zu of %zu assumed workloads", i,
			               question->assumed_count);
		simulation_assume(simulation, &question->assumed[i]);
	}
	return simulation_count_sets(simulation, &question->set);
}

static int64_t count_replicas(const struct question *question, struct source *source, int64_t deadline_ns,
                              struct err *err)
{
	if (question->assumed_count > 0)
		return count_sets(question, source, deadline_ns, err);

	const struct cluster *cluster = known_cluster(source, err);
	AUTO_FIT struct fit fit = { 0 };

	if (!cluster)
		return -EAGAIN;
	fit_count_only(cluster, question->set.components, &fit);
	return fit.accuracy == FIT_UNKNOWN ? unknown(source, fit.error, err) : fit.replicas;
}

static int64_t count_unschedulable(const struct question *question, struct source *source,
                                   int64_t deadline_ns, struct err *err)
{
	const struct cluster_kind_info *supported = &owner_kinds[OWNER_DEPLOYMENT];
	const char *why;

	(void)deadline_ns;
	if (strcmp(question->kind, supported->kind) != 0 ||
	    strcmp(question->api_version, supported->api_version) != 0)
		return err_set(err, ENOTSUP, "only apps/v1 Deployments are supported, not %.100s %.100s",
		               question->api_version, question->kind);

	const struct cluster *cluster = known_cluster(source, err);
	if (!cluster)
		return -EAGAIN;
	const struct deployments *deployments = source_deployments(source, &why);
	if (!deployments)
		return unknown(source, why, err);

	int64_t count = deployments_unschedulable(deployments, cluster, question->namespace, question->name,
	                                          clock_wall_ns() - question->threshold_ns);
	if (count < 0)
		return err_set(err, ENOENT, "cluster %s has no Deployment %s/%s", source->name,
		               question->namespace, question->name);
	return count;
}

static int answer(const struct estimator *estimator, const struct grpc_request *request,
                  int (*read)(struct question *, struct str, struct err *), count_fn count, struct buf *reply,
                  struct err *err)
{
	AUTO_QUESTION struct question question = { 0 };

	if (read(&question, request->message, err) < 0)
		return -err->code;
	struct source *source = sources_find(estimator->sources, question.cluster);
	int64_t result =
		source ? count(&question, source, request->deadline_ns, err)
		       : err_set(err, ENOENT, "no cluster named \"%.253s\" is served here", question.cluster);

	if (estimator->unknown_as_minus_one && (!source || result == -EAGAIN))
		result = -1;
	else if (result < 0)
		return (int)result;
	question_answer((int32_t)MIN(result, INT32_MAX), reply);
	return 0;
}

static int max_replicas(void *ctx, const struct grpc_request *request, struct buf *reply, struct err *err)
{
	return answer(ctx, request, question_read_replicas, count_replicas, reply, err);
}

static int max_sets(void *ctx, const struct grpc_request *request, struct buf *reply, struct err *err)
{
	return answer(ctx, request, question_read_sets, count_sets, reply, err);
}

static int unschedulable(void *ctx, const struct grpc_request *request, struct buf *reply, struct err *err)
{
	return answer(ctx, request, question_read_unschedulable, count_unschedulable, reply, err);
}

static const struct grpc_method methods[ESTIMATOR_METHODS] = {
	{ SERVICE "MaxAvailableReplicas", max_replicas },
	{ SERVICE "MaxAvailableComponentSets", max_sets },
	{ SERVICE "GetUnschedulableReplicas", unschedulable },
};

static void on_answer(void *ctx, size_t method, enum grpc_status status, int64_t elapsed_ns)
{
	struct estimator *estimator = ctx;

	estimator->calls[method][status]++;
	prom_observe(&estimator->seconds[method], (double)elapsed_ns / NS_PER_S);
}

struct prom_histogram answer_histogram(void)
{
	static const double bounds[] = { 10e-6,  25e-6, 50e-6, 100e-6, 250e-6, 500e-6, 1e-3,
		                         2.5e-3, 5e-3,  10e-3, 25e-3,  100e-3, 0.5,    3 };

	return (struct prom_histogram){ .bounds = bounds, .bound_count = ARRAY_LEN(bounds) };
}

void estimator_init(struct estimator *estimator, const struct sources *sources, bool unknown_as_minus_one)
{
	*estimator = (struct estimator){
		.service = { methods, ESTIMATOR_METHODS, on_answer, estimator },
		.sources = sources,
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
