#include "jobs/catalog.h"

#include "base/mem.h"
#include "jobs/operators.h"

#define LABELS(...) ((const struct label[]){ __VA_ARGS__, { 0 } })
#define ROLE(...) .roles = &(const struct role_rule){ .default_replicas = 1, __VA_ARGS__ }, .role_count = 1

/* One template and one count, as a Deployment has. */
#define REPLICATED(...)                                                                                      \
	ROLE(.template = "spec.template", .replicas = "spec.replicas", __VA_ARGS__), .divisible = true

#define KUBEFLOW(specs, finish)                                                                              \
	ROLE(.each = "spec." specs, .template = "template", .replicas = "replicas"),                         \
		.suspend = "spec.runPolicy.suspend", .finish_role = (finish)

static const struct kind built_in[] = {
	{ "", "Pod", .read = native_read },
	{ "apps", "Deployment", .read = native_read },
	{ "apps", "StatefulSet", .read = native_read },
	{ "apps", "ReplicaSet", .read = native_read },
	{ "batch", "Job", .read = native_read, .suspend = "spec.suspend" },
	{ "batch", "CronJob", .read = native_read, .suspend = "spec.suspend" },
	{ "", "ReplicationController", REPLICATED() },

	{ "kubeflow.org", "PyTorchJob", KUBEFLOW("pytorchReplicaSpecs", pytorch_finish_role) },
	{ "kubeflow.org", "TFJob", KUBEFLOW("tfReplicaSpecs", kubeflow_finish_role) },
	{ "kubeflow.org", "XGBoostJob", KUBEFLOW("xgbReplicaSpecs", kubeflow_finish_role) },
	{ "kubeflow.org", "PaddleJob", KUBEFLOW("paddleReplicaSpecs", kubeflow_finish_role) },
	{ "kubeflow.org", "JAXJob", KUBEFLOW("jaxReplicaSpecs", kubeflow_finish_role) },
	{ "kubeflow.org", "MPIJob", KUBEFLOW("mpiReplicaSpecs", mpi_finish_role) },
	{ "kubeflow.org", "Notebook",
	  ROLE(.template = "spec.template", .labels = LABELS({ "notebook-name", "$name" })) },
	{ "trainer.kubeflow.org", "TrainJob", .read = trainjob_read, .suspend = "spec.suspend" },

	{ "ray.io", "RayCluster", .read = ray_cluster_read, .suspend = "spec.suspend" },
	{ "ray.io", "RayJob", .read = ray_job_read, .suspend = "spec.suspend" },
	{ "ray.io", "RayCronJob", .read = ray_job_read, .suspend = "spec.suspend" },
	{ "ray.io", "RayService", .read = ray_service_read },

	{ "jobset.x-k8s.io", "JobSet", .read = jobset_read, .suspend = "spec.suspend" },
	{ "leaderworkerset.x-k8s.io", "LeaderWorkerSet", .read = leader_worker_read },
	{ "batch.volcano.sh", "Job", .read = volcano_read },
	{ "batch.volcano.sh", "CronJob", .read = volcano_read, .suspend = "spec.suspend" },

	{ "sparkoperator.k8s.io", "SparkApplication", .read = spark_read, .suspend = "spec.suspend" },
	{ "sparkoperator.k8s.io", "ScheduledSparkApplication", .read = spark_read,
	  .suspend = "spec.suspend" },
	{ "flink.apache.org", "FlinkDeployment", .read = flink_read },

	{ "serving.kserve.io", "InferenceService", .read = kserve_read },
	{ "serving.knative.dev", "Service", .read = knative_read },
	{ "serving.knative.dev", "Configuration", .read = knative_read },

	{ "argoproj.io", "Rollout", .read = rollout_read, .divisible = true },
	{ "argoproj.io", "Workflow", .read = workflow_read, .suspend = "spec.suspend" },
	{ "argoproj.io", "CronWorkflow", .read = workflow_read, .suspend = "spec.suspend" },

	{ "apps.kruise.io", "CloneSet", REPLICATED(.claim_templates = "spec.volumeClaimTemplates") },
	{ "apps.openshift.io", "DeploymentConfig",
	  REPLICATED(.labels = LABELS({ "deploymentconfig", "$name" })) },
};

struct str api_group(const char *api_version)
{
	return (struct str){ api_version, strchr(api_version, '/') ? strcspn(api_version, "/") : 0 };
}

static const struct kind *find_in(const struct kind *kinds, size_t count, struct str group, const char *kind)
{
	for (size_t i = 0; i < count; i++)
		if (str_is(group, kinds[i].group) && strcmp(kind, kinds[i].kind) == 0)
			return &kinds[i];
	return NULL;
}

const struct kind *catalog_find(const struct catalog *catalog, const char *api_version, const char *kind)
{
	static const struct kind podless = { .makes_no_pods = true };
	struct str group = api_group(api_version);
	const struct kind *found = catalog ? find_in(catalog->kinds, catalog->count, group, kind) : NULL;

	found = found ?: find_in(built_in, ARRAY_LEN(built_in), group, kind);
	return found ?: is_podless(group, kind) ? &podless : NULL;
}

const char *catalog_closest(const char *api_version, const char *kind)
{
	const char *names[ARRAY_LEN(built_in)];
	size_t count = 0;

	for (size_t i = 0; i < ARRAY_LEN(built_in); i++)
		if (str_is(api_group(api_version), built_in[i].group))
			names[count++] = built_in[i].kind;
	return count ? str_closest(str_of(kind), names, count) : NULL;
}

void catalog_free(struct catalog *catalog)
{
	arena_free(&catalog->arena);
	*catalog = (struct catalog){ 0 };
}
