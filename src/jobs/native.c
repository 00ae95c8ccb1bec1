/* Kubernetes' own workloads, each a job of one role. */
#include "jobs/operators.h"

void native_read(struct field object)
{
	struct job *job = object.reading->job;
	bool is_pod = at_is(object, "kind", "Pod");
	struct role role = { .name = "main" };
	struct err err;

	if (workload_parse(object.value, job->namespace, &role.pod, &err) < 0) {
		at_fail_within(object, &err);
		return;
	}

	struct field spec = at(object, at_is(object, "kind", "CronJob") ? "spec.jobTemplate.spec" : "spec");
	role.template = jv_to_json(is_pod ? object.value : at(spec, "template").value);
	*ARENA_PUSH(&job->arena, job->roles, job->role_count) = role;
	job->native = true;
	job->whole = is_pod || at_is(spec, "completionMode", "Indexed");
}
