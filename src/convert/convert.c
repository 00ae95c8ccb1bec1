/* Finds the pods of an object, and converts or reverses each. */
#include "convert/steps.h"

/* How far below an object's spec templates are looked for. */
#define DEPTH_MAX 16

struct place {
	json_t *pod; /* a Pod, or a pod template */
	json_t *job; /* the Job, or the template of one, whose spec.template it is; or NULL */
};

struct places {
	VEC(struct place) found;
};

static void places_free(struct places *places)
{
	free(places->found.at);
}

void convert_result_free(struct convert_result *result)
{
	json_decref(result->object);
	VEC_EACH (warning, &result->warnings)
		free(*warning);
	free(result->warnings.at);
	*result = (struct convert_result){ 0 };
}

static bool is_template(const char *key, const json_t *value)
{
	struct str name = str_of(key);

	return (str_is(name, "template") || str_ends(name, "Template") || str_ends(name, "TemplateSpec")) &&
	       json_present(json_at(value, "spec", "containers"));
}

static bool is_of(const json_t *object, const char *group, const char *kind)
{
	const char *api_version = json_cstr(json_object_get(object, "apiVersion"));

	return strcmp(json_cstr(json_object_get(object, "kind")), kind) == 0 &&
	       (!*api_version || str_starts(str_of(api_version), group));
}

/* A Job's template is a CronJob's jobTemplate, or the template of one of a JobSet's replicatedJobs. */
static void find_below(json_t *value, const char *key, bool in_job_set, int depth, struct places *places)
{
	json_t *child, *template = json_at(value, "spec", "template");
	const char *name;
	size_t i;

	if (is_template(key, value)) {
		*VEC_PUSH(&places->found) = (struct place){ value, NULL };
	} else if (strcmp(key, in_job_set ? "template" : "jobTemplate") == 0 &&
	           is_template("template", template)) {
		*VEC_PUSH(&places->found) = (struct place){ template, value };
	} else if (depth < DEPTH_MAX) {
		json_object_foreach (value, name, child)
			find_below(child, name, in_job_set || strcmp(name, "replicatedJobs") == 0, depth + 1,
			           places);
		json_array_foreach (value, i, child)
			find_below(child, "", in_job_set, depth + 1, places);
	}
}

static void find_places(json_t *object, struct places *places)
{
	json_t *template = json_at(object, "spec", "template");

	/* An admission policy holds patterns that only look like templates. */
	if (str_ends(str_of(json_cstr(json_object_get(object, "kind"))), "Policy"))
		return;
	if (is_of(object, "v1", "Pod"))
		*VEC_PUSH(&places->found) = (struct place){ object, NULL };
	else if (is_of(object, "v1", "PodTemplate"))
		find_below(json_object_get(object, "template"), "template", false, 0, places);
	else if (is_of(object, "batch/", "Job") && is_template("template", template))
		*VEC_PUSH(&places->found) = (struct place){ template, object };
	else
		find_below(json_object_get(object, "spec"), "spec", false, 0, places);
}

/* A custom resource's template is its own affair, and may hold placeholders that its operator fills in. */
static bool is_foreign(const json_t *object, const struct place *place, struct convert_result *result)
{
	const char *api_version = json_cstr(json_object_get(object, "apiVersion"));
	struct err why;

	if (!memchr(api_version, '.', strcspn(api_version, "/")) || convert_is_converted(place->pod) ||
	    pod_check(place->pod, &why) == 0)
		return false;
	convert_warn(result, "a template is left alone: %s", why.text);
	return true;
}

static int check_place(const struct place *place, struct convert_result *result, struct err *err)
{
	if (pod_check(place->pod, err) < 0 || job_check(place->job, err) < 0)
		return -EINVAL;
	pod_warn_of_units(place->pod, result);
	return 0;
}

/* What was converted before is reversed first, so that whatever has been added since is converted with the
 * rest. Returns why it was left alone, or an error. */
static int convert_place(const struct place *place, const struct convert_options *options,
                         struct convert_result *result, struct err *err)
{
	json_auto_t *pod = json_deep_copy(place->pod);

	if (check_place(place, result, err) < 0 || pod_reverse(pod, result, err) < 0)
		return -EINVAL;

	enum convert_skip skip = place->job ? object_skip(place->job, options) : CONVERT_SKIP_NONE;
	if (!skip)
		skip = pod_skip(pod);
	if (skip)
		return (int)skip;
	if (!options->job_policy_only) {
		if (pod_convert(pod, place->pod, options, result, err) < 0)
			return -EINVAL;
		json_object_update(place->pod, pod);
	}
	if (place->job && !json_at(place->job, "metadata", "annotations", CONVERT_JOB_ANNOTATION))
		job_convert(place->job, result);
	return 0;
}

int convert_object(const json_t *object, const struct convert_options *options, struct convert_result *result,
                   struct err *err)
{
	__attribute__((cleanup(places_free))) struct places places = { 0 };
	json_auto_t *copy = json_deep_copy(object);
	enum convert_skip skip_all = object_skip(object, options), skipped = CONVERT_SKIP_NO_POD;
	bool any = false;

	find_places(copy, &places);
	VEC_EACH (place, &places.found) {
		int skip = (int)skip_all;

		if (is_foreign(object, place, result))
			continue;
		if (skip_all)
			pod_warn_of_units(place->pod, result);
		else if ((skip = convert_place(place, options, result, err)) < 0)
			return skip;
		any |= !skip;
		skipped = skip ? (enum convert_skip)skip : skipped;
	}
	if (!any)
		result->skip = skipped;
	else if (skipped != CONVERT_SKIP_NO_POD)
		convert_warn(result, "one of its templates is left alone: %s", convert_skip_reason(skipped));
	if (any && !json_equal(copy, object))
		result->object = TAKE(copy);
	return 0;
}

int convert_reverse(const json_t *object, const struct convert_options *options,
                    struct convert_result *result, struct err *err)
{
	__attribute__((cleanup(places_free))) struct places places = { 0 };
	json_auto_t *copy = json_deep_copy(object);
	bool any = false;

	find_places(copy, &places);
	VEC_EACH (place, &places.found) {
		int job_undone = job_reverse(place->job, err);

		if (job_undone < 0)
			return job_undone;
		any |= job_undone;
		if (!convert_is_converted(place->pod))
			continue;
		if (check_place(place, result, err) < 0 || pod_reverse(place->pod, result, err) < 0)
			return -EINVAL;
		any = true;
		if (options->at_admission) {
			json_object_del(json_object_get(place->pod, "spec"), "priority");
			json_object_del(json_object_get(place->pod, "spec"), "preemptionPolicy");
		}
	}
	if (any)
		result->object = TAKE(copy);
	else
		result->skip = places.found.len ? CONVERT_SKIP_NOT_CONVERTED : CONVERT_SKIP_NO_POD;
	return 0;
}

void convert_check_units(const json_t *object, struct convert_result *result)
{
	__attribute__((cleanup(places_free))) struct places places = { 0 };

	find_places((json_t *)object, &places); /* it changes nothing */
	VEC_EACH (place, &places.found)
		pod_warn_of_units(place->pod, result);
}
