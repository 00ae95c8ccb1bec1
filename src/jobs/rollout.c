/* Argo's Rollout: a Deployment's replicas, with a template of its own or of the workload that it names. */
#include "jobs/beside.h"
#include "jobs/operators.h"

static struct field find_template(struct field object)
{
	const struct job *job = object.reading->job;
	struct field ref = at(object, "spec.workloadRef");

	if (!jv_present(ref.value))
		return at(object, "spec.template");

	const char *kind = at_text(ref, "kind") ?: "", *name = at_text(ref, "name") ?: "";
	bool is_template = strcmp(kind, "PodTemplate") == 0;
	json_t *named = beside_find(job->beside, is_template ? "" : "apps", kind, job->namespace, name);
	if (named)
		return at(reading_view(object.reading, named, ref.path),
		          is_template ? "template" : "spec.template");
	reading_give_up(object.reading, "Its pods are those of %.64s %.253s, which is not in the file.", kind,
	                name);
	return ref;
}

void rollout_read(struct field object)
{
	struct draft draft = draft_of("main", find_template(object));

	refuse_strays(at(object, "spec"));
	draft_count(&draft, object, "spec.replicas", 1);
	draft_label(&draft, "rollouts-pod-template-hash", LABEL_PER_REVISION);
	draft.pod_set_size = 1;
	draft_finish(&draft);
	reading_makes(object.reading, "replicasets.apps", 1);
	if (at_has(object, "spec.strategy.blueGreen"))
		reading_note(object.reading, "A blue-green update starts a second set of pods beside these.");
}
