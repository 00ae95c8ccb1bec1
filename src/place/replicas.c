#include "place/replicas.h"

#include "place/fields.h"

bool is_native(const struct manifest_object *object, const char *kind)
{
	return object->is_workload && strcmp(object->kind, kind) == 0;
}

static bool runs_jobs(const struct manifest_object *object)
{
	return is_native(object, "Job") || is_native(object, "CronJob");
}

/* The spec that holds the count. */
static json_t *counted_spec(const struct manifest_object *object, const json_t *json)
{
	return member_at(json, is_native(object, "CronJob") ? "spec.jobTemplate.spec" : "spec");
}

struct portion replicas_portion(const struct manifest_object *object, const json_t *json)
{
	const json_t *spec = counted_spec(object, json);

	if (!runs_jobs(object))
		return (struct portion){ is_native(object, "Pod") ? 1
			                                          : (int32_t)count_at(spec, "replicas", 1),
			                 -1 };

	/* A Job that names neither runs once; one that names only its parallelism works off a queue. */
	int64_t parallelism = count_at(spec, "parallelism", -1);
	int64_t completions = count_at(spec, "completions", parallelism < 0 ? 1 : -1);
	parallelism = parallelism < 0 ? 1 : parallelism;
	return (struct portion){ (int32_t)(completions < 0 ? parallelism : MIN(parallelism, completions)),
		                 completions };
}

static json_t *scaled_by_its_rules(const struct manifest_job *workload, int32_t replicas)
{
	const struct kind *rules = workload->object->rules;
	AUTO_JOB struct job job = { 0 };
	struct err ignored; /* it was read before, and has a field that scales it */

	if (replicas == job_pods(&workload->job) ||
	    job_read(rules, workload->job.object, workload->job.namespace, NULL, &job, &ignored) < 0 ||
	    job_scale(rules, &job, replicas, &ignored) < 0)
		return json_deep_copy(workload->job.object);
	return json_deep_copy(job.object);
}

json_t *replicas_scaled(const struct manifest_job *workload, struct portion portion)
{
	const struct manifest_object *object = workload->object;

	if (!object->is_workload)
		return scaled_by_its_rules(workload, portion.replicas);

	json_t *copy = json_deep_copy(object->json), *spec = counted_spec(object, copy);
	struct portion whole = replicas_portion(object, copy);
	if (portion.replicas == whole.replicas && portion.completions == whole.completions)
		return copy;
	json_object_set_new(spec, runs_jobs(object) ? "parallelism" : "replicas",
	                    json_integer(portion.replicas));
	if (portion.completions >= 0)
		json_object_set_new(spec, "completions", json_integer(portion.completions));
	/* Or it would go on starting Jobs that have nothing to run. */
	if (is_native(object, "CronJob") && portion.replicas == 0)
		json_object_set_new(json_object_get(copy, "spec"), "suspend", json_true());
	return copy;
}

static bool has_replicas(const struct manifest_job *workload)
{
	const struct job *job = &workload->job;

	if (workload->object->is_workload)
		return !is_native(workload->object, "Pod") && !runs_jobs(workload->object);
	return !job->whole && job->role_count == 1 && str_is(str_of(job->roles->count_path), "spec.replicas");
}

bool replicas_left_open(const struct manifest_job *workload)
{
	return has_replicas(workload) && !workload->overridden &&
	       count_at(workload->object->json, "spec.replicas", -1) < 0;
}

bool replicas_can_move(const struct manifest_job *workload)
{
	return has_replicas(workload) && strcmp(workload->object->kind, "StatefulSet") != 0;
}

bool replicas_dormant(const struct manifest_object *object, const struct job *job)
{
	return job->suspended || is_native(object, "CronJob") ||
	       json_is_true(member_at(object->json, "spec.suspend"));
}

bool replicas_finished(const json_t *live)
{
	static const char *const endings[] = { "Complete", "Completed", "Succeeded", "Failed",
		                               "Error",    "Aborted",   "Terminated" };
	static const char *const places[] = { "status.phase", "status.state.phase", "status.terminalState",
		                              "status.jobDeploymentStatus", "status.applicationState.state" };

	for (size_t i = 0; i < ARRAY_LEN(endings); i++) {
		if (condition_of(live, endings[i], "True"))
			return true;
		for (size_t j = 0; j < ARRAY_LEN(places); j++)
			if (strcasecmp(text_at(live, places[j]) ?: "", endings[i]) == 0)
				return true;
	}
	return false;
}

int32_t replicas_outstanding(const struct manifest_object *object, const json_t *live, int32_t held)
{
	int64_t completions = replicas_portion(object, live).completions;

	/* A Pod has no selector to find it by, so one that is bound is not outstanding either. */
	if (is_native(object, "Pod"))
		return !*(text_at(live, "spec.nodeName") ?: "") && !replicas_finished(live);
	if (!is_native(object, "Job"))
		return held;
	if (replicas_finished(live))
		return 0;
	if (completions >= 0)
		return (int32_t)CLAMP(completions - count_at(live, "status.succeeded", 0), 0, held);
	/* Once one pod of a work queue has succeeded, no other is started. */
	return count_at(live, "status.succeeded", 0) ? 0 : held;
}

bool replicas_named_by_status(const struct manifest_object *object)
{
	return str_starts(str_of(text_at(object->json, "apiVersion")), "ray.io/") &&
	       strcmp(object->kind, "RayCluster") != 0;
}

struct selector replicas_selector_by_status(struct arena *arena, const json_t *live)
{
	const char *name = text_at(live, "status.rayClusterName");
	struct selector selector = { 0 };

	name = name ?: text_at(live, "status.pendingServiceStatus.rayClusterName");
	name = name ?: text_at(live, "status.activeServiceStatus.rayClusterName");
	selector_require(arena, &selector, "ray.io/cluster", SELECTOR_IN, arena_strdup(arena, name ?: ""));
	return selector;
}

struct selector replicas_selector(struct arena *arena, const struct manifest_object *object, const char *name,
                                  const struct job *job)
{
	struct selector selector = { 0 };
	struct label owner = job ? job->owner_label : (struct label){ 0 };

	if (!owner.key && is_native(object, "Job") &&
	    !json_is_true(member_at(object->json, "spec.manualSelector")))
		owner = (struct label){ "job-name", name };
	if (owner.key) {
		selector_require(arena, &selector, arena_strdup(arena, owner.key), SELECTOR_IN,
		                 arena_strdup(arena, owner.value));
		return selector;
	}

	AUTO_FREE char *text = json_dumps(json_object_get(object->json, "spec"), 0);
	AUTO_JV_PARSER struct jv_parser *parser = jv_parser_new();
	struct jv value;
	struct err ignored; /* the API server will refuse such a selector, and say why */

	if (!text || jv_parse(parser, str_of(text), &value, &ignored) < 0 ||
	    selector_parse(arena, value, "selector", &selector, &ignored) < 0 || selector.count == 0)
		return (struct selector){ .absent = true };
	return selector;
}
