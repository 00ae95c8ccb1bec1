#include "place/rollout.h"

#include <inttypes.h>

#include "capacity/fit_report.h"
#include "capacity/query.h"
#include "place/fields.h"
#include "place/held.h"
#include "place/own_pods.h"
#include "place/revision.h"

enum {
	STEPS_MAX = 32,        /* that are played one by one; the last step follows at once */
	ORDERS_MAX_PODS = 4096 /* for which every order of removal is considered */
};

static bool field_is(const struct manifest_object *object, const json_t *live, const char *path,
                     const char *text)
{
	return str_is(str_of(json_string_value(revision_field(object->json, live, path))), text);
}

static bool is_argo_rollout(const struct manifest_object *object)
{
	return strcmp(object->kind, "Rollout") == 0 && !object->is_workload;
}

bool rollout_replaces_pods(const struct manifest_object *object, const json_t *live)
{
	if (strcmp(object->kind, "ReplicationController") == 0)
		return false;
	if (is_native(object, "StatefulSet"))
		return !field_is(object, live, "spec.updateStrategy.type", "OnDelete");
	return (is_native(object, "Deployment") || !object->is_workload) &&
	       !json_is_true(revision_field(object->json, live, "spec.paused"));
}

bool rollout_unfinished(const json_t *live)
{
	/* A count of 0 is left out. */
	int64_t updated = count_at(live, "status.updatedReplicas",
	                           member_at(live, "status.observedGeneration") ? 0 : INT32_MAX);

	return updated < count_at(live, "status.replicas", 0);
}

/* A number, or a percentage of the replicas, in hundredths of a pod. */
static int64_t hundredths(const json_t *value, int64_t replicas, int64_t default_percent)
{
	struct str text = str_of(json_string_value(value));
	int64_t percent = default_percent;

	if (json_is_number(value))
		return 100 * (int64_t)CLAMP(json_number_value(value), 0, INT32_MAX);
	if (!str_chop(&text, "%") || !str_to_int(text, &percent))
		percent = default_percent;
	return replicas * CLAMP(percent, 0, INT32_MAX);
}

/* Surge rounds up and unavailability down. If both come to 0, one pod may be unavailable. Beyond that, the
 * surge only sets the pace. */
static int64_t unavailable_of(const json_t *file, const json_t *live, const char *strategy, int64_t replicas)
{
	AUTO_FREE char *surge_path = xasprintf("%s.maxSurge", strategy),
		       *unavailable_path = xasprintf("%s.maxUnavailable", strategy);
	int64_t unavailable = hundredths(revision_field(file, live, unavailable_path), replicas, 25) / 100;

	return unavailable ?: hundredths(revision_field(file, live, surge_path), replicas, 25) == 0;
}

struct rollout rollout_of(const struct manifest_object *object, const json_t *live, int64_t replicas)
{
	const json_t *file = object->json, *canary = member_at(file, "spec.strategy.canary");
	struct rollout rollout = { .replicas = replicas };

	if (is_native(object, "StatefulSet")) {
		const json_t *partition =
			revision_field(file, live, "spec.updateStrategy.rollingUpdate.partition");

		/* Its maxUnavailable is behind a feature gate, and 1 is the least that it can be. */
		rollout.unavailable = 1;
		rollout.kept = CLAMP(json_integer_value(partition), 0, replicas);
	} else if (is_native(object, "Deployment")) {
		rollout.recreates = field_is(object, live, "spec.strategy.type", "Recreate");
		rollout.unavailable =
			rollout.recreates
				? replicas
				: unavailable_of(file, live, "spec.strategy.rollingUpdate", replicas);
	} else if (is_argo_rollout(object) && canary && !member_at(canary, "trafficRouting")) {
		rollout.unavailable = unavailable_of(file, live, "spec.strategy.canary", replicas);
	} else {
		/* Blue and green, a canary behind a router, or a controller whose ways are not known. */
		rollout.keeps_old = !json_is_true(member_at(canary, "dynamicStableScale"));
	}
	return rollout;
}

/* One share's rollout, as it is played. */
struct play {
	struct rollout rollout;
	const struct workload *old;
	struct workload new;
	struct pod_ids olds;
	int64_t placed, goal; /* new pods */
};

/* How many old pods the controller has let go by the time that so many new ones run. */
static size_t released_at(const struct play *play, int64_t placed)
{
	const struct rollout *rollout = &play->rollout;
	int64_t olds = (int64_t)play->olds.count;
	int64_t staying = MAX(rollout->kept, rollout->replicas - rollout->unavailable - placed);

	if (rollout->keeps_old && placed < play->goal)
		return 0;
	return (size_t)MAX(olds - staying, 0);
}

int64_t rollout_capacity(const struct site *site, const struct holding *holding,
                         const struct plan_share *share)
{
	AUTO_CLUSTER struct cluster *emptied = cluster_copy(site->cluster);
	AUTO_FIT struct fit fit = { 0 };

	own_pods_remove(emptied, share->bound);
	own_pods_refund(emptied, held_pod(holding, 0), (int64_t)share->bound.count);
	fit_count_only(emptied, &share->job.roles->pod, &fit);
	return fit.replicas;
}

/* How many new pods each node would take if it were the only one. */
static int32_t *node_room(struct arena *arena, const struct cluster *cluster, const struct workload *pod)
{
	AUTO_QUERY struct query query;

	query_begin(&query, cluster, pod);
	int32_t *room = ARENA_NEW(arena, int32_t, query.slots);
	if (!query.refusal.reason) {
		query_filter(&query);
		memcpy(room, query.fitting, query.slots * sizeof(*room));
	}
	return room;
}

/* The new pods that a node takes with none of its old ones gone, then one, and so on. */
struct node_gains {
	int64_t *room;
	size_t count;
};

static struct node_gains *measure_gains(struct arena *arena, const struct cluster *cluster,
                                        const struct play *play)
{
	AUTO_CLUSTER struct cluster *copy = cluster_copy(cluster);
	size_t slots = cluster_node_slots(cluster);
	struct node_gains *gains = ARENA_NEW(arena, struct node_gains, slots);
	const int32_t *at_first = node_room(arena, copy, &play->new);

	for (size_t slot = 0; slot < slots; slot++)
		*ARENA_PUSH(arena, gains[slot].room, gains[slot].count) = at_first[slot];
	/* Backwards, the pods come in layers of at most one on each node. */
	for (size_t end = play->olds.count, start; end > 0; end = start) {
		AUTO_ARENA struct arena scratch = { 0 };
		bool *in_layer = ARENA_NEW(&scratch, bool, slots);

		for (start = end; start > 0 && !in_layer[own_pod_slot(copy, play->olds.ids[start - 1])];)
			in_layer[own_pod_slot(copy, play->olds.ids[--start])] = true;
		own_pods_remove(copy, pod_ids_slice(play->olds, start, end));

		const int32_t *room = node_room(&scratch, copy, &play->new);
		for (size_t slot = 0; slot < slots; slot++)
			if (in_layer[slot])
				*ARENA_PUSH(arena, gains[slot].room, gains[slot].count) = room[slot];
	}
	return gains;
}

/* Whether the nodes have room for the next new pod at every step, whichever old pods have gone by then. */
static bool survives_any_order(const struct play *play, const struct node_gains *gains, size_t slots)
{
	/* For each number of pods gone, the least room that the nodes so far can have. */
	AUTO_FREE int64_t *least = xcalloc(play->olds.count + 1, sizeof(*least));
	int64_t elsewhere = 0;
	size_t seen = 0;

	for (const struct node_gains *node = gains; node < gains + slots; node++) {
		size_t own = node->count - 1;

		elsewhere += own ? 0 : *node->room;
		for (size_t gone = seen + own + 1; own && gone-- > 0;) {
			int64_t lowest = INT64_MAX;

			for (size_t here = gone > seen ? gone - seen : 0; here <= MIN(own, gone); here++)
				lowest = MIN(lowest, least[gone - here] + node->room[here]);
			least[gone] = lowest;
		}
		seen += own;
	}
	/* Between two removals the room only shrinks, so the last new pod before each is the one to check. */
	for (int64_t placed =
	             MAX(play->placed, play->rollout.replicas - play->rollout.unavailable - (int64_t)seen);
	     placed < play->goal; placed++)
		if (elsewhere + least[released_at(play, placed)] <= placed - play->placed)
			return false;
	return true;
}

static bool each_fits_in_place(const struct node_gains *gains, size_t slots)
{
	for (const struct node_gains *node = gains; node < gains + slots; node++)
		if (node->room[node->count - 1] < (int64_t)node->count - 1)
			return false;
	return true;
}

/* Why the rollout might not end although one way of playing it does, or NULL. */
static const char *find_risk(const struct cluster *cluster, const struct play *play, bool has_volumes)
{
	AUTO_ARENA struct arena arena = { 0 };
	AUTO_FIT struct fit beside = { 0 };
	size_t slots = cluster_node_slots(cluster);

	fit_count_only(cluster, &play->new, &beside);
	if (play->olds.count > ORDERS_MAX_PODS || play->placed >= play->goal ||
	    (!has_volumes && beside.replicas >= play->goal - play->placed))
		return NULL;

	const struct node_gains *gains = measure_gains(&arena, cluster, play);
	if (has_volumes && !each_fits_in_place(gains, slots))
		return "a pod has to change its node, and its volumes may not follow";
	return survives_any_order(play, gains, slots) ? NULL : "that depends on which old pods go first";
}

/* Leaves the site as the rollout ends or stalls. */
static void play_steps(struct site *site, struct play *play)
{
	size_t gone = 0;

	for (int step = 0;; step++) {
		bool skips = step >= STEPS_MAX && play->placed < play->goal;
		size_t released = released_at(play, skips ? play->goal - 1 : play->placed);

		site_remove(site, pod_ids_slice(play->olds, gone, released));
		site_refund(site, play->old, (int64_t)(released - gone));
		gone = released;

		int64_t placed = play->placed < play->goal
		                         ? fit_reserve(site->cluster, &play->new, play->goal - play->placed)
		                         : 0;
		if (!placed)
			return;
		play->placed += placed;
		play->new.presence = WORKLOAD_UNCHANGED;
	}
}

static struct resources requests_of(struct arena *arena, const struct workload *pod)
{
	struct pod_resources copy = pod_resources_copy(arena, &pod->resources);

	pod_resources_default(arena, &copy);
	return pod_total_requests(arena, &copy);
}

/* Whether each new pod can simply take the place of an old one that has gone. */
static bool swaps_pods(const struct play *play)
{
	AUTO_ARENA struct arena arena = { 0 };
	struct resources before = requests_of(&arena, play->old), after = requests_of(&arena, &play->new);

	for (size_t i = 0; i < after.count; i++)
		if (resource_amount(&after.items[i]) > resources_amount(&before, after.items[i].name))
			return false;
	return play->rollout.unavailable > 0;
}

/* A StatefulSet's new pods take over the claims of the old ones, so they need no new volumes. */
static bool read_without_claims(const struct job *job, struct workload *ret)
{
	json_auto_t *copy = json_deep_copy(job->object);
	struct err ignored;

	return json_array_size(member_at(copy, "spec.volumeClaimTemplates")) &&
	       json_object_del(member_at(copy, "spec"), "volumeClaimTemplates") == 0 &&
	       workload_from_json(copy, job->namespace, ret, &ignored) == 0;
}

static void rule_stalled(const struct site *site, struct plan_item *item, const struct play *play,
                         const char *cluster_name)
{
	AUTO_ARENA struct arena arena = { 0 };
	AUTO_FIT struct fit fit = { 0 };

	fit_count(site->cluster, &play->new, &fit);
	/* A stalled update leaves old pods to do the work, which one that recreates them does not. */
	item->divided = !play->rollout.recreates;
	plan_rule(item, play->rollout.recreates ? VERDICT_NO : VERDICT_UNDETERMINED,
	          "its update in %s would %s with %" PRId64 " of %" PRId64 " new pods%s (%s)", cluster_name,
	          play->rollout.recreates ? "end" : "stall", play->placed, play->goal,
	          released_at(play, play->placed) < play->olds.count ? ", as no more fit beside the old ones"
	                                                             : "",
	          fit_explain(&arena, &fit));
}

void rollout_play(struct site *site, struct plan_item *item, size_t source, const char *cluster_name)
{
	const struct holding *holding = &item->holdings[source];
	const struct plan_share *share = &item->shares[source];
	AUTO_WORKLOAD struct workload claimless = { 0 };
	bool has_volumes = read_without_claims(holding->job, &claimless);
	struct play play = {
		.rollout = rollout_of(item->workload->object, holding->live, share->assigned.replicas),
		.old = held_pod(holding, 0),
		.new = has_volumes ? claimless : share->job.roles->pod,
		.olds = share->bound,
		.placed = share->reserved,
	};

	play.new.presence = share->job.roles->pod.presence;
	play.goal = play.rollout.replicas - MIN(play.rollout.kept, (int64_t)play.olds.count);

	const char *risk = find_risk(site->cluster, &play, has_volumes);
	play_steps(site, &play);
	if (play.placed < play.goal)
		rule_stalled(site, item, &play, cluster_name);
	else if (risk)
		plan_rule(item, VERDICT_UNDETERMINED, "its update in %s may stall: %s", cluster_name, risk);
	else if (play.goal > 0 && !swaps_pods(&play))
		plan_rule_if_inexact(item, share, cluster_name, 1);
}
