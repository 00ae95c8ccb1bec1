/* KServe's InferenceService: a predictor, and maybe a transformer and an explainer. The amounts of the
 * containers that KServe adds are those of the configuration that it ships with. */
#include "base/mem.h"
#include "jobs/kserve_runtime.h"
#include "jobs/operators.h"
#include "model/field.h"

#define MAIN_CONTAINER "kserve-container"

static const struct asks helper_asks = { "100m", "100Mi", "1", "1Gi" };

/* A component holds the fields of a pod's spec among its own. */
static json_t *pod_fields(struct field component)
{
	json_t *spec = reading_keep(component.reading, json_object());

	for (const char *const *key = CHOICES(
		     "containers", "initContainers", "volumes", "nodeSelector", "affinity", "tolerations",
		     "topologySpreadConstraints", "nodeName", "hostNetwork", "schedulerName",
		     "priorityClassName", "runtimeClassName", "overhead", "resourceClaims", "schedulingGates",
		     "activeDeadlineSeconds", "serviceAccountName");
	     *key; key++)
		edit_copy(spec, *key, at(component, *key));
	return spec;
}

/* The model, or the older field that is named after its format. */
static struct field find_model(struct field predictor, struct served_model *ret)
{
	struct field model = at(predictor, "model");
	const char *format = at_text(model, "modelFormat.name");

	for (const char *const *key = CHOICES("sklearn", "xgboost", "tensorflow", "pytorch", "triton", "onnx",
	                                      "huggingface", "pmml", "lightgbm", "paddle");
	     *key && !jv_present(model.value); key++) {
		model = at(predictor, *key);
		format = *key;
	}

	struct str name = str_of(format);
	bool is_v2 = str_is(name, "triton") || strcasecmp(name.at, "vllm") == 0 ||
	             (!at_has(predictor, "model") && (str_is(name, "onnx") || str_is(name, "huggingface")));
	*ret = (struct served_model){ at_text(model, "runtime"), name.at,
		                      at_scalar(at(model, "modelFormat.version")),
		                      at_text(model, "protocolVersion")
		                              ?: is_v2 ? "v2"
		                                       : "v1",
		                      at_has(predictor, "workerSpec") };
	return model;
}

/* The runtime's pod, with the component's changes. `container` changes the container of that name. */
static void lay_over_runtime(struct draft *draft, struct field runtime_spec, struct field container,
                             const char *name)
{
	struct reading *reading = container.reading;
	json_t *spec = pod_fields(runtime_spec), *own = draft_spec(draft);
	json_t *main = edit_named(json_object_get(spec, "containers"), name)
	                       ?: edit_add_container(spec, "containers", name, (struct asks){ 0 });
	json_t *change = reading_keep(reading, json_object());

	edit_copy(change, "resources", at(container, "resources"));
	edit_copy(change, "ports", at(container, "ports"));
	edit_merge(reading, main, change, MERGE_STRATEGIC);
	edit_merge(reading, spec, own, MERGE_STRATEGIC);
	if (!jv_present(runtime_spec.value)) {
		edit_assume_least(main);
		edit_tolerate_all(spec);
	}
	json_object_set(draft->template, "spec", spec);
}

/* A container of the user's own gets each of these amounts that it leaves out. */
static void default_resources(json_t *container)
{
	json_auto_t *defaults = json_pack("{ss ss}", "cpu", "1", "memory", "2Gi");

	json_object_update_missing(edit_mapping(container, "resources.requests"), defaults);
	json_object_update_missing(edit_mapping(container, "resources.limits"), defaults);
}

static void add_storage(struct draft *draft, struct field component, struct field model)
{
	struct field variable =
		at_named(at(at_named(at(component, "containers"), MAIN_CONTAINER), "env"), "STORAGE_URI");
	struct str uri = str_of(at_text(model, "storageUri") ?: at_text(variable, "value")), claim;
	json_t *spec = draft_spec(draft);

	if (str_skip(&uri, "pvc://") && str_next(&uri, '/', &claim))
		edit_add_claim(spec, "kserve-pvc-source",
		               reading_text(model.reading, "%.*s", STR_ARG(claim)));
	else if (str_starts(uri, "oci://"))
		edit_add_container(spec, "containers", "modelcar",
		                   (struct asks){ "10m", "15Mi", "10m", "15Mi" });
	else if (uri.len || at_has(model, "storage") || at_has(component, "storageUris"))
		edit_add_container(spec, "initContainers", "storage-initializer", helper_asks);
}

static void add_labels(struct draft *draft, struct field object, struct field component)
{
	json_object_update(edit_mapping(draft->template, "metadata.labels"),
	                   at_copy(object, "metadata.labels"));
	json_object_update(edit_mapping(draft->template, "metadata.labels"), at_copy(component, "labels"));
	draft_owner(draft, "serving.kserve.io/inferenceservice", object);
	draft_label(draft, "component", component.key);
	draft_label(draft, "pod-template-hash", LABEL_PER_REVISION);
}

/* How many GPUs the container requests. Sets `name` if it names a kind of GPU. */
static int64_t gpus_of(struct reading *reading, json_t *container, const char **name)
{
	struct field requests =
		reading_view(reading, edit_mapping(container, "resources.requests"), "resources.requests");

	for (const char *const *key =
	             CHOICES("nvidia.com/gpu", "amd.com/gpu", "intel.com/gpu", "habana.ai/gaudi");
	     *key; key++) {
		if (jv_present(at_key(requests, *key).value)) {
			*name = *key;
			return at_count_text(at_key(requests, *key), 0);
		}
	}
	return 0;
}

struct shape {
	int64_t nodes, head_gpus, worker_gpus;
};

/* Ray shares the GPUs out by what the head and each worker request. */
static struct shape share_gpus(int64_t total, int64_t head, int64_t worker)
{
	if (head >= total && !worker)
		return (struct shape){ 1, head, 0 };
	if (head >= total || worker >= total)
		return (struct shape){ 1, total, 0 };
	if (!worker)
		return (struct shape){ total - MAX(head, 1) + 1, MAX(head, 1), 1 };

	int64_t nodes = (total + worker - 1) / worker;
	return (struct shape){ nodes, head ?: total - worker * (nodes - 1), worker };
}

/* A model that spans nodes: the predictor is the head, and its workers are another role. */
static struct draft add_workers(struct draft *head, struct field object, struct field runtime)
{
	struct reading *reading = object.reading;
	struct field own = at(head->source, "workerSpec"), base = at(runtime, "spec.workerSpec"),
		     first = { reading, .path = "" };
	int64_t pipeline = at_count(own, "pipelineParallelSize", at_count(base, "pipelineParallelSize", 1));
	int64_t tensor = at_count(own, "tensorParallelSize", at_count(base, "tensorParallelSize", 1));
	struct field_cursor containers = at_items(at(own, "containers"));
	struct draft workers = draft_blank("worker", own);
	const char *gpu = "nvidia.com/gpu";

	at_next(&containers, &first);
	json_object_set(workers.template, "spec", pod_fields(own));
	json_object_del(draft_spec(&workers), "containers");
	lay_over_runtime(&workers, base, first, "worker-container");
	add_labels(&workers, object, head->source);

	json_t *main = edit_named(json_object_get(draft_spec(head), "containers"), MAIN_CONTAINER);
	int64_t head_gpus = gpus_of(reading, main, &gpu),
		worker_gpus = gpus_of(reading, draft_container(&workers), &gpu);
	bool by_ray = !at_is(at_key(at(runtime, "spec.annotations"), "multinode/executor-backend"), "", "mp");
	struct shape shape = by_ray ? share_gpus(MAX(1, pipeline * tensor), head_gpus, worker_gpus)
	                            : (struct shape){ MAX(1, pipeline), tensor, tensor };

	edit_amount(main, gpu, reading_text(reading, "%lld", (long long)shape.head_gpus));
	edit_amount(draft_container(&workers), gpu,
	            reading_text(reading, "%lld", (long long)shape.worker_gpus));
	workers.count = shape.nodes - 1;
	return workers;
}

/* Returns its runtime, which may be missing. */
static struct field use_runtime(struct draft *draft, struct field model, const struct served_model *served)
{
	struct reading *reading = model.reading;
	struct field runtime = kserve_find_runtime(reading, served);

	reading->job->per_cluster = true;
	if (!jv_present(runtime.value))
		reading_doubt(reading,
		              "No serving runtime was found for %.100s, so only what the InferenceService "
		              "itself asks for is counted.",
		              served->runtime ?: served->format);
	if (at_true(runtime, "spec.disabled"))
		reading_doubt(reading, "Its serving runtime is disabled.");
	lay_over_runtime(draft, at(runtime, "spec"), model, MAIN_CONTAINER);
	json_object_update(edit_mapping(draft->template, "metadata.labels"), at_copy(runtime, "spec.labels"));
	return runtime;
}

static void read_component(struct field object, struct field component, bool is_serverless)
{
	struct draft draft = draft_blank(component.key, component), workers = { 0 };
	struct served_model served;
	struct field model = find_model(component, &served);

	json_object_set(draft.template, "spec", pod_fields(component));
	if (jv_present(model.value)) {
		struct field runtime = use_runtime(&draft, model, &served);

		if (served.multi_node)
			workers = add_workers(&draft, object, runtime);
	} else {
		model = at(component, "art");
		if (jv_present(model.value))
			edit_copy(edit_add_container(draft_spec(&draft), "containers", MAIN_CONTAINER,
			                             (struct asks){ 0 }),
			          "resources", at(model, "resources"));
		default_resources(draft_container(&draft));
	}
	if (is_serverless && !served.multi_node)
		knative_add_proxy(&draft, at(object, "metadata.annotations"));
	add_storage(&draft, component, model);
	if (at_has(component, "logger") || at_has(component, "batcher"))
		edit_add_container(draft_spec(&draft), "containers", "agent", helper_asks);
	add_labels(&draft, object, component);
	draft_count(&draft, component, "minReplicas", 1);
	draft.count = MAX(draft.count, 1);
	draft_finish(&draft);
	reading_makes(object.reading, "deployments.apps", 1);
	if (workers.count) {
		add_storage(&workers, component, model);
		draft_finish(&workers);
	}
}

void kserve_read(struct field object)
{
	struct str mode = str_of(at_annotation(object, "serving.kserve.io/deploymentMode"));

	if (str_is(mode, "ModelMesh")) {
		reading_give_up(object.reading,
		                "ModelMesh serves it from pods that it shares with other models.");
		return;
	}
	if (!at_has(object, "spec.predictor"))
		at_fail(at(object, "spec.predictor"), "missing");
	for (const char *const *name = CHOICES("spec.predictor", "spec.transformer", "spec.explainer"); *name;
	     name++)
		if (at_has(object, *name))
			read_component(object, at(object, *name),
			               !str_is(mode, "RawDeployment") && !str_is(mode, "Standard"));
	object.reading->job->suspended =
		str_is(str_of(at_annotation(object, "serving.kserve.io/stop")), "true");
}
