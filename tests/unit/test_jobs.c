/* Objects of each kind, and the pods that their operators make of them. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "cluster/manifest.h"
#include "fit_support.h"

#define OBJECT(version, kind, rest)                                                                          \
	"--- {apiVersion: " version ", kind: " kind ", metadata: {name: j}, " rest "}\n"
#define ANNOTATED(version, kind, annotations, rest)                                                          \
	"--- {apiVersion: " version ", kind: " kind ", metadata: {name: j, annotations: {" annotations       \
	"}}, " rest "}\n"
#define MAIN(name, requests) "containers: [{name: " name ", resources: {requests: {" requests "}}}]"
#define TEMPLATE(requests) "{spec: {" MAIN("main", requests) "}}"
#define NOTED(annotations) "{metadata: {annotations: {" annotations "}}, spec: {" MAIN("main", "cpu: 1") "}}"
#define CPU1 TEMPLATE("cpu: 1")
#define CPU2 TEMPLATE("cpu: 2")

static void print_role(struct buf *text, const struct role *role)
{
	AUTO_ARENA struct arena arena = { 0 };
	struct pod_resources pod = pod_resources_copy(&arena, &role->pod.resources);

	pod_resources_default(&arena, &pod);
	struct resources requests = pod_total_requests(&arena, &pod);
	buf_printf(text, "%s %" PRId64 "x %" PRId64 "m", role->name, role->pod.wanted,
	           resources_amount(&requests, "cpu"));
	if (resources_amount(&requests, "memory"))
		buf_printf(text, " %" PRId64 "Mi", resources_amount(&requests, "memory") >> 20);
	if (resources_amount(&requests, "nvidia.com/gpu"))
		buf_printf(text, " %" PRId64 "gpu", resources_amount(&requests, "nvidia.com/gpu"));
	for (size_t i = 0; i < role->pod.node_selector.count; i++)
		buf_printf(text, " %s=%s", role->pod.node_selector.items[i].key,
		           role->pod.node_selector.items[i].value);
	if (role->topology_key)
		buf_printf(text, " %" PRId64 "/%s%s%s", role->group_size, role->topology_key,
		           role->group_set ? " set" : "", role->exclusive ? " alone" : "");
}

static void print_roles(struct buf *text, const struct job *job)
{
	for (size_t i = 0; i < job->role_count; i++) {
		buf_puts(text, i ? ", " : "");
		print_role(text, &job->roles[i]);
	}
}

/* "master 1x 2000m 512Mi, worker 3x 1000m | other 1x 500m in zone ?": stages after bars, and "?" for a doubt.
 */
static void print_job(struct buf *text, const struct job *job)
{
	print_roles(text, job);
	for (size_t i = 0; i < job->stage_count; i++) {
		buf_puts(text, " | ");
		print_roles(text, &job->stages[i]);
	}
	if (job->topology_key)
		buf_printf(text, " in %s", job->topology_key);
	buf_printf(text, "%s%s%s%s", job->unknown ? "unknown" : "", job->whole ? "" : " divisible",
	           job->suspended ? " suspended" : "", job->doubts.count ? " ?" : "");
}

struct setup {
	const char *cluster, *kinds;
	int64_t replicas;
};

static int add_kinds(struct catalog *catalog, const char *yaml, struct err *err)
{
	AUTO_YAML_DOCS struct yaml_docs docs = { 0 };

	assert_int_equal(yaml_parse(yaml, strlen(yaml), "kinds", &docs, err), 0);
	return catalog_add(catalog, docs.docs, "kinds", err);
}

/* The manifest's jobs with "; " between them, or the error. */
static char *jobs_of(const char *yaml, struct setup setup)
{
	AUTO_CATALOG struct catalog catalog = { 0 };
	AUTO_MANIFEST struct manifest manifest = { .catalog = &catalog };
	AUTO_FREE char *objects = xasprintf("{kind: Node, metadata: {name: n1}}, %s", setup.cluster ?: "");
	AUTO_CLUSTER struct cluster *cluster = cluster_of(objects);
	AUTO_BUF struct buf text = BUF(1 << 16);
	struct err err;

	if ((setup.kinds && add_kinds(&catalog, setup.kinds, &err) < 0) ||
	    manifest_parse(&manifest, "file", yaml, strlen(yaml), &err) < 0 ||
	    manifest_check(&manifest, "default", &err) < 0)
		return xstrdup(err.text);
	for (const struct manifest_object *object = manifest.objects;
	     object < manifest.objects + manifest.count; object++) {
		AUTO_JOB struct job job = { 0 };
		AUTO_JOB struct job scratch = { 0 };

		if (!object->is_job)
			continue;
		if (manifest_to_job(object, "default", &job, &err) < 0 ||
		    (setup.replicas && job_scale(object->rules, &job, setup.replicas, &err) < 0))
			return xstrdup(err.text);
		buf_puts(&text, text.len ? "; " : "");
		print_job(&text, job_in_cluster(&job, cluster, &scratch));
	}
	return xstrdup(buf_cstr(&text));
}

#define MAKES(yaml, expected, ...)                                                                           \
	do {                                                                                                 \
		AUTO_FREE char *found = jobs_of(yaml, (struct setup){ __VA_ARGS__ });                        \
		assert_string_equal(found, expected);                                                        \
	} while (0)

#define PYTORCH(specs) OBJECT("kubeflow.org/v1", "PyTorchJob", "spec: {pytorchReplicaSpecs: {" specs "}}")
#define MPI(version, worker)                                                                                 \
	OBJECT("kubeflow.org/" version, "MPIJob",                                                            \
	       "spec: {mpiReplicaSpecs: {Launcher: {template: " CPU1 "}, Worker: {" worker "template: " CPU2 \
	       "}}}")

static void kubeflow(void **state)
{
	/* Workers wait for a master in an init container. */
	MAKES(PYTORCH("Master: {template: " CPU2 "}, Worker: {replicas: 3, template: " CPU1 "}"),
	      "Master 1x 2000m, Worker 3x 1000m 10Mi");
	MAKES(PYTORCH("Worker: {template: " CPU1 "}"), "Worker 1x 1000m");
	MAKES(PYTORCH("Worker: {template: " CPU1 "}, Master: {template: " CPU2 "}"),
	      "Worker 5x 1000m 10Mi, Master 1x 2000m", .replicas = 5);
	MAKES(OBJECT("kubeflow.org/v1", "TFJob",
	             "spec: {runPolicy: {suspend: true}, tfReplicaSpecs: {PS: {replicas: 2, template: " CPU1
	             "}, Worker: {template: " CPU2 "}}}"),
	      "PS 2x 1000m, Worker 1x 2000m suspended");
	MAKES(OBJECT("kubeflow.org/v1", "XGBoostJob",
	             "spec: {xgbReplicaSpecs: {Master: {template: " CPU1
	             "}, Worker: {replicas: 2, template: " CPU1 "}}}"),
	      "Master 1x 1000m, Worker 2x 1000m");
	MAKES(MPI("v1", "replicas: 4, "), "Launcher 1x 1000m 512Mi, Worker 4x 2000m");
	MAKES(MPI("v2beta1", ""), "Launcher 1x 1000m, Worker 0x 2000m");
}

static void slips_are_refused_with_their_line(void **state)
{
	MAKES(PYTORCH("Worker: {\nreplica: 8, template: " CPU1 "}"),
	      "file:2: PyTorchJob j: spec.pytorchReplicaSpecs.Worker.replica: unknown field; did you mean "
	      "replicas?");
	MAKES(PYTORCH("Worker: {replicas: '8', template: " CPU1 "}"),
	      "file:1: PyTorchJob j: spec.pytorchReplicaSpecs.Worker.replicas: expected an integer, without "
	      "quotes");
	MAKES(PYTORCH("Worker: {nodeSelector: {a: b}, template: " CPU1 "}"),
	      "file:1: PyTorchJob j: spec.pytorchReplicaSpecs.Worker.nodeSelector: belongs in the pod's "
	      "spec; check its indentation");
	MAKES(PYTORCH("Worker: {template: {spec: {}}}"),
	      "file:1: PyTorchJob j: spec.pytorchReplicaSpecs.Worker.template.spec.containers: missing");
	MAKES(OBJECT("kubeflow.org/v1", "PyTorchJob", "spec: {}"),
	      "file:1: PyTorchJob j: spec.pytorchReplicaSpecs: missing");
	MAKES(PYTORCH("Worker: {template: " CPU1 "}") PYTORCH("Worker: {template: " CPU1 "}"),
	      "file:2: PyTorchJob j is already at file:1");
}

#define REPLICATED(name, own, job, template)                                                                 \
	"{name: " name ", " own "template: {spec: {" job "template: " template "}}}, "
#define JOBSET(annotations, jobs)                                                                            \
	ANNOTATED("jobset.x-k8s.io/v1alpha2", "JobSet", annotations, "spec: {replicatedJobs: [" jobs "]}")
#define AFTER(name, status) "dependsOn: [{name: " name ", status: " status "}], "
#define KUEUE "kueue.x-k8s.io/podset-"

static void jobset(void **state)
{
	MAKES(JOBSET("", REPLICATED("a", "replicas: 2, ", "parallelism: 5, completions: 3, ", CPU1)
	                         REPLICATED("b", "", "", CPU2)),
	      "a 6x 1000m, b 1x 2000m");
	MAKES(JOBSET("", REPLICATED("a", "", "parallelism: 3, ", CPU1)), "a 12x 1000m", .replicas = 4);
	MAKES(JOBSET("", REPLICATED("a", "", "", CPU1) REPLICATED("b", AFTER("a", "Ready"), "", CPU2)),
	      "a 1x 1000m, b 1x 2000m");
	MAKES(JOBSET("", REPLICATED("a", "", "", CPU1) REPLICATED("c", "", "", CPU1)
	                         REPLICATED("b", AFTER("a", "Complete"), "", CPU2)),
	      "c 1x 1000m, b 1x 2000m | a 1x 1000m, c 1x 1000m");
	MAKES(JOBSET("alpha.jobset.sigs.k8s.io/exclusive-topology: rack",
	             REPLICATED("a", "replicas: 2, ", "parallelism: 3, ", CPU1)),
	      "a 6x 1000m 3/rack alone");
	MAKES(JOBSET("", REPLICATED("a", "replicas: 2, ", "parallelism: 3, ",
	                            NOTED(KUEUE "required-topology: zone, " KUEUE
	                                        "slice-required-topology: rack"))),
	      "a 6x 1000m 3/rack in zone");
	MAKES(JOBSET("", REPLICATED("a", "replicas: 2000000000, ", "parallelism: 2000000000, ", CPU1)),
	      "file:1: JobSet j: spec.replicatedJobs[0].template.spec.template: more than 2147483647 pods");
}

#define LWS(annotations, group)                                                                              \
	ANNOTATED("leaderworkerset.x-k8s.io/v1", "LeaderWorkerSet", annotations,                             \
	          "spec: {replicas: 2, leaderWorkerTemplate: {" group "}}")
#define GROUPED NOTED(KUEUE "required-topology: rack, " KUEUE "group-name: g")

static void leader_worker_set(void **state)
{
	MAKES(LWS("", "workerTemplate: " CPU1), "leader 2x 1000m");
	MAKES(LWS("", "size: 4, leaderTemplate: " CPU2 ", workerTemplate: " CPU1),
	      "leader 2x 2000m, worker 6x 1000m");
	MAKES(LWS("leaderworkerset.sigs.k8s.io/exclusive-topology: rack", "size: 4, workerTemplate: " CPU1),
	      "leader 2x 1000m 1/rack set alone, worker 6x 1000m 3/rack set alone");
	MAKES(LWS("", "size: 3, workerTemplate: " GROUPED),
	      "leader 2x 1000m 1/rack set, worker 4x 1000m 2/rack set");
}

#define RAY(own, group)                                                                                      \
	"{" own "headGroupSpec: {template: " CPU1 "}, workerGroupSpecs: [{groupName: g, " group              \
	"template: " CPU2 "}]}"
#define RAY_CLUSTER(own, group) OBJECT("ray.io/v1", "RayCluster", "spec: " RAY(own, group))
#define RAY_JOB(own)                                                                                         \
	OBJECT("ray.io/v1", "RayJob", "spec: {" own "rayClusterSpec: " RAY("", "replicas: 1, ") "}")

static void ray(void **state)
{
	MAKES(RAY_CLUSTER("", ""), "head 1x 1000m, g 0x 2000m 256Mi");
	MAKES(RAY_CLUSTER("", ""), "head 1x 1000m, g 7x 2000m 256Mi", .replicas = 7);
	MAKES(RAY_CLUSTER("", "replicas: 1, minReplicas: 2, numOfHosts: 4, "),
	      "head 1x 1000m, g 8x 2000m 256Mi");
	MAKES(RAY_CLUSTER("enableInTreeAutoscaling: true, ", "replicas: 9, maxReplicas: 3, "),
	      "head 1x 1500m 512Mi, g 3x 2000m 256Mi");
	MAKES(RAY_CLUSTER("", "replicas: 9, suspend: true, "), "head 1x 1000m, g 0x 2000m 256Mi");
	MAKES(RAY_JOB(""), "head 1x 1000m, g 1x 2000m 256Mi, submitter 1x 500m 200Mi");
	MAKES(RAY_JOB("submissionMode: HTTPMode, "), "head 1x 1000m, g 1x 2000m 256Mi");
	MAKES(RAY_JOB("submissionMode: SidecarMode, "), "head 1x 1500m 200Mi, g 1x 2000m 256Mi");
	MAKES(OBJECT("ray.io/v1", "RayService", "spec: {rayClusterConfig: " RAY("", "replicas: 2, ") "}"),
	      "head 1x 1000m, g 2x 2000m 256Mi");
}

#define SPARK(spec) OBJECT("sparkoperator.k8s.io/v1beta2", "SparkApplication", "spec: {driver: {}, " spec "}")
#define DRIVER "driver 1x 1000m 1408Mi, "

static void spark(void **state)
{
	MAKES(SPARK("executor: {}"), DRIVER "executor 1x 1000m 1408Mi");
	MAKES(SPARK("executor: {instances: 4, cores: 2, memory: 10g}"), DRIVER "executor 4x 2000m 11264Mi");
	MAKES(SPARK("type: Python, executor: {cores: 4, coreRequest: 1500m, memory: 10G}"),
	      "driver 1x 1000m 1433Mi, executor 1x 1500m 14336Mi");
	MAKES(SPARK("memoryOverheadFactor: '0.25', executor: {memory: '4096'}"),
	      DRIVER "executor 1x 1000m 5120Mi");
	MAKES(SPARK("executor: {memory: 512m, memoryOverhead: '100', gpu: {name: nvidia.com/gpu, quantity: "
	            "2}, nodeSelector: {a: b}}"),
	      DRIVER "executor 1x 1000m 612Mi 2gpu a=b");
	MAKES(SPARK("sparkConf: {spark.executor.instances: '3', spark.executor.memory: 2g, "
	            "spark.memory.offHeap.enabled: 'true', "
	            "spark.memory.offHeap.size: 1g, spark.executor.resource.gpu.amount: '1', "
	            "spark.executor.resource.gpu.vendor: nvidia.com}"),
	      DRIVER "executor 3x 1000m 3456Mi 1gpu");
	MAKES(SPARK("dynamicAllocation: {enabled: true, initialExecutors: 2, minExecutors: 5}, executor: "
	            "{instances: 3}"),
	      DRIVER "executor 5x 1000m 1408Mi");
	MAKES(SPARK("executor: {sidecars: [{name: s, resources: {requests: {cpu: 1}}}]}"),
	      DRIVER "executor 1x 2000m 1408Mi");
	MAKES(SPARK("sparkConf: {spark.kubernetes.executor.podTemplateFile: /t.yaml}"),
	      DRIVER "executor 1x 1000m 1408Mi ?");
	MAKES(SPARK("executor: {memory: 1.5g}"), "file:1: SparkApplication j: spec.executor.memory: \"1.5g\" "
	                                         "is not a size that Spark takes, such as 512m or 2g");
}

#define FLINK(spec)                                                                                          \
	OBJECT("flink.apache.org/v1beta1", "FlinkDeployment",                                                \
	       "spec: {jobManager: {resource: {cpu: 0.5, memory: 2048m}}, " spec "}")
#define MANAGER "jobmanager 1x 500m 2048Mi"

static void flink(void **state)
{
	MAKES(FLINK("taskManager: {resource: {cpu: 1, memory: 2G}}"), MANAGER);
	MAKES(FLINK("flinkConfiguration: {taskmanager.numberOfTaskSlots: '2'}, taskManager: {resource: "
	            "{memory: 1.5Gi}}, job: {parallelism: 5}"),
	      MANAGER ", taskmanager 3x 2000m 1536Mi");
	MAKES(FLINK("flinkConfiguration: {taskmanager: {numberOfTaskSlots: 4, memory.process.size: 1 gb}}, "
	            "job: {parallelism: 8, state: suspended}"),
	      MANAGER ", taskmanager 2x 4000m 1024Mi suspended");
	MAKES(FLINK("mode: standalone, taskManager: {replicas: 4, resources: {requests: {cpu: 250m, memory: "
	            "1Gi}, limits: {nvidia.com/gpu: 1}}}"),
	      MANAGER ", taskmanager 4x 250m 1024Mi 1gpu");
	MAKES(FLINK("podTemplate: {spec: {nodeSelector: {a: b}}}, job: {}, taskManager: {resource: {cpu: 1, "
	            "memory: 1g}, podTemplate: " CPU2 "}"),
	      MANAGER " a=b, taskmanager 1x 3000m 1024Mi a=b");
}

#define VOLCANO(own)                                                                                         \
	OBJECT("batch.volcano.sh/v1alpha1", "Job",                                                           \
	       "spec: {" own "tasks: [{replicas: 1, template: " CPU2                                         \
	       "}, {name: w, replicas: 4, template: " CPU1 "}]}")

static void volcano(void **state)
{
	MAKES(VOLCANO("minAvailable: 2, "), "default0 1x 2000m, w 4x 1000m");
	MAKES(VOLCANO("networkTopology: {mode: hard, highestTierName: x.io/rack}, "),
	      "default0 1x 2000m, w 4x 1000m in x.io/rack");
	MAKES(VOLCANO("networkTopology: {highestTierAllowed: 1}, "), "default0 1x 2000m, w 4x 1000m ?");
}

#define STEP(name)                                                                                           \
	"template: {metadata: {labels: {trainer.kubeflow.org/trainjob-ancestor-step: " name                  \
	"}}, spec: {template: "
#define TRAINER "{spec: {" MAIN("node", "cpu: 1, memory: 1Gi") "}}"
#define RUNTIME(policy, jobs)                                                                                \
	"{apiVersion: trainer.kubeflow.org/v1alpha1, kind: ClusterTrainingRuntime, metadata: {name: r}, "    \
	"spec: {mlPolicy: {" policy "}, template: {spec: {replicatedJobs: [" jobs "]}}}},"
#define TORCH                                                                                                \
	RUNTIME("numNodes: 2, torch: {}", "{name: data, " STEP("dataset-initializer") CPU2                   \
	        "}}}, {name: node, " AFTER("data", "Complete") STEP("trainer") TRAINER "}}}")
#define TRAIN(spec)                                                                                          \
	OBJECT("trainer.kubeflow.org/v1alpha1", "TrainJob", "spec: {runtimeRef: {name: r}, " spec "}")
#define FOUR_NODES "trainer: {numNodes: 4, resourcesPerNode: {limits: {nvidia.com/gpu: 8}}}"

static void train_job(void **state)
{
	MAKES(TRAIN(""), "node 2x 1000m 1024Mi | data 1x 2000m", .cluster = TORCH);
	MAKES(TRAIN(FOUR_NODES), "node 4x 1000m 1024Mi 8gpu | data 1x 2000m", .cluster = TORCH);
	MAKES(TRAIN(""), "node 9x 1000m 1024Mi | data 1x 2000m", .cluster = TORCH, .replicas = 9);
	MAKES(TRAIN(FOUR_NODES), "node 4x 0m 8gpu ?");
	MAKES(TRAIN("podTemplateOverrides: [{targetJobs: [{name: node}], spec: {nodeSelector: {a: b}}}]"),
	      "node 2x 1000m 1024Mi a=b | data 1x 2000m", .cluster = TORCH);
	MAKES(TRAIN("runtimePatches: [{trainingRuntimeSpec: {template: {spec: {replicatedJobs: [" REPLICATED(
		      "data", "", "", "{spec: {nodeSelector: {a: b}}}") "]}}}}]"),
	      "node 2x 1000m 1024Mi | data 1x 2000m a=b", .cluster = TORCH);
	MAKES(TRAIN(FOUR_NODES), "launcher 1x 1000m 1024Mi 8gpu, node 3x 1000m 1024Mi 8gpu",
	      .cluster = RUNTIME("mpi: {runLauncherAsNode: true}", "{name: launcher, " STEP("trainer") TRAINER
	                         "}}}, " REPLICATED("node", "", "", TRAINER)));
}

#define SERVING(name, priority, own)                                                                         \
	"{apiVersion: serving.kserve.io/v1alpha1, kind: ClusterServingRuntime, metadata: {name: " name       \
	"}, spec: {" own ", supportedModelFormats: [{name: sklearn, autoSelect: true, priority: " priority   \
	"}]}},"
#define RUNTIMES                                                                                             \
	SERVING("small", "1", MAIN("kserve-container", "cpu: 1, memory: 1Gi"))                               \
	SERVING("big", "2", MAIN("kserve-container", "cpu: 4, memory: 2Gi"))
#define INFERENCE(mode, spec)                                                                                \
	ANNOTATED("serving.kserve.io/v1beta1", "InferenceService",                                           \
	          "serving.kserve.io/deploymentMode: " mode, "spec: {" spec "}")
#define KNATIVE(annotations)                                                                                 \
	OBJECT("serving.knative.dev/v1", "Service", "spec: {template: " NOTED(annotations) "}")

static void serving(void **state)
{
	MAKES(INFERENCE("Serverless", "predictor: {sklearn: {}}"), "predictor 1x 4025m 2048Mi",
	      .cluster = RUNTIMES);
	MAKES(INFERENCE("Standard", "predictor: {minReplicas: 3, model: {runtime: small, resources: "
	                            "{requests: {cpu: 2}}}}"),
	      "predictor 3x 2000m 1024Mi", .cluster = RUNTIMES);
	MAKES(INFERENCE("Standard", "predictor: {model: {modelFormat: {name: onnx}, storageUri: 's3://m'}}"),
	      "predictor 1x 100m 100Mi ?", .cluster = RUNTIMES);
	MAKES(INFERENCE(
		      "Standard",
		      "predictor: {" MAIN("a", "cpu: 500m") "}, transformer: {logger: {}, containers: [{}]}"),
	      "predictor 1x 500m 2048Mi, transformer 1x 1100m 2148Mi");
	MAKES(INFERENCE("Standard", "predictor: {sklearn: {}, workerSpec: {pipelineParallelSize: 2, "
	                            "tensorParallelSize: 2}}"),
	      "predictor 1x 1000m 1gpu, worker 3x 2000m 1gpu",
	      .cluster = RUNTIMES SERVING("many", "1",
	                                  MAIN("kserve-container", "cpu: 1") ", workerSpec: {" MAIN(
						  "worker-container", "cpu: 2") "}"));
	/* A runtime may request less than the model's limit. */
	MAKES(INFERENCE("Standard", "predictor: {sklearn: {resources: {limits: {cpu: 64}}}}"),
	      "predictor 1x 0m ?");
	MAKES(INFERENCE("ModelMesh", "predictor: {sklearn: {}}"), "unknown");
	MAKES(KNATIVE(""), "main 1x 1025m");
	MAKES(KNATIVE("autoscaling.knative.dev/minScale: '3', "
	              "queue.sidecar.serving.knative.dev/resource-percentage: '5'"),
	      "main 3x 1050m");
}

#define LEAF(name, own, requests)                                                                            \
	"{name: " name ", " own "container: {resources: {requests: {" requests "}}}}, "
#define LEAVES LEAF("a", "", "cpu: 1") LEAF("b", "", "cpu: 2") LEAF("g", "", "nvidia.com/gpu: 1")
#define WORKFLOW(own, main)                                                                                  \
	OBJECT("argoproj.io/v1alpha1", "Workflow",                                                           \
	       "spec: {entrypoint: m, " own "templates: [" LEAVES "{name: m, " main "}]}")
#define PATCHED                                                                                              \
	"inputs: {parameters: [{name: p}]}, container: {}, podSpecPatch: '{" MAIN(                           \
		"main", "cpu: \"{{inputs.parameters.p}}\"") "}'"
#define CALL(value)                                                                                          \
	"steps: [[{inline: {" PATCHED                                                                        \
	"}, withItems: [1, 1, 3], arguments: {parameters: [{name: p, value: '" value "'}]}}]]"

static void workflow(void **state)
{
	MAKES(WORKFLOW("", "steps: [[{template: a}], [{template: a}, {template: b}], [{template: g}]]"),
	      "g 1x 0m 1gpu | a 1x 1000m, b 1x 2000m");
	MAKES(WORKFLOW("", "dag: {tasks: [{name: z, template: g, depends: 'x && w.Succeeded'}, {name: x, "
	                   "template: b, withSequence: {count: '500'}}, {name: w, template: a}]}"),
	      "g 1x 0m 1gpu | b 500x 2000m, a 1x 1000m");
	MAKES(WORKFLOW("parallelism: 2, nodeSelector: {a: b}, ",
	               "steps: [[{template: a, withItems: [1, 2, 3]}]]"),
	      "a 2x 1000m a=b");
	MAKES(WORKFLOW("", "steps: [[{template: a, when: x}, {template: b, when: z}], [{template: m}]]"),
	      "b 1x 2000m | a 1x 1000m");
	MAKES(WORKFLOW("", "steps: [[{inline: {daemon: true, container: {}}}], [{template: b}]]"),
	      "inline 1x 0m, b 1x 2000m");
	MAKES(WORKFLOW("", "resource: {action: create, manifest: '{apiVersion: v1, kind: Secret}'}"),
	      "m 1x 0m");
	MAKES(WORKFLOW("", "resource: {action: create, manifest: '{apiVersion: v1, kind: Pod}'}"),
	      "m 1x 0m ?");
	MAKES(WORKFLOW("", CALL("{{item}}")), "inline 2x 1000m, inline#2 1x 3000m");
	MAKES(WORKFLOW("", CALL("{{steps.x.outputs.result}}")), "inline 3x 0m ?");
	MAKES(WORKFLOW("", "steps: [[{template: a, withParam: '{{steps.x.outputs.result}}'}]]"),
	      "a 1x 1000m ?");
	MAKES(WORKFLOW("", "steps: [[{templateRef: {name: j, template: b}}]]"), "unknown");
	MAKES(WORKFLOW("", "steps: [[{templateRef: {name: j, template: b}}]]")
	              OBJECT("argoproj.io/v1alpha1", "WorkflowTemplate", "spec: {templates: [" LEAVES "]}"),
	      "b 1x 2000m");
	MAKES(WORKFLOW("", "steps: [[{template: c}]]"),
	      "file:1: Workflow j: spec.templates[3].steps[0][0]: no template is named \"c\"");
}

static void a_workflow_that_doubles_at_each_level_is_refused(void **state)
{
	AUTO_BUF struct buf yaml = BUF(1 << 16);

	buf_puts(&yaml, "{apiVersion: argoproj.io/v1alpha1, kind: Workflow, metadata: {name: j}, spec: "
	                "{entrypoint: t0, templates: [");
	for (int i = 0; i < 30; i++)
		buf_printf(&yaml, "{name: t%d, steps: [[{template: t%d}], [{template: t%d}]]}, ", i, i + 1,
		           i + 1);
	buf_puts(&yaml, LEAF("t30", "", "cpu: 1") "]}}");
	MAKES(buf_cstr(&yaml), "file:1: Workflow j: spec: too large to work out its pods");
}

#define DEPLOYMENT OBJECT("apps/v1", "Deployment", "spec: {replicas: 0, template: " CPU2 "}")
#define BY_REFERENCE                                                                                         \
	OBJECT("argoproj.io/v1alpha1", "Rollout",                                                            \
	       "spec: {replicas: 3, workloadRef: {kind: Deployment, name: j}}")

static void rollout(void **state)
{
	MAKES(OBJECT("argoproj.io/v1alpha1", "Rollout", "spec: {template: " CPU1 "}"),
	      "main 1x 1000m divisible");
	MAKES(BY_REFERENCE DEPLOYMENT, "main 3x 2000m divisible; main 0x 2000m divisible");
	MAKES(BY_REFERENCE, "unknown");
}

#define MEMBER(name, labels, cpu)                                                                            \
	"--- {apiVersion: v1, kind: Pod, metadata: {name: " name ", labels: {" labels                        \
	"}}, spec: {hostname: " name ", " MAIN(name, "cpu: " cpu) "}}\n"
#define IN_RACK(name)                                                                                        \
	"--- {apiVersion: v1, kind: Pod, metadata: {name: " name                                             \
	", labels: {kueue.x-k8s.io/pod-group-name: g, index: " name "}, annotations: {" KUEUE                \
	"required-topology: rack}}, spec: {" MAIN("main", "cpu: 1") "}}\n"
#define IN_J "scheduling.x-k8s.io/pod-group: j"
#define JOB(own, template) OBJECT("batch/v1", "Job", "spec: {parallelism: 4, " own "template: " template "}")
#define NATIVE_MEMBER "{spec: {schedulingGroup: {podGroupName: j}, " MAIN("main", "cpu: 1") "}}"

static void gangs(void **state)
{
	MAKES(JOB("", CPU1), "main 4x 1000m divisible");
	MAKES(JOB("completionMode: Indexed, ", CPU1), "main 4x 1000m");
	MAKES(JOB("", NOTED(KUEUE "required-topology: rack")), "main 6x 1000m 6/rack", .replicas = 6);
	MAKES(JOB("", NOTED("scheduling.k8s.io/group-name: g")), "main 4x 1000m");
	MAKES(JOB("scheduling: {schedulingPolicy: {gang: {}}, schedulingConstraints: {topology: [{key: "
	          "rack}]}}, ",
	          CPU1),
	      "main 4x 1000m in rack");
	MAKES(IN_RACK("a") IN_RACK("b") IN_RACK("c"), "a 3x 1000m 3/rack");
	MAKES(JOB("", NATIVE_MEMBER), "main 4x 1000m");
	MAKES(JOB("", NATIVE_MEMBER) OBJECT("scheduling.k8s.io/v1beta1", "PodGroup",
	                                    "spec: {schedulingPolicy: {basic: {}}}"),
	      "main 4x 1000m divisible");
	MAKES(MEMBER("a", IN_J, "1") MEMBER("b", "", "1") MEMBER("c", IN_J, "2") MEMBER("d", IN_J, "1"),
	      "a 2x 1000m, c 1x 2000m; main 1x 1000m");
	MAKES(MEMBER("a", IN_J, "1") MEMBER("b", IN_J, "1")
	              OBJECT("scheduling.x-k8s.io/v1alpha1", "PodGroup", "spec: {minMember: 3}"),
	      "a 2x 1000m ?");
}

static void kinds_are_known_by_group(void **state)
{
	MAKES(OBJECT("x.io/v1", "Deployment", "spec: {template: " CPU1 "}"), "unknown");
	MAKES(OBJECT("kubeflow.org/v1", "PytorchJob", "spec: {}"), "unknown");
	MAKES(OBJECT("monitoring.coreos.com/v1", "Prometheus", "spec: {}")
	              OBJECT("monitoring.coreos.com/v1", "ServiceMonitor", "spec: {}")
	                      OBJECT("v1", "Service", "spec: {}") OBJECT("x.io/v1", "Marker", ""),
	      "unknown");
	MAKES(DEPLOYMENT OBJECT("apps/v1", "DaemonSet", "spec: {template: " CPU1 "}"),
	      "main 0x 2000m divisible");
	MAKES(OBJECT("apps/v1", "DaemonSet",
	             "spec: {template: {spec: {containers: [{resources: {limits: {nvidia.com/gpu: 1}}}]}}}"),
	      "unknown");
}

#define KIND(rest) "kinds: [{group: x.io, kind: Run, " rest "}]"
#define RUN(spec) OBJECT("x.io/v1", "Run", "spec: {" spec "}")
#define POOLS                                                                                                \
	KIND("suspend: spec.paused, roles: [{name: boss, podSpec: .spec.boss, optional: true}, {each: "      \
	     "spec.pools, nameFrom: id, template: pod, replicas: size, times: hosts}]")

static void kinds_of_ones_own(void **state)
{
	MAKES(RUN("pools: [{id: p, size: 2, hosts: 3, pod: " CPU1 "}]"), "p 6x 1000m", .kinds = POOLS);
	MAKES(RUN("paused: true, boss: {" MAIN("a", "cpu: 2") "}, pools: {q: {pod: " CPU1 "}}"),
	      "boss 1x 2000m, q 4x 1000m suspended", .kinds = POOLS, .replicas = 4);
	MAKES(RUN("size: {limits: {cpu: 3}}, where: {a: b}"), "main 2x 3000m a=b divisible",
	      .kinds = KIND("divisible: true, roles: [{replicas: spec.n, defaultReplicas: 2, fields: "
	                    "{resources: spec.size, nodeSelector: spec.where}}]"));
	MAKES(RUN("") DEPLOYMENT, "main 0x 2000m divisible", .kinds = KIND("makesNoPods: true"));
	MAKES("", "kinds:2: kinds[0].roles[0].replica: unknown field",
	      .kinds = KIND("roles: [{template: a,\nreplica: b}]"));
	MAKES("", "kinds:1: kinds[0].group: \"X.io\" is not an API group, which is a domain in lower case",
	      .kinds = "kinds: [{group: X.io, kind: Run}]");
	MAKES("", "kinds:1: kinds[0]: give either roles or makesNoPods: true", .kinds = KIND(""));
	MAKES("",
	      "kinds:1: kinds[0].roles[0].template: \"a[0]\" is not keys joined by dots; use \"each\" for a "
	      "list",
	      .kinds = KIND("roles: [{template: 'a[0]'}]"));
	MAKES("", "kinds:1: kinds[0].kind: Kubernetes' own Job cannot be described anew",
	      .kinds = "kinds: [{group: batch, kind: Job, makesNoPods: true}]");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(kubeflow),
		cmocka_unit_test(slips_are_refused_with_their_line),
		cmocka_unit_test(jobset),
		cmocka_unit_test(leader_worker_set),
		cmocka_unit_test(ray),
		cmocka_unit_test(spark),
		cmocka_unit_test(flink),
		cmocka_unit_test(volcano),
		cmocka_unit_test(train_job),
		cmocka_unit_test(serving),
		cmocka_unit_test(workflow),
		cmocka_unit_test(a_workflow_that_doubles_at_each_level_is_refused),
		cmocka_unit_test(rollout),
		cmocka_unit_test(gangs),
		cmocka_unit_test(kinds_are_known_by_group),
		cmocka_unit_test(kinds_of_ones_own),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
