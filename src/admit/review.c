#include "admit/review.h"

#include <openssl/evp.h>

#include "admit/edit.h"
#include "admit/excerpt.h"
#include "base/json_text.h"
#include "convert/convert.h"
#include "model/batch_units.h"

#define API_VERSION "admission.k8s.io/v1"
#define MAX_WARNINGS 8

const char *const pod_result_names[POD_RESULTS] = {
	[RESULT_CONVERTED] = "Converted",          [RESULT_SKIPPED] = "Skipped",
	[RESULT_UNREADABLE] = "Unreadable",        [RESULT_NO_ROOM] = "NoIdleRoom",
	[RESULT_ROOM_UNKNOWN] = "IdleRoomUnknown", [RESULT_WAITED] = "WaitedTooLong",
	[RESULT_EVICTED] = "EvictedTooOften",      [RESULT_OVER_CAP] = "BatchQuotaExceeded",
	[RESULT_REFUSED] = "BatchPodRefused",      [RESULT_JOB_UNPROTECTED] = "JobUnprotected",
	[RESULT_UNSUPPORTED] = "NotConvertible",   [RESULT_UNINSTALLING] = "Uninstalling",
};

static const struct reviewed_kind {
	const char *group, *kind;
	const char *pod;      /* or its template; NULL for the object itself */
	const char *template; /* of what it makes; NULL for a pod */
	bool on_update;       /* its template may change */
} reviewed_kinds[] = {
	{ "", "Pod" },
	{ "batch", "Job", "spec.template", "spec.template" },
	{ "batch", "CronJob", "spec.jobTemplate.spec.template", "spec.jobTemplate", true },
	{ "apps", "Deployment", "spec.template", "spec.template", true },
	{ "apps", "StatefulSet", "spec.template", "spec.template", true },
};

void review_warn(struct review *review, const char *text)
{
	char *line = arena_printf(&review->arena, "gleaner: %s", text);
	json_t *earlier;
	size_t index;

	str_defuse(line);
	json_auto_t *warning = json_text(line);
	json_array_foreach (review->warnings, index, earlier)
		if (json_equal(earlier, warning))
			return;
	if (index < MAX_WARNINGS)
		json_array_append(review->warnings, warning);
}

bool review_opted_in(const struct review *review, const json_t *object)
{
	struct str label = str_of(meta_get(object, "labels", CONVERT_OPT_IN_LABEL));

	return str_is(label, "true") || (review->scope == SCOPE_NAMESPACE && !str_is(label, "false"));
}

static const struct reviewed_kind *kind_of(struct jv request)
{
	struct str operation = jv_str(jv_get(request, "operation"));

	if (jv_str(jv_get(request, "subResource")).len ||
	    jv_type(jv_path(request, "object.spec")) != JV_OBJECT)
		return NULL;
	for (const struct reviewed_kind *each = reviewed_kinds;
	     each < reviewed_kinds + ARRAY_LEN(reviewed_kinds); each++)
		if (str_is(jv_str(jv_path(request, "kind.kind")), each->kind) &&
		    str_is(jv_str(jv_path(request, "kind.group")), each->group))
			return str_is(operation, "CREATE") || (each->on_update && str_is(operation, "UPDATE"))
			               ? each
			               : NULL;
	return NULL;
}

static void warn_of_slips(struct review *review, const struct reviewed_kind *kind)
{
	struct jv label = jv_get(jv_path(review->sent, "metadata.labels"), CONVERT_OPT_IN_LABEL);
	char warning[BATCH_UNITS_WARNING_SIZE];

	if (batch_units_check_pod(kind->pod ? jv_path(review->sent, kind->pod) : review->sent, warning))
		review_warn(review, warning);
	if (jv_present(label) && !str_is(jv_str(label), "true") && !str_is(jv_str(label), "false"))
		review_warn(review,
		            "the label " CONVERT_OPT_IN_LABEL " is ignored; expected \"true\" or \"false\"");
}

/* NULL if the object stays as it is. */
static json_t *mutate(struct review *review, const struct reviewed_kind *kind)
{
	if (review->scope == SCOPE_WARN || convert_is_system_namespace(review->namespace) ||
	    strcmp(review->namespace, review->reviewer->census->own_namespace) == 0)
		return NULL;

	json_auto_t *before =
		kind->template ? excerpt_of_workload(review->sent) : excerpt_of_pod(review->sent);
	review->object = json_deep_copy(before);
	if (kind->template) {
		review_workload(review, kind->template);
	} else {
		enum pod_result result = review_pod(review);

		review->reviewer->pods[result] += !review->dry_run;
	}
	json_auto_t *after = TAKE(review->object);
	json_auto_t *patch = edit_patch(before, after);
	return json_array_size(patch) ? TAKE(patch) : NULL;
}

static int append(const char *text, size_t len, void *out)
{
	return buf_add(out, text, len) ? 0 : -1;
}

static void write_patch(struct buf *out, const json_t *patch)
{
	AUTO_BUF struct buf text = BUF(INT32_MAX / 2);

	if (!patch || json_dump_callback(patch, append, &text, JSON_COMPACT) < 0)
		return;
	buf_puts(out, "\"patchType\":\"JSONPatch\",\"patch\":\"");
	if (buf_reserve(out, text.len / 3 * 4 + 5))
		buf_commit(out, (size_t)EVP_EncodeBlock((unsigned char *)out->at + out->len,
		                                        (const unsigned char *)text.at, (int)text.len));
	buf_puts(out, "\",");
}

/* The patch is most of it, and base64 needs none of jansson's slow escaping. */
static void write_answer(struct buf *out, const struct review *review, const json_t *patch)
{
	json_auto_t *rest = json_pack("{s:s, s:b, s:O}", "uid", review->uid, "allowed", true, "warnings",
	                              review->warnings);

	buf_puts(out, "{\"apiVersion\":\"" API_VERSION "\",\"kind\":\"AdmissionReview\",\"response\":{");
	write_patch(out, patch);
	json_dump_callback(rest, append, out, JSON_COMPACT | JSON_EMBED);
	buf_puts(out, "}}");
}

int review_answer(struct review *review, struct str body, struct buf *out, struct err *err)
{
	struct jv root;

	if (jv_parse(review->reviewer->parser, body, &root, err) < 0)
		return -EINVAL;
	struct jv request = jv_get(root, "request");
	review->uid = jv_cstr(jv_get(request, "uid"));
	if (!str_is(jv_str(jv_get(root, "apiVersion")), API_VERSION) || !*review->uid)
		return err_set(err, EINVAL,
		               "expected an AdmissionReview of " API_VERSION " with a request.uid");
	review->namespace = jv_cstr(jv_get(request, "namespace"));
	review->dry_run = jv_true(jv_get(request, "dryRun"));
	review->sent = jv_get(request, "object");

	const struct reviewed_kind *kind = kind_of(request);
	json_auto_t *warnings = json_array(), *patch = NULL;
	review->warnings = warnings;
	if (kind) {
		warn_of_slips(review, kind);
		patch = mutate(review, kind);
	}
	write_answer(out, review, patch);
	arena_free(&review->arena);
	return 0;
}
