#include "place/replicas.h"

static bool is(const char *kind, const char *name)
{
	return strcmp(kind, name) == 0;
}

static bool runs_jobs(const char *kind)
{
	return is(kind, "Job") || is(kind, "CronJob");
}

static bool text_is(const json_t *parent, const char *key, const char *text)
{
	return str_is(str_of(json_string_value(json_object_get(parent, key))), text);
}

static int64_t number_or(const json_t *parent, const char *key, int64_t otherwise)
{
	const json_t *value = json_object_get(parent, key);

	return json_is_number(value) ? (int64_t)CLAMP(json_number_value(value), 0, INT32_MAX) : otherwise;
}

/* The spec that holds the count. */
static json_t *counted_spec(const char *kind, const json_t *object)
{
	json_t *spec = json_object_get(object, "spec");

	return is(kind, "CronJob") ? json_object_get(json_object_get(spec, "jobTemplate"), "spec") : spec;
}

struct portion replicas_portion(const char *kind, const json_t *object)
{
	const json_t *spec = counted_spec(kind, object);

	if (!runs_jobs(kind))
		return (struct portion){ is(kind, "Pod") ? 1 : (int32_t)number_or(spec, "replicas", 1), -1 };

	/* A Job that names neither runs once; one that names only its parallelism works off a queue. */
	int64_t parallelism = number_or(spec, "parallelism", -1);
	int64_t completions = number_or(spec, "completions", parallelism < 0 ? 1 : -1);
	parallelism = parallelism < 0 ? 1 : parallelism;
	return (struct portion){ (int32_t)(completions < 0 ? parallelism : MIN(parallelism, completions)),
		                 completions };
}

json_t *replicas_scaled(const struct manifest_object *object, struct portion portion)
{
	json_t *copy = json_deep_copy(object->json), *spec = counted_spec(object->kind, copy);
	struct portion whole = replicas_portion(object->kind, copy);

	if (portion.replicas == whole.replicas && portion.completions == whole.completions)
		return copy;
	json_object_set_new(spec, runs_jobs(object->kind) ? "parallelism" : "replicas",
	                    json_integer(portion.replicas));
	if (portion.completions >= 0)
		json_object_set_new(spec, "completions", json_integer(portion.completions));
	/* Or it would go on starting Jobs that have nothing to run. */
	if (is(object->kind, "CronJob") && portion.replicas == 0)
		json_object_set_new(json_object_get(copy, "spec"), "suspend", json_true());
	return copy;
}

bool replicas_indivisible(const struct manifest_object *object)
{
	return is(object->kind, "Pod") ||
	       text_is(counted_spec(object->kind, object->json), "completionMode", "Indexed");
}

bool replicas_left_open(const struct manifest_object *object)
{
	return !is(object->kind, "Pod") && !runs_jobs(object->kind) &&
	       number_or(counted_spec(object->kind, object->json), "replicas", -1) < 0;
}

bool replicas_start_at_once(const struct manifest_object *object)
{
	const json_t *spec = json_object_get(object->json, "spec");

	if (is(object->kind, "StatefulSet"))
		return text_is(spec, "podManagementPolicy", "Parallel");
	return !is(object->kind, "CronJob") && !json_is_true(json_object_get(spec, "suspend")) &&
	       !json_is_true(json_object_get(spec, "paused"));
}

static bool job_finished(const json_t *status)
{
	const json_t *condition;
	size_t i;

	json_array_foreach (json_object_get(status, "conditions"), i, condition)
		if (text_is(condition, "status", "True") &&
		    (text_is(condition, "type", "Complete") || text_is(condition, "type", "Failed")))
			return true;
	return false;
}

int32_t replicas_outstanding(const char *kind, const json_t *live)
{
	const json_t *status = json_object_get(live, "status");
	struct portion portion = replicas_portion(kind, live);

	/* A Pod has no selector to find it by, so one that is bound is not outstanding either. */
	if (is(kind, "Pod"))
		return !json_object_get(json_object_get(live, "spec"), "nodeName") &&
		       text_is(status, "phase", "Pending");
	if (is(kind, "Job") && job_finished(status))
		return 0;
	if (is(kind, "Job") && portion.completions >= 0)
		return (int32_t)CLAMP(portion.completions - number_or(status, "succeeded", 0), 0,
		                      portion.replicas);
	return portion.replicas;
}

struct selector replicas_selector(struct arena *arena, const struct manifest_object *object)
{
	struct selector selector = { 0 };

	if (is(object->kind, "Job")) {
		selector_require(arena, &selector, "job-name", SELECTOR_IN, object->name);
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
