/* The jobs of Kubeflow's training operator, and the MPIJob of its MPI operator. */
#include <ctype.h>

#include "base/mem.h"
#include "jobs/operators.h"

#define LABEL "training.kubeflow.org/"

/* The port that the operator opens in each pod's main container. */
static const struct {
	const char *kind, *container, *name;
	int number;
} ports[] = {
	{ "PyTorchJob", "pytorch", "pytorchjob-port", 23456 },
	{ "TFJob", "tensorflow", "tfjob-port", 2222 },
	{ "XGBoostJob", "xgboost", "xgboostjob-port", 9999 },
	{ "PaddleJob", "paddle", "master", 36543 },
	{ "JAXJob", "jax", "jaxjob-port", 6666 },
};

static const char *lowered(struct reading *reading, const char *text)
{
	char *copy = arena_strdup(&reading->scratch, text);

	for (char *c = copy; *c; c++)
		*c = (char)tolower((unsigned char)*c);
	return copy;
}

static bool is_role(const struct draft *draft, const char *name)
{
	return strcasecmp(draft->name, name) == 0;
}

static void label_role(struct field object, struct field role, struct draft *draft)
{
	struct reading *reading = object.reading;

	refuse_strays(role);
	draft_owner(draft, LABEL "job-name", object);
	draft_label(draft, LABEL "operator-name",
	            reading_text(reading, "%s-controller", lowered(reading, reading->job->kind)));
	draft_label(draft, LABEL "replica-type", lowered(reading, draft->name));
	if (is_role(draft, "master") || is_role(draft, "chief") || is_role(draft, "launcher")) {
		draft_label(draft, LABEL "job-role", "master");
		draft->count_path = NULL;
	}
}

void kubeflow_finish_role(struct field object, struct field role, struct draft *draft)
{
	json_t *containers = json_object_get(draft_spec(draft), "containers");

	label_role(object, role, draft);
	draft_label(draft, LABEL "replica-index", draft->count == 1 ? "0" : LABEL_PER_POD);
	for (size_t i = 0; i < ARRAY_LEN(ports); i++)
		if (at_is(object, "kind", ports[i].kind))
			edit_add_port(edit_named(containers, ports[i].container) ?: draft_container(draft),
			              ports[i].name, ports[i].number);
	reading_makes(object.reading, "services", draft->count);
}

void pytorch_finish_role(struct field object, struct field role, struct draft *draft)
{
	struct field specs = at(object, "spec.pytorchReplicaSpecs");
	int64_t least = at_count(object, "spec.elasticPolicy.minReplicas", draft->count);

	kubeflow_finish_role(object, role, draft);
	if (!is_role(draft, "worker"))
		return;
	if (at_has(specs, "Master") || at_has(specs, "master"))
		edit_add_container(draft_spec(draft), "initContainers", "init-pytorch",
		                   (struct asks){ "50m", "10Mi", "100m", "20Mi" });
	if (least < draft->count)
		reading_note(object.reading, "It is elastic, and can start with %lld of its %lld workers.",
		             (long long)least, (long long)draft->count);
}

/* From v2beta1 on, the MPI operator's: the launcher is a Job, and reaches the workers by SSH. */
static void finish_mpi_v2(struct field object, struct field role, struct draft *draft)
{
	bool is_launcher = is_role(draft, "launcher");

	refuse_strays(role);
	draft_owner(draft, LABEL "job-name", object);
	draft_label(draft, LABEL "operator-name", "mpi-operator");
	draft_label(draft, LABEL "job-role", is_launcher ? "launcher" : "worker");
	if (!is_launcher) {
		draft_label(draft, LABEL "replica-index", LABEL_PER_POD);
		return;
	}
	draft_label(draft, LABEL "replica-index", at_true(object, "spec.runLauncherAsWorker") ? "0" : NULL);
	draft_job_labels(draft, false);
	reading_makes(object.reading, "jobs.batch", 1);
	reading_makes(object.reading, "services", 1);
	reading_makes(object.reading, "secrets", 1);
}

void mpi_finish_role(struct field object, struct field role, struct draft *draft)
{
	bool is_launcher = is_role(draft, "launcher");

	draft->count = is_launcher ? 1 : at_count(role, "replicas", 0);
	if (is_launcher) {
		draft->count_path = NULL;
		reading_makes(object.reading, "configmaps", 1);
	}
	if (!str_starts(str_of(object.reading->job->api_version), "kubeflow.org/v1")) {
		finish_mpi_v2(object, role, draft);
		return;
	}
	label_role(object, role, draft);
	if (is_launcher)
		edit_amount(edit_add_container(draft_spec(draft), "initContainers", "kubectl-delivery",
		                               (struct asks){ "100m", "512Mi", "100m", "512Mi" }),
		            "ephemeral-storage", "5Gi");
}
