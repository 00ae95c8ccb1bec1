/* A workload's template is not converted: each of its pods is, as it comes, so that any one can fall back.
 * The workload only hands its choices down, and a Job is shielded from evictions. */
#include "admit/edit.h"
#include "admit/names.h"
#include "admit/review.h"
#include "convert/convert.h"

static const char *const inherited_keys[] = { CONVERT_OPT_IN_LABEL, FALLBACK_KEY, MAX_WAIT_KEY,
	                                      MAX_EVICTIONS_KEY };

static bool lists(const char *joined, const char *key)
{
	struct str each;

	for (struct str rest = str_of(joined); str_next(&rest, ',', &each);)
		if (str_is(each, key))
			return true;
	return false;
}

/* What the template says itself stands. What was copied before follows the workload, also when that drops it.
 */
static void hand_down(const json_t *workload, json_t *template)
{
	const char *earlier = meta_get(template, "annotations", INHERITED_KEY);
	AUTO_BUF struct buf copied = BUF(256);

	for (size_t i = 0; i < ARRAY_LEN(inherited_keys); i++) {
		const char *key = inherited_keys[i];
		bool is_label = strcmp(key, CONVERT_OPT_IN_LABEL) == 0;
		const char *value =
			is_label ? meta_get(workload, "labels", key) : meta_setting(workload, key);

		if (meta_setting(template, key) && !lists(earlier, key))
			continue;
		meta_set(template, is_label ? "labels" : "annotations", key, value);
		if (value)
			buf_printf(&copied, "%s%s", copied.len ? "," : "", key);
	}
	meta_set(template, "annotations", INHERITED_KEY, copied.at);
}

static bool has_text(const json_t *object, const char *key, const char *text)
{
	return str_is(str_of(json_string_value(json_object_get(object, key))), text);
}

/* The first rule that an evicted pod's condition matches decides. */
static bool ignores_evictions(const json_t *job)
{
	json_t *rule, *pattern;
	size_t i, j;

	json_array_foreach (edit_get(job, "spec.podFailurePolicy.rules"), i, rule)
		json_array_foreach (json_object_get(rule, "onPodConditions"), j, pattern)
			if (has_text(pattern, "type", "DisruptionTarget") &&
			    has_text(pattern, "status", "True"))
				return has_text(rule, "action", "Ignore");
	return false;
}

/* Tells the Job's pods that an eviction costs nothing. Those that are told nothing are not converted. */
static void mark_template(json_t *job)
{
	json_t *template = edit_get(job, "spec.template");

	if (ignores_evictions(job) && !meta_get(template, "annotations", REPLACEABLE_KEY))
		meta_set(template, "annotations", REPLACEABLE_KEY, "true");
}

static void protect_job(struct review *review)
{
	const struct convert_options options = { .namespace = review->namespace, .job_policy_only = true };
	AUTO_CONVERT_RESULT struct convert_result result = { 0 };
	struct err err;

	if (convert_object(review->object, &options, &result, &err) < 0) {
		review_warn(review, err.text);
		return;
	}
	if (result.skip)
		return;
	VEC_EACH (warning, &result.warnings)
		review_warn(review, *warning);
	if (result.object) {
		json_decref(review->object);
		review->object = TAKE(result.object);
	}
	mark_template(review->object);
}

void review_workload(struct review *review, const char *template_path)
{
	json_t *template = edit_get(review->object, template_path);
	struct err slip = { 0 };

	if (!json_is_object(template))
		return;
	hand_down(review->object, template);
	if (!review_opted_in(review, template))
		return;
	fallback_complete(fallback_of(template, &slip), review->reviewer->cluster, review->namespace, &slip);
	if (slip.code)
		review_warn(review, slip.text);
	if (str_is(jv_str(jv_get(review->sent, "kind")), "Job"))
		protect_job(review);
}
