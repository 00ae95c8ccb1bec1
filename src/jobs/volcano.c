/* Volcano's Job: each task is a role. One that depends on another starts once that is ready, so all run at
 * once. */
#include "jobs/operators.h"
#include "jobs/topology.h"

static void add_volumes(struct draft *draft, struct field spec)
{
	struct field volume;

	AT_EACH (volume, at(spec, "volumes")) {
		const char *claim = at_text(volume, "volumeClaimName");

		if (claim)
			edit_add_claim(draft_spec(draft), claim, claim);
		else
			reading_doubt(spec.reading, OWN_CLAIM_DOUBT, at_text(volume, "mountPath") ?: "");
	}
}

static void read_task(struct field object, struct field spec, struct field task)
{
	struct reading *reading = object.reading;
	const char *name =
		at_text(task, "name") ?: reading_text(reading, "default%zu", reading->job->role_count);
	struct draft draft = draft_of(name, at(task, "template"));

	refuse_strays(task);
	draft_count(&draft, task, "replicas", 0);
	if (!at_text(draft.source, "spec.schedulerName"))
		edit_text(draft_spec(&draft), "schedulerName", at_text(spec, "schedulerName") ?: "volcano");
	if (!at_text(draft.source, "spec.priorityClassName"))
		edit_text(draft_spec(&draft), "priorityClassName", at_text(spec, "priorityClassName"));
	if (at_is(object, "kind", "Job"))
		draft_owner(&draft, "volcano.sh/job-name", object);
	else
		draft_label(&draft, "volcano.sh/job-name", LABEL_PER_REVISION);
	draft_label(&draft, "volcano.sh/job-namespace", reading->job->namespace);
	draft_label(&draft, "volcano.sh/queue-name", at_text(spec, "queue") ?: "default");
	draft_label(&draft, "volcano.sh/task-spec", name);
	draft_label(&draft, "volcano.sh/task-index", LABEL_PER_POD);
	add_volumes(&draft, spec);
	draft.grouping = (struct grouping){ topology_of_volcano(at(task, "partitionPolicy.networkTopology")),
		                            at_count(task, "partitionPolicy.partitionSize", 0) };
	draft_finish(&draft);
}

void volcano_read(struct field object)
{
	struct field spec = at(object, at_is(object, "kind", "CronJob") ? "spec.jobTemplate.spec" : "spec"),
		     task;
	int64_t least = at_count(spec, "minAvailable", 0);

	if (!jv_len(at(spec, "tasks").value))
		at_fail(at(spec, "tasks"), "missing");
	topology_require(object.reading, topology_of_volcano(at(spec, "networkTopology")));
	AT_EACH (task, at(spec, "tasks"))
		read_task(object, spec, task);
	if (least && least < job_pods(object.reading->job))
		reading_note(object.reading, "Volcano starts it once %lld of its pods have room.",
		             (long long)least);
}
