/* Whether a new pod runs as batch work. The API server asks again if a later webhook changes the pod, and the
 * pod is then judged afresh, with its sidecars. */
#include <inttypes.h>

#include "admit/edit.h"
#include "admit/names.h"
#include "admit/review.h"
#include "capacity/fit.h"
#include "convert/convert.h"
#include "model/pod.h"

/* How long an owner's new pods fall back after one has waited too long. A Job may put off the replacement
 * for ten minutes. */
#define WAIT_REMEMBERED_S 900

/* A pod in its batch form, and what bears on it. */
struct candidate {
	struct review *review;
	const struct cluster *cluster;
	struct census *census;
	struct workload batch;
	int64_t amounts[AMOUNTS];
	struct owner owner;
	struct fallback fallback;
	bool has_room;
};

struct verdict {
	enum pod_result result;
	const char *why;
};

#define CONVERT ((struct verdict){ RESULT_CONVERTED })
#define KEEP(candidate, result, ...)                                                                         \
	((struct verdict){ result, arena_printf(&(candidate)->review->arena, __VA_ARGS__) })

/* Annotations decide nothing here, and are slow to write out. */
static int read_workload(const struct review *review, const json_t *pod, struct workload *ret,
                         struct err *err)
{
	json_auto_t *bare = json_pack("{s:s, s:{s:O*}, s:O*}", "kind", "Pod", "metadata", "labels",
	                              edit_get(pod, "metadata.labels"), "spec", json_object_get(pod, "spec"));

	return workload_from_json(bare, review->namespace, ret, err);
}

static int read_candidate(struct candidate *candidate, const json_t *pod, struct err *err)
{
	struct review *review = candidate->review;

	if (read_workload(review, pod, &candidate->batch, err) < 0)
		return -EINVAL;
	struct resources requests = pod_total_requests(&review->arena, &candidate->batch.resources);
	for (int which = 0; which < AMOUNTS; which++)
		candidate->amounts[which] = resources_amount(&requests, batch_resource_names[which]);
	return 0;
}

/* The API server accepts a ResourceQuota on batch resources, but does not count them. */
static struct verdict check_cap(const struct candidate *candidate)
{
	for (int which = 0; which < AMOUNTS; which++) {
		struct quota_bound cap =
			fit_quota_bound(candidate->cluster, &candidate->batch, batch_resource_names[which]);
		int64_t held = census_held(candidate->census, candidate->review->namespace, which);

		if (cap.quota && add_saturating(held, candidate->amounts[which]) > cap.amount)
			return KEEP(candidate, RESULT_OVER_CAP,
			            "ResourceQuota %s allows %s of %s; the namespace holds %s, and this pod "
			            "needs %s",
			            cap.quota, AMOUNT_TEXT(which, cap.amount), batch_resource_names[which],
			            AMOUNT_TEXT(which, held), AMOUNT_TEXT(which, candidate->amounts[which]));
	}
	return CONVERT;
}

/* What rules batch work out, whatever the choice of fallback. */
static struct verdict check_allowed(const struct candidate *candidate)
{
	struct review *review = candidate->review;

	if (*candidate->census->uninstaller)
		return KEEP(candidate, RESULT_UNINSTALLING, "Gleaner is being uninstalled");
	const char *refusal = fit_refusal(&review->arena, candidate->cluster, &candidate->batch);
	if (refusal)
		return KEEP(candidate, RESULT_REFUSED, "as batch work it would be refused: %s", refusal);
	return check_cap(candidate);
}

static struct verdict check_history(const struct candidate *candidate)
{
	struct history history = ledger_history(&candidate->census->ledger, candidate->owner.key);

	/* The margin is for sums such as three thirds. */
	if (history.evictions + 1e-6 >= (double)candidate->fallback.max_evictions)
		return KEEP(candidate, RESULT_EVICTED,
		            "its owner has had %.3g evictions for each pod, and " MAX_EVICTIONS_KEY
		            " is %" PRId64,
		            history.evictions, candidate->fallback.max_evictions);
	if (history.waited_unix_s &&
	    candidate->review->now.unix_s - history.waited_unix_s < WAIT_REMEMBERED_S)
		return KEEP(candidate, RESULT_WAITED,
		            "a pod of its owner has lately waited too long for idle room");
	return CONVERT;
}

static int64_t most_free(const struct cluster *cluster, enum amount which)
{
	const struct cluster_column *column = cluster_column(cluster, batch_resource_names[which]);
	int64_t most = 0;

	for (size_t slot = 0, slots = column ? cluster_node_slots(cluster) : 0; slot < slots; slot++)
		most = MAX(most, column->free[slot]);
	return most;
}

/* A pod that nothing would replace gets one chance, so it needs room that is certain. */
static struct verdict check_room(struct candidate *candidate)
{
	const int64_t *amounts = candidate->amounts;
	int64_t retrying_up_to[AMOUNTS] = { -1, -1 };
	AUTO_FIT struct fit fit;

	fit_count_nodes(candidate->cluster, &candidate->batch, &fit);
	if (fit.accuracy == FIT_UNKNOWN)
		return KEEP(candidate, RESULT_ROOM_UNKNOWN, "%s", fit.error);
	for (int which = 0; !candidate->owner.replaces && which < AMOUNTS; which++)
		retrying_up_to[which] = most_free(candidate->cluster, which);
	int64_t ahead = census_ahead(candidate->census, amounts, retrying_up_to);
	if (fit.replicas <= ahead)
		return KEEP(candidate, RESULT_NO_ROOM,
		            "no node that suits it has %s of idle CPU and %s of idle memory%s",
		            AMOUNT_TEXT(AMOUNT_CPU, amounts[AMOUNT_CPU]),
		            AMOUNT_TEXT(AMOUNT_MEMORY, amounts[AMOUNT_MEMORY]),
		            fit.replicas ? " beyond what earlier pods are about to take" : "");
	if (!candidate->owner.replaces && (candidate->batch.volumes.any || candidate->batch.claims.count))
		return KEEP(candidate, RESULT_ROOM_UNKNOWN,
		            "its volumes or resource claims may keep it from the idle room, and nothing "
		            "would replace it");
	candidate->has_room = true;
	return CONVERT;
}

static struct verdict check_fallback(struct candidate *candidate)
{
	if (candidate->fallback.mode == FALLBACK_NEVER)
		return CONVERT;
	if (candidate->owner.unprotected_job)
		return KEEP(candidate, RESULT_JOB_UNPROTECTED,
		            "an eviction could fail its Job, which counts evictions as failures or was made "
		            "without the webhook");
	if (candidate->batch.has_gates)
		return KEEP(candidate, RESULT_ROOM_UNKNOWN,
		            "a scheduling gate, such as Kueue's, decides when it runs");
	struct verdict verdict = check_history(candidate);
	if (verdict.why || (candidate->fallback.mode == FALLBACK_AFTER_WAIT && candidate->owner.replaces))
		return verdict;
	return check_room(candidate);
}

static bool is_admissible(struct review *review, const json_t *pod)
{
	AUTO_WORKLOAD struct workload workload = { 0 };
	struct err unreadable;

	return read_workload(review, pod, &workload, &unreadable) == 0 &&
	       !fit_refusal(&review->arena, review->reviewer->cluster, &workload);
}

static struct verdict decide(struct candidate *candidate, const json_t *ordinary)
{
	struct verdict verdict = check_allowed(candidate);

	if (verdict.why)
		return verdict;
	verdict = check_fallback(candidate);
	/* Waiting for idle room is better than being refused. */
	bool can_wait = verdict.result != RESULT_JOB_UNPROTECTED && !candidate->batch.has_gates;
	return verdict.why && can_wait && !is_admissible(candidate->review, ordinary) ? CONVERT : verdict;
}

/* After a second call the API server does not run its Priority plugin again, so we fill these in. */
static void set_priority(json_t *pod, const struct cluster *cluster)
{
	json_t *spec = json_object_get(pod, "spec");
	struct priority priority;

	if (!cluster_priority(cluster, json_string_value(json_object_get(spec, "priorityClassName")),
	                      &priority))
		return;
	if (priority.class)
		json_object_set_new(spec, "priorityClassName", json_string(priority.class));
	json_object_set_new(spec, "priority", json_integer(priority.value));
	json_object_set_new(spec, "preemptionPolicy",
	                    json_string(priority.never_preempts ? "Never" : "PreemptLowerPriority"));
}

static void replace_object(struct review *review, json_t *pod)
{
	json_incref(pod);
	json_decref(review->object);
	review->object = pod;
}

static enum pod_result keep_ordinary(struct review *review, json_t *pod, struct verdict verdict)
{
	meta_set(pod, "annotations", CLAIM_KEY, NULL);
	meta_set(pod, "annotations", HAD_ROOM_KEY, NULL);
	meta_set(pod, "annotations", UNCONVERTED_KEY,
	         arena_printf(&review->arena, "%s: %s", pod_result_names[verdict.result], verdict.why));
	replace_object(review, pod);
	return verdict.result;
}

static enum pod_result make_batch(const struct candidate *candidate, json_t *pod, const char *claim)
{
	struct review *review = candidate->review;

	set_priority(pod, candidate->cluster);
	meta_set(pod, "annotations", CLAIM_KEY, claim);
	meta_set(pod, "annotations", UNCONVERTED_KEY, NULL);
	meta_set(pod, "annotations", HAD_ROOM_KEY,
	         candidate->has_room && !candidate->owner.replaces ? "true" : NULL);
	if (!review->dry_run)
		census_claim(candidate->census, claim, review->namespace, candidate->amounts, review->now);
	replace_object(review, pod);
	return RESULT_CONVERTED;
}

static enum pod_result unreadable(struct review *review, const struct err *err)
{
	review_warn(review, arena_printf(&review->arena, "left as it is: %s", err->text));
	return RESULT_UNREADABLE;
}

static enum pod_result choose_form(struct review *review, json_t *batch)
{
	struct reviewer *reviewer = review->reviewer;
	struct candidate candidate = { review, reviewer->cluster, reviewer->census,
		                       .owner = owner_of(review->sent, review->namespace) };
	const char *claim = arena_strdup(&review->arena,
	                                 meta_get(review->object, "annotations", CLAIM_KEY) ?: review->uid);
	const struct convert_options options = { .namespace = review->namespace, .at_admission = true };
	AUTO_CONVERT_RESULT struct convert_result reversed = { 0 };
	struct err err = { 0 };

	candidate.fallback = fallback_complete(fallback_of(review->object, &err), reviewer->cluster,
	                                       review->namespace, &err);
	if (err.code)
		review_warn(review, err.text);
	if ((convert_is_converted(review->object) &&
	     convert_reverse(review->object, &options, &reversed, &err) < 0) ||
	    read_candidate(&candidate, batch, &err) < 0)
		return unreadable(review, &err);
	if (reversed.object)
		set_priority(reversed.object, reviewer->cluster);
	if (!review->dry_run)
		census_release(reviewer->census, claim);

	json_t *ordinary = reversed.object ?: review->object;
	struct verdict verdict =
		candidate.batch.node_name
			? KEEP(&candidate, RESULT_UNSUPPORTED,
	                       "it names its node, whose kubelet would fail it for want of idle room")
			: decide(&candidate, ordinary);
	workload_free(&candidate.batch);
	return verdict.why ? keep_ordinary(review, ordinary, verdict) : make_batch(&candidate, batch, claim);
}

static bool has_koordinator_key(json_t *keys)
{
	const char *key;
	json_t *value;

	json_object_foreach (keys, key, value)
		if (strstr(key, "koordinator.sh/"))
			return true;
	return false;
}

/* Its author asked for batch resources, so it has no ordinary form to fall back to. */
static void review_own_batch_pod(struct review *review)
{
	struct candidate candidate = { review, review->reviewer->cluster, review->reviewer->census };
	json_auto_t *zeroed = json_deep_copy(review->object);
	struct err unreadable;

	if (has_koordinator_key(edit_get(zeroed, "metadata.labels")) ||
	    has_koordinator_key(edit_get(zeroed, "metadata.annotations")) || !zero_native_resources(zeroed) ||
	    read_candidate(&candidate, zeroed, &unreadable) < 0)
		return;
	if (!fit_refusal(&review->arena, candidate.cluster, &candidate.batch))
		replace_object(review, zeroed);
	struct verdict cap = check_cap(&candidate);
	if (cap.why)
		review_warn(review, cap.why);
	workload_free(&candidate.batch);
}

enum pod_result review_pod(struct review *review)
{
	const struct convert_options options = {
		.namespace = review->namespace,
		.priority_class = review->reviewer->priority_class,
		.native_requests = { "0", "0" },
		.native_limits = { "0", "0" },
	};
	AUTO_CONVERT_RESULT struct convert_result result = { 0 };
	struct err err;

	/* A pod that has fallen back in the first call stays so in the second. */
	if (!review_opted_in(review, review->object) ||
	    (meta_get(review->object, "annotations", UNCONVERTED_KEY) &&
	     !convert_is_converted(review->object)))
		return RESULT_SKIPPED;
	if (convert_object(review->object, &options, &result, &err) < 0)
		return unreadable(review, &err);
	if (result.skip == CONVERT_SKIP_WINDOWS || result.skip == CONVERT_SKIP_HUGE_PAGES ||
	    result.skip == CONVERT_SKIP_POD_RESOURCES)
		return keep_ordinary(
			review, review->object,
			(struct verdict){ RESULT_UNSUPPORTED, convert_skip_reason(result.skip) });
	if (result.skip == CONVERT_SKIP_KOORDINATOR && !review->why_unknown)
		review_own_batch_pod(review);
	if (result.skip)
		return RESULT_SKIPPED;
	if (review->why_unknown && convert_is_converted(review->object))
		return RESULT_SKIPPED;
	if (review->why_unknown)
		return keep_ordinary(review, review->object,
		                     (struct verdict){ RESULT_ROOM_UNKNOWN,
		                                       "the webhook's view of the cluster is not current" });

	enum pod_result outcome = choose_form(review, result.object ?: review->object);
	VEC_EACH (warning, &result.warnings)
		if (outcome == RESULT_CONVERTED)
			review_warn(review, *warning);
	return outcome;
}
