/* Kubernetes' own workloads, each a job of one role. */
#include "jobs/gang.h"
#include "jobs/operators.h"
#include "jobs/topology.h"

static struct field spec_of(struct field object)
{
	return at(object, at_is(object, "kind", "CronJob") ? "spec.jobTemplate.spec" : "spec");
}

struct field native_template(struct field object)
{
	return at_is(object, "kind", "Pod") ? object : at(spec_of(object), "template");
}

/* Kueue admits the pods of these one at a time. */
static bool is_stateless(struct field object)
{
	return at_is(object, "kind", "Deployment") || at_is(object, "kind", "ReplicaSet");
}

void native_add_role(struct field object, bool is_member)
{
	struct job *job = object.reading->job;
	struct workload pod;
	struct err err;

	if (workload_parse(object.value, job->namespace, &pod, &err) < 0) {
		at_fail_within(object, &err);
		return;
	}

	struct draft draft = { .source = native_template(object),
		               .pod_set_size = is_stateless(object),
		               .is_only_role = !is_member };
	struct role *role = ARENA_PUSH(&job->arena, job->roles, job->role_count);
	*role = (struct role){ is_member ? pod.name : "main", pod, jv_to_json(draft.source.value) };
	topology_group_role(role, &draft);
}

void native_read(struct field object)
{
	struct job *job = object.reading->job;

	native_add_role(object, false);
	if (object.reading->failed)
		return;
	job->native = true;
	job->whole = at_is(object, "kind", "Pod") || at_is(spec_of(object), "completionMode", "Indexed") ||
	             job->roles->topology_key ||
	             (at_label(object, "kueue.x-k8s.io/queue-name") && !is_stateless(object));
	gang_read(object, native_template(object));
}
