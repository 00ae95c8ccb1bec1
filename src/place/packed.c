/* Finds a cluster for a job whose pods all need room at once. */
#include <inttypes.h>

#include "answer/report.h"
#include "place/fields.h"
#include "place/held.h"
#include "place/own_pods.h"
#include "place/round.h"

static bool is_holder(const struct plan_item *item, size_t source)
{
	return item->holdings[source].live || item->shares[source].existing > 0;
}

/* Operators count their roles' pods that have succeeded, each in a place of its own. */
/* NOLINTNEXTLINE(misc-no-recursion): no deeper than the parsers allow */
static bool counts_successes(json_t *status)
{
	bool any = count_at(status, "succeeded", 0) > 0;
	const char *key;
	json_t *inner;
	size_t i;

	json_object_foreach (status, key, inner)
		any |= counts_successes(inner);
	json_array_foreach (status, i, inner)
		any |= counts_successes(inner);
	return any;
}

/* Whether a job that is there, and has not all its pods on nodes, needs no more room all the same. */
static bool is_settled(const struct holding *holding, const struct plan_share *share)
{
	/* Of a gang, only the first member was looked up. */
	bool grows = !holding->job->api_version[0] || job_pods(holding->job) > share->existing;
	bool has_ended_pods =
		holding->job->stage_count || counts_successes(member_at(holding->live, "status"));

	if (replicas_finished(holding->live))
		return true;
	return !grows && !share->waiting && holding->live && (has_ended_pods || !holding->finds_pods);
}

/* Leaves in the share's job only the pods that have no node yet. */
static void subtract_bound(const struct holding *holding, struct plan_share *share, struct site *site)
{
	struct job *job = &share->job;
	bool settled = is_settled(holding, share);
	int64_t bound[JOB_MAX_ROLES], waiting = share->waiting;

	own_pods_by_role(site->cluster, job, share->bound, bound);
	job->stage_count = 0;
	for (size_t i = 0; i < job->role_count; i++) {
		int64_t *wanted = &job->roles[i].pod.wanted;

		if (!holding->finds_pods && !share->waiting)
			bound[i] = held_pod(holding, i)->wanted;
		*wanted = settled ? 0 : MAX(*wanted - bound[i], 0);
		/* A RayJob's submitter lacks the label of the others, and is taken to be there once they are.
		 */
		if (share->bound.count && !share->waiting && is_ray_submitter(&job->roles[i]))
			*wanted = 0;
		/* The rest of a group that has begun need not be as large as a group. */
		if (job->roles[i].topology_key && *wanted % MAX(job->roles[i].group_size, 1))
			job->roles[i].topology_key = NULL;
		/* Quotas count a pod from its creation on. */
		site_refund(site, held_pod(holding, i), MIN(waiting, *wanted));
		waiting -= MIN(waiting, *wanted);
	}
	share->unbound = job_pods(job);
}

static enum verdict verdict_in(const struct round *round, size_t source)
{
	const struct plan_share *share = &round->item->shares[source];

	if (is_holder(round->item, source) && !job_pods(&share->job))
		return VERDICT_YES;
	return share->answer.clusters->verdict;
}

/* How many such jobs there might be room for, going by each role alone. */
static int32_t room_of(const struct plan_share *share)
{
	const struct cluster_answer *own = share->answer.clusters;
	int64_t room = INT32_MAX;

	for (size_t i = 0; i < share->job.role_count; i++)
		if (share->job.roles[i].pod.wanted > 0)
			room = MIN(room, (own->roles ? own->roles[i] : own->fit).replicas /
			                         share->job.roles[i].pod.wanted);
	return own->fit.accuracy == FIT_UNKNOWN ? 1 : (int32_t)MAX(room, 1);
}

static bool is_candidate(const struct round *round, size_t source, bool any_holder)
{
	if (any_holder)
		return round_includes(round, source) && is_holder(round->item, source);
	return round_includes(round, source) && (!round->weights || round->weights[source] > 0);
}

/* Of the candidates with the best verdict, the one to which the strategy would give a first replica. SIZE_MAX
 * if there is no candidate. */
static size_t choose(const struct round *round)
{
	size_t count = round->plan->sources->count, best = 0;
	AUTO_FREE struct divide_cluster *clusters = xcalloc(count, sizeof(*clusters));
	AUTO_FREE size_t *sources = xcalloc(count, sizeof(*sources));
	enum verdict verdict = VERDICT_NO;
	bool any_holder = false;

	for (size_t i = 0; i < count; i++)
		any_holder |= is_candidate(round, i, true);
	for (size_t i = 0; i < count; i++) {
		if (!is_candidate(round, i, any_holder) || verdict_in(round, i) < verdict)
			continue;
		best = verdict_in(round, i) > verdict ? 0 : best;
		verdict = verdict_in(round, i);
		sources[best] = i;
		clusters[best++] =
			(struct divide_cluster){ round_name(round, i), room_of(&round->item->shares[i]),
			                         .weight = round->weights ? round->weights[i] : 0 };
	}
	divide_replicas(round->strategy, 1, round_uid(round), clusters, best);
	for (size_t i = 0; i < best; i++)
		if (clusters[i].assigned)
			return sources[i];
	return SIZE_MAX;
}

/* Where it has to fit: in the chosen cluster, or under `duplicated` in the worst of them all. */
static size_t find_crucial(const struct round *round)
{
	size_t worst = SIZE_MAX;

	if (round->strategy != DIVIDE_DUPLICATED)
		return choose(round);
	for (size_t i = 0; i < round->plan->sources->count; i++)
		if (round_includes(round, i) &&
		    (worst == SIZE_MAX || verdict_in(round, i) < verdict_in(round, worst)))
			worst = i;
	return worst;
}

/* A suspended job that is there already keeps nobody waiting. */
static bool lacks_room(const struct round *round, size_t source)
{
	const struct plan_item *item = round->item;

	return source == SIZE_MAX || (verdict_in(round, source) == VERDICT_NO &&
	                              !(item->holdings[source].live && item->shares[source].job.suspended));
}

static void refuse(const struct round *round, size_t source, enum verdict search)
{
	AUTO_ARENA struct arena arena = { 0 };
	const char *lack = "no cluster is known to have room";

	if (source != SIZE_MAX) {
		struct plan_share *share = &round->item->shares[source];
		const char *why = answer_explain(&arena, &share->answer, share->answer.clusters);

		share->stuck = MIN(share->unbound, share->existing - (int64_t)share->bound.count);
		if (share->unbound)
			lack = arena_printf(
				&arena, "%s has it, but no room for the %" PRId64 " pod%s without a node: %s",
				round_name(round, source), share->unbound, share->unbound == 1 ? "" : "s",
				why);
		else if (round->strategy == DIVIDE_DUPLICATED || round->plan->sources->count == 1 ||
		         share->existing)
			lack = arena_printf(&arena, "in %s: %s", round_name(round, source), why);
		else
			lack = "no cluster has room for all its pods at once";
	}
	round_refuse(round, lack, search);
}

static void take_room(const struct round *round, size_t source)
{
	struct plan_item *item = round->item;
	struct plan_share *share = &item->shares[source];
	const struct manifest_object *object = item->workload->object;
	struct packing *packing = &share->answer.clusters->packing;

	share->chosen = true;
	share->assigned = (struct portion){ (int32_t)MIN(job_pods(item->holdings[source].job), INT32_MAX),
		                            replicas_portion(object, object->json).completions };
	if (!item->workload->job.role_count)
		item->wanted = share->assigned.replicas;
	if (verdict_in(round, source) == VERDICT_UNDETERMINED) {
		plan_rule_if_inexact(item, share, round_name(round, source), INT64_MAX);
		plan_rule(item, VERDICT_UNDETERMINED, "in %s: %s", round_name(round, source),
		          packing->why ?: "it may fit");
	}
	if (!packing->roles || round->is_last)
		return;
	site_charge_queue(&round->sites[source], &share->job);
	site_reserve_packing(&round->sites[source], &share->answer.clusters->job, packing);
}

/* Operators differ in how they replace pods, so only room beside the old ones is a sure yes. */
static bool ask_with_update(const struct round *round, size_t source)
{
	const struct holding *holding = &round->item->holdings[source];
	struct plan_share *share = &round->item->shares[source];

	share->replaces &= !replicas_finished(holding->live);
	if (is_holder(round->item, source) && !share->replaces)
		subtract_bound(holding, share, &round->sites[source]);
	round_ask(round, source);
	if (!share->replaces || verdict_in(round, source) != VERDICT_NO)
		return false;
	held_release(round->item, source, &round->sites[source], share->bound.count);
	round_ask(round, source);
	return true;
}

int packed_decide(const struct round *round, struct err *err)
{
	struct plan_item *item = round->item;
	const char *replaced_in = NULL;

	if (round_check_one_holder(round, err) < 0)
		return -err->code;
	for (size_t i = 0; i < round->plan->sources->count; i++)
		if (ask_with_update(round, i))
			replaced_in = round_name(round, i);

	size_t crucial = find_crucial(round);
	enum verdict search = lacks_room(round, crucial) ? round_make_room(round) : VERDICT_NO;
	if (search == VERDICT_YES)
		crucial = find_crucial(round);
	if (lacks_room(round, crucial)) {
		refuse(round, crucial, search);
		return 0;
	}
	item->divided = true;
	for (size_t i = 0; i < round->plan->sources->count; i++)
		if (i == crucial || (round->strategy == DIVIDE_DUPLICATED && round_includes(round, i)))
			take_room(round, i);
	if (replaced_in)
		plan_rule(item, VERDICT_UNDETERMINED,
		          "its pods change, and in %s the new ones fit only once old ones are gone",
		          replaced_in);
	return 0;
}
