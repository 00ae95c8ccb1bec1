/* An eviction is not the Job's fault, so it must not use up backoffLimit. */
#include "convert/steps.h"

/* The API server's limit. */
#define RULES_MAX 20

static bool is_text(const json_t *object, const char *key, const char *text)
{
	return strcmp(json_cstr(json_object_get(object, key)), text) == 0;
}

static bool is_about_disruption(const json_t *rule)
{
	json_t *condition;
	size_t i;

	json_array_foreach (json_object_get(rule, "onPodConditions"), i, condition)
		if (is_text(condition, "type", "DisruptionTarget") &&
		    (is_text(condition, "status", "") || is_text(condition, "status", "True")))
			return true;
	return false;
}

/* The first rule that matches decides, and an evicted container's exit code may match any other. */
static bool ignores_disruption_first(const json_t *rules)
{
	json_t *rule;
	size_t i;

	json_array_foreach (rules, i, rule) {
		if (!is_text(rule, "action", "Ignore"))
			return false;
		if (is_about_disruption(rule))
			return true;
	}
	return false;
}

static bool wants_disruption_to_count(const json_t *rules)
{
	json_t *rule;
	size_t i;

	json_array_foreach (rules, i, rule)
		if (is_about_disruption(rule))
			return !is_text(rule, "action", "Ignore");
	return false;
}

int job_check(const json_t *job, struct err *err)
{
	const json_t *policy = json_at(job, "spec", "podFailurePolicy"),
		     *rules = json_object_get(policy, "rules");

	if ((json_present(policy) && !json_is_object(policy)) ||
	    (json_present(rules) && !json_is_array(rules)))
		return err_set(err, EINVAL, "podFailurePolicy is not a map with a list of rules");
	return metadata_check(job, err);
}

static void add_rule(json_t *record, json_t *spec)
{
	json_t *policy = record_open(record, spec, "podFailurePolicy");
	json_t *rule = json_pack("{s:s,s:[{s:s,s:s}]}", "action", "Ignore", "onPodConditions", "type",
	                         "DisruptionTarget", "status", "True");

	if (json_array_size(json_object_get(policy, "rules")) == 0)
		record_set(record, policy, "rules", json_array());
	else
		json_object_set_new(record, "hadRules", json_true());
	json_array_insert_new(json_object_get(policy, "rules"), 0, rule);
}

void job_convert(json_t *job, struct convert_result *result)
{
	json_t *spec = json_object_get(job, "spec"), *pod_spec = json_at(spec, "template", "spec");
	const json_t *rules = json_at(spec, "podFailurePolicy", "rules");

	if (ignores_disruption_first(rules))
		return;
	if (wants_disruption_to_count(rules)) {
		convert_warn(result, "its podFailurePolicy has a rule for DisruptionTarget, so evictions "
		                     "count as failures");
		return;
	}
	if (json_array_size(rules) >= RULES_MAX) {
		convert_warn(result,
		             "its podFailurePolicy has no room for a rule, so evictions use up backoffLimit");
		return;
	}

	json_auto_t *record = record_new();
	add_rule(record, spec);
	/* The API server takes a podFailurePolicy only with these two. */
	if (is_text(pod_spec, "restartPolicy", "OnFailure")) {
		convert_warn(result, "restartPolicy becomes Never, as podFailurePolicy demands: a failed "
		                     "container is retried in a new pod");
		record_set(record, pod_spec, "restartPolicy", json_string("Never"));
	}
	if (is_text(spec, "podReplacementPolicy", "TerminatingOrFailed"))
		record_set(record, spec, "podReplacementPolicy", json_string("Failed"));
	record_store(record, record_open(record, job, "metadata"), CONVERT_JOB_ANNOTATION);
}

static void remove_rule(const json_t *record, json_t *spec)
{
	json_t *policy = json_object_get(spec, "podFailurePolicy"), *rules = json_object_get(policy, "rules"),
	       *rule;
	size_t i;

	json_array_foreach (rules, i, rule) {
		if (is_text(rule, "action", "Ignore") && is_about_disruption(rule)) {
			json_array_remove(rules, i);
			if (json_array_size(rules) == 0)
				record_restore(record, policy, "rules");
			record_close(record, spec, "podFailurePolicy");
			return;
		}
	}
}

int job_reverse(json_t *job, struct err *err)
{
	json_t *spec = json_object_get(job, "spec");
	json_auto_t *record = NULL;

	if (record_take(json_object_get(job, "metadata"), CONVERT_JOB_ANNOTATION, &record, err) < 0)
		return -EINVAL;
	if (!record)
		return 0;
	record_close(record, job, "metadata");
	remove_rule(record, spec);
	/* Rules that were added since need what ours needed. */
	if (json_array_size(json_at(spec, "podFailurePolicy", "rules")) > 0 &&
	    !json_object_get(record, "hadRules"))
		return 1;
	if (json_at(record, "was", "podReplacementPolicy"))
		record_restore(record, spec, "podReplacementPolicy");
	if (json_at(record, "was", "restartPolicy"))
		record_restore(record, json_at(spec, "template", "spec"), "restartPolicy");
	return 1;
}
