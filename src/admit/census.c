#include "admit/census.h"

#include "admit/excerpt.h"
#include "admit/names.h"
#include "convert/convert.h"
#include "model/pod.h"

/* A later step of admission may refuse the pod, and nobody tells us. */
#define CLAIM_NS (10 * NS_PER_S)
#define MAX_CLAIMS 20000
/* A pod that is still untried after this has a scheduler that is not running. */
#define QUEUED_NS (60 * NS_PER_S)

/* The pods of one namespace, or of one owner. */
struct pod_group {
	char *key;
	int64_t pods;
	__int128 amounts[AMOUNTS];
	int64_t staying, most_staying; /* converted pods that were not evicted */
	int64_t emptied_ns;
};

/* The waiting pods of one size. A burst has thousands of pods, but few sizes. */
struct crowd {
	int64_t amounts[AMOUNTS];
	bool unschedulable; /* and with no room owed to them */
	int64_t pods;
};

static void crowd_add(struct census *census, const struct batch_pod *pod, int sign)
{
	bool owed = pod->waiter && pod->waiter->had_room && !pod->waiter->owner.replaces;
	struct crowd own = { { pod->amounts[AMOUNT_CPU], pod->amounts[AMOUNT_MEMORY] },
		             pod->stage == STAGE_UNSCHEDULABLE && !owed,
		             sign };

	VEC_EACH (crowd, &census->crowds) {
		if (crowd->unschedulable != own.unschedulable ||
		    memcmp(crowd->amounts, own.amounts, sizeof(own.amounts)) != 0)
			continue;
		crowd->pods += sign;
		if (!crowd->pods)
			*crowd = census->crowds.at[--census->crowds.len];
		return;
	}
	*VEC_PUSH(&census->crowds) = own;
}

static void stop_waiting(struct census *census, struct batch_pod *pod)
{
	if (pod->stage == STAGE_ELSEWHERE)
		return;
	crowd_add(census, pod, -1);
	TAILQ_REMOVE(&census->waiting, pod, link);
	pod->stage = STAGE_ELSEWHERE;
}

static struct pod_group *group_of(struct map *groups, const char *key)
{
	struct pod_group *group = map_get(groups, str_of(key));

	if (group)
		return group;
	group = xcalloc(1, sizeof(*group));
	group->key = xstrdup(key);
	map_put(groups, str_of(group->key), group);
	return group;
}

static void group_add(struct pod_group *group, const struct batch_pod *pod, int sign)
{
	if (!group)
		return;
	group->pods += sign;
	for (int which = 0; which < AMOUNTS; which++)
		group->amounts[which] += (__int128)sign * pod->amounts[which];
	group->staying += pod->converted && !pod->evicted ? sign : 0;
	group->most_staying = MAX(group->most_staying, group->staying);
}

static void group_remove(struct map *groups, struct pod_group *group)
{
	map_remove(groups, str_of(group->key));
	free(group->key);
	free(group);
}

static void waiter_free(struct waiter *waiter)
{
	if (!waiter)
		return;
	free(waiter->version);
	workload_free(&waiter->ordinary);
	free(waiter);
}

static struct map *home_of(struct census *census, const struct batch_pod *pod)
{
	return pod->stage == STAGE_CLAIMED ? &census->claims : &census->pods;
}

static void add_pod(struct census *census, struct batch_pod *pod)
{
	group_add(pod->namespace, pod, 1);
	group_add(pod->owner, pod, 1);
	map_put(home_of(census, pod), str_of(pod->id), pod);
	if (pod->stage == STAGE_ELSEWHERE)
		return;
	crowd_add(census, pod, 1);
	TAILQ_INSERT_TAIL(&census->waiting, pod, link);
}

/* Groups that fall empty stay until census_expire. */
static void remove_pod(struct census *census, struct batch_pod *pod, int64_t now_ns)
{
	if (!pod)
		return;
	group_add(pod->namespace, pod, -1);
	group_add(pod->owner, pod, -1);
	if (pod->owner)
		pod->owner->emptied_ns = now_ns;
	map_remove(home_of(census, pod), str_of(pod->id));
	stop_waiting(census, pod);
	waiter_free(pod->waiter);
	free(pod);
}

void census_init(struct census *census, const char *own_namespace)
{
	*census = (struct census){ .own_namespace = own_namespace };
	TAILQ_INIT(&census->waiting);
}

void census_clear(struct census *census)
{
	struct moment end_of_time = { INT64_MAX };

	census_list_begin(census);
	census_list_end(census, (struct moment){ 0 });
	census_expire(census, end_of_time);
	ledger_clear(&census->ledger);
	free(census->crowds.at);
	map_free(&census->pods);
	map_free(&census->claims);
	map_free(&census->namespaces);
	map_free(&census->owners);
}

/* --- Pods that the watch shows. --- */

static struct jv condition_of(struct jv pod, const char *type, const char *status)
{
	struct jv condition;

	JV_EACH (condition, jv_path(pod, "status.conditions"))
		if (str_is(jv_str(jv_get(condition, "type")), type) &&
		    str_is(jv_str(jv_get(condition, "status")), status))
			return condition;
	return (struct jv){ 0 };
}

static enum pod_stage stage_of(struct jv pod)
{
	if (jv_str(jv_path(pod, "spec.nodeName")).len || jv_len(jv_path(pod, "spec.schedulingGates")) ||
	    jv_present(jv_path(pod, "metadata.deletionTimestamp")))
		return STAGE_ELSEWHERE;
	return str_is(jv_str(jv_get(condition_of(pod, "PodScheduled", "False"), "reason")), "Unschedulable")
	               ? STAGE_UNSCHEDULABLE
	               : STAGE_QUEUED;
}

static bool read_amounts(struct jv pod, int64_t amounts[AMOUNTS])
{
	AUTO_ARENA struct arena arena = { 0 };
	struct resources requests;
	struct err unreadable;

	if (pod_requests(&arena, pod, &requests, &unreadable) < 0)
		return false;
	for (int which = 0; which < AMOUNTS; which++)
		amounts[which] = resources_amount(&requests, batch_resource_names[which]);
	return amounts[AMOUNT_CPU] || amounts[AMOUNT_MEMORY];
}

static struct waiter *waiter_of(struct jv pod, const struct owner *owner)
{
	AUTO_FREE struct waiter *waiter = xcalloc(1, sizeof(*waiter));
	AUTO_CONVERT_RESULT struct convert_result reversed = { 0 };
	json_auto_t *object = excerpt_of_pod(pod);
	struct err unreadable;

	json_object_set_new(object, "kind", json_string("Pod"));
	json_object_set_new(object, "apiVersion", json_string("v1"));
	if (!timestamp_parse(jv_str(jv_get(condition_of(pod, "PodScheduled", "False"), "lastTransitionTime")),
	                     &waiter->since_unix_s) ||
	    convert_reverse(object, &(struct convert_options){ .at_admission = true }, &reversed,
	                    &unreadable) < 0 ||
	    !reversed.object || workload_from_json(reversed.object, NULL, &waiter->ordinary, &unreadable) < 0)
		return NULL;
	waiter->version = str_dup(jv_str(jv_path(pod, "metadata.resourceVersion")));
	waiter->owner = *owner;
	waiter->had_room = jv_present(jv_get(jv_path(pod, "metadata.annotations"), HAD_ROOM_KEY));
	waiter->choices = fallback_of(object, NULL);
	return TAKE(waiter);
}

static void note_uninstaller(struct census *census, struct jv metadata, struct str uid, bool gone)
{
	struct jv labels = jv_get(metadata, "labels");

	if (gone && str_is(uid, census->uninstaller))
		census->uninstaller[0] = '\0';
	if (!gone && str_is(jv_str(jv_get(metadata, "namespace")), census->own_namespace) &&
	    str_is(jv_str(jv_get(labels, "app.kubernetes.io/name")), "gleaner") &&
	    str_is(jv_str(jv_get(labels, "app.kubernetes.io/component")), "uninstall")) {
		str_copy(census->uninstaller, sizeof(census->uninstaller), uid);
		census->uninstaller_epoch = census->epoch;
	}
}

/* NULL for a pod that is not batch work, and that did not fall back either. */
static struct batch_pod *read_pod(struct census *census, struct jv object, struct moment now)
{
	struct jv metadata = jv_get(object, "metadata"), annotations = jv_get(metadata, "annotations");
	const char *namespace = jv_cstr(jv_get(metadata, "namespace"));
	struct batch_pod pod = { .stage = STAGE_ELSEWHERE, .seen_ns = now.mono_ns, .epoch = census->epoch };

	pod.converted = jv_present(jv_get(annotations, CLAIM_KEY)) && !convert_is_system_namespace(namespace);
	bool handled = pod.converted || jv_present(jv_get(annotations, UNCONVERTED_KEY));
	if (read_amounts(object, pod.amounts) || pod.converted)
		pod.stage = stage_of(object);
	else if (!handled)
		return NULL;

	struct owner owner = owner_of(object, namespace);
	str_copy(pod.id, sizeof(pod.id), jv_str(jv_get(metadata, "uid")));
	pod.namespace = group_of(&census->namespaces, namespace);
	if (handled && *owner.key)
		pod.owner = group_of(&census->owners, owner.key);
	if (pod.converted && pod.stage == STAGE_UNSCHEDULABLE)
		pod.waiter = waiter_of(object, &owner);
	struct batch_pod *kept = xcalloc(1, sizeof(*kept));
	*kept = pod;
	return kept;
}

/* An unscheduled pod has lost no work. */
static bool was_evicted(struct jv pod)
{
	return jv_present(condition_of(pod, "DisruptionTarget", "True")) &&
	       jv_str(jv_path(pod, "spec.nodeName")).len;
}

void census_set(struct census *census, struct jv object, bool deleted, struct moment now)
{
	struct jv metadata = jv_get(object, "metadata");
	struct str uid = jv_str(jv_get(metadata, "uid")), phase = jv_str(jv_path(object, "status.phase"));
	bool gone = deleted || str_is(phase, "Succeeded") || str_is(phase, "Failed");

	if (!is_uid(uid))
		return;
	note_uninstaller(census, metadata, uid, gone);
	census_release(census, jv_cstr(jv_get(jv_get(metadata, "annotations"), CLAIM_KEY)));

	struct batch_pod *before = map_get(&census->pods, uid);
	struct batch_pod *pod = gone ? NULL : read_pod(census, object, now);
	const struct batch_pod *either = pod ?: before;
	bool evicted = either && was_evicted(object);
	if (evicted && either->converted && either->owner)
		ledger_note_eviction(&census->ledger, either->owner->key, either->id,
		                     either->owner->most_staying, now.unix_s);
	if (pod && before) {
		pod->seen_ns = before->seen_ns;
		pod->retry_at_ns = before->retry_at_ns;
	}
	remove_pod(census, before, now.mono_ns);
	if (pod) {
		pod->evicted = evicted;
		add_pod(census, pod);
	}
}

void census_list_begin(struct census *census)
{
	census->epoch++;
}

void census_list_end(struct census *census, struct moment now)
{
	VEC(struct batch_pod *) stale = { 0 };
	struct batch_pod *pod;

	MAP_EACH (pod, &census->pods)
		if (pod->epoch != census->epoch)
			*VEC_PUSH(&stale) = pod;
	VEC_EACH (each, &stale)
		remove_pod(census, *each, now.mono_ns);
	free((void *)stale.at);
	if (census->uninstaller_epoch != census->epoch)
		census->uninstaller[0] = '\0';
}

static void expire_groups(struct census *census, struct map *groups, int64_t now_ns)
{
	VEC(struct pod_group *) empty = { 0 };
	struct pod_group *group;

	MAP_EACH (group, groups) {
		if (group->pods)
			continue;
		struct history history = ledger_history(&census->ledger, group->key);
		if ((history.evictions == 0 && !history.waited_unix_s) ||
		    now_ns - group->emptied_ns > HISTORY_KEPT_S * NS_PER_S)
			*VEC_PUSH(&empty) = group;
	}
	VEC_EACH (each, &empty)
		group_remove(groups, *each);
	free((void *)empty.at);
}

void census_expire(struct census *census, struct moment now)
{
	for (struct batch_pod *pod = TAILQ_FIRST(&census->waiting), *next; pod; pod = next) {
		next = TAILQ_NEXT(pod, link);
		if (pod->stage == STAGE_CLAIMED && now.mono_ns - pod->seen_ns > CLAIM_NS)
			remove_pod(census, pod, now.mono_ns);
		else if (pod->stage == STAGE_QUEUED && now.mono_ns - pod->seen_ns > QUEUED_NS)
			stop_waiting(census, pod);
	}
	expire_groups(census, &census->namespaces, now.mono_ns);
	expire_groups(census, &census->owners, now.mono_ns);
}

/* --- Admission. --- */

void census_claim(struct census *census, const char *claim, const char *namespace,
                  const int64_t amounts[AMOUNTS], struct moment now)
{
	census_release(census, claim);
	if (census->claims.len >= MAX_CLAIMS || !is_uid(str_of(claim)))
		return;
	struct batch_pod *pod = xcalloc(1, sizeof(*pod));
	*pod = (struct batch_pod){ .stage = STAGE_CLAIMED,
		                   .seen_ns = now.mono_ns,
		                   .namespace = group_of(&census->namespaces, namespace) };
	str_copy(pod->id, sizeof(pod->id), str_of(claim));
	memcpy(pod->amounts, amounts, sizeof(pod->amounts));
	add_pod(census, pod);
}

void census_release(struct census *census, const char *claim)
{
	remove_pod(census, map_get(&census->claims, str_of(claim)), 0);
}

int64_t census_ahead(const struct census *census, const int64_t amounts[AMOUNTS],
                     const int64_t retrying_up_to[AMOUNTS])
{
	int64_t total = 0;

	VEC_EACH (crowd, &census->crowds) {
		bool may_fit = true;
		int64_t most = 0;

		for (int which = 0; which < AMOUNTS; which++) {
			may_fit &= crowd->amounts[which] <= retrying_up_to[which];
			if (amounts[which] > 0 && crowd->amounts[which] > 0)
				most = MAX(most, (crowd->amounts[which] - 1) / amounts[which] + 1);
		}
		if (may_fit || !crowd->unschedulable)
			total = add_saturating(total, mul_saturating(most, crowd->pods));
	}
	return total;
}

int64_t census_held(const struct census *census, const char *namespace, enum amount which)
{
	const struct pod_group *group = map_get(&census->namespaces, str_of(namespace));

	return group ? (int64_t)MIN(group->amounts[which], INT64_MAX) : 0;
}

bool census_knows_owner(const struct census *census, const char *owner)
{
	return map_get(&census->owners, str_of(owner));
}
