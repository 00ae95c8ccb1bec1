/* Kubeflow's TrainJob: the JobSet of the runtime that it names, with its own changes. */
#include "base/mem.h"
#include "capacity/store.h"
#include "jobs/operators.h"
#include "jobs/topology.h"

#define NODE "node" /* the name of the training container, and of MPI's workers */

static json_t *pod_template(json_t *replicated)
{
	return edit_mapping(replicated, "template.spec.template");
}

/* Trainer 2.0 changes pod specs, and 2.1 pod templates, of the jobs that each change names. */
static void apply_overrides(struct field overrides, json_t *jobs, bool is_template)
{
	struct field override, target;

	AT_EACH (override, overrides) {
		AT_EACH (target, at(override, "targetJobs")) {
			json_t *template = pod_template(edit_named(jobs, at_text(target, "name") ?: ""));
			json_t *change = at_copy(override, "");

			json_object_del(change, "targetJobs");
			edit_merge(overrides.reading, is_template ? template : edit_mapping(template, "spec"),
			           change, MERGE_STRATEGIC);
		}
	}
}

static void apply_patches(struct field spec, json_t *jobset)
{
	json_t *jobs = json_object_get(edit_mapping(jobset, "spec"), "replicatedJobs");
	struct field patch;

	json_object_update(edit_mapping(jobset, "metadata.annotations"), at_copy(spec, "annotations"));
	apply_overrides(at(spec, "podSpecOverrides"), jobs, false);
	apply_overrides(at(spec, "podTemplateOverrides"), jobs, true);
	AT_EACH (patch, at(spec, "runtimePatches"))
		edit_merge(spec.reading, jobset, at_copy(patch, "trainingRuntimeSpec.template"),
		           MERGE_STRATEGIC);
}

static void give_node_resources(json_t *pod_spec, struct field trainer)
{
	json_t *container = edit_named(json_object_get(pod_spec, "containers"), NODE);
	struct field claim;

	edit_merge(trainer.reading, edit_mapping(container, "resources"),
	           at_copy(trainer, "resourcesPerNode"), MERGE_STRATEGIC);
	AT_EACH (claim, at(trainer, "resourceClaimsPerNode")) {
		json_auto_t *change = json_pack("{s[O]}", "resourceClaims", at_copy(claim, ""));

		edit_merge(trainer.reading, pod_spec, change, MERGE_STRATEGIC);
	}
}

/* `source` is the replicated job as the runtime has it. */
static void size_job(json_t *replicated, struct field source, struct field policy, struct field trainer)
{
	bool is_trainer = str_is(
		str_of(at_label(at(source, "template"), "trainer.kubeflow.org/trainjob-ancestor-step")),
		"trainer");
	bool is_mpi = at_has(policy, "mpi"), launcher_trains = at_true(policy, "mpi.runLauncherAsNode");
	bool is_node = is_mpi ? at_is(source, "name", NODE) : is_trainer;
	int64_t nodes = at_count(trainer, "numNodes", -1),
		pods = at_count(source, "template.spec.parallelism", 1);
	int64_t replicas = MAX(1, at_count(source, "replicas", 1));

	if (is_trainer && jv_present(policy.value))
		pods = at_count(policy, "numNodes", 1) / replicas;
	if (is_node && nodes >= 0)
		pods = (launcher_trains ? MAX(nodes - 1, 1) : nodes) / replicas;
	json_object_set_new(edit_mapping(replicated, "template.spec"), "parallelism", json_integer(pods));
	json_object_set_new(edit_mapping(replicated, "template.spec"), "completions", json_integer(pods));
	if (is_node || (is_trainer && launcher_trains))
		give_node_resources(edit_mapping(pod_template(replicated), "spec"), trainer);
}

static void read_with_runtime(struct field object, struct field runtime)
{
	struct reading *reading = object.reading;
	json_t *jobset = at_copy(runtime, "spec.template");
	struct field source;

	apply_patches(at(object, "spec"), jobset);
	AT_EACH (source, at(runtime, "spec.template.spec.replicatedJobs")) {
		json_t *jobs = json_object_get(json_object_get(jobset, "spec"), "replicatedJobs");

		reading_spend(reading, json_array_size(jobs));
		size_job(edit_named(jobs, at_text(source, "name")), source, at(runtime, "spec.mlPolicy"),
		         at(object, "spec.trainer"));
	}
	json_object_del(edit_mapping(jobset, "metadata"), "name");
	edit_text(edit_mapping(jobset, "metadata"), "name", at_text(object, "metadata.name"));
	topology_require(reading,
	                 topology_of_volcano(at(runtime, "spec.podGroupPolicy.volcano.networkTopology")));
	jobset_read(reading_view(reading, jobset, at(runtime, "spec.template").path));
	reading_makes(reading, "jobsets.jobset.x-k8s.io", 1);
}

/* Whatever the runtime says, the trainer's nodes ask for at least this. */
static void read_without_runtime(struct field object)
{
	struct draft draft = draft_blank(NODE, at(object, "spec.trainer"));

	draft_count(&draft, object, "spec.trainer.numNodes", 1);
	edit_add_container(draft_spec(&draft), "containers", NODE, (struct asks){ 0 });
	give_node_resources(draft_spec(&draft), draft.source);
	edit_assume_least(draft_container(&draft));
	edit_tolerate_all(draft_spec(&draft));
	draft_owner(&draft, "jobset.sigs.k8s.io/jobset-name", object);
	draft_finish(&draft);
}

void trainjob_read(struct field object)
{
	struct reading *reading = object.reading;
	const char *name = at_text(object, "spec.runtimeRef.name");
	const char *kind = at_text(object, "spec.runtimeRef.kind") ?: "ClusterTrainingRuntime";
	enum cluster_kind stored_kind = cluster_kind_of("", kind);
	const struct stored *runtime = NULL;

	if (!name) {
		at_fail(at(object, "spec.runtimeRef.name"), "missing");
		return;
	}
	reading->job->per_cluster = true;
	if (reading->cluster &&
	    (stored_kind == KIND_TRAINING_RUNTIME || stored_kind == KIND_CLUSTER_TRAINING_RUNTIME))
		runtime = store_find(reading->cluster, stored_kind, reading->job->namespace, name);
	if (runtime) {
		read_with_runtime(object, reading_parse(reading, runtime->record, kind));
		return;
	}
	reading_doubt(reading,
	              "%.64s %.253s was not found, so only what the TrainJob itself asks for is counted.",
	              kind, name);
	read_without_runtime(object);
}
