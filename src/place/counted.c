/* Divides the replicas of a workload of one role. */
#include <inttypes.h>

#include "place/completions.h"
#include "place/rollout.h"
#include "place/round.h"

/* The clusters that take part. */
struct division {
	struct divide_cluster *clusters;
	size_t *sources;
	size_t count;
};

static void division_free(struct division *division)
{
	free(division->clusters);
	free(division->sources);
}

/* How many more replicas than those that it holds and has room for a cluster takes. */
static int64_t room_of(const struct round *round, size_t source)
{
	const struct plan_item *item = round->item;
	struct plan_share *share = &item->shares[source];
	int64_t bound = (int64_t)share->bound.count, room = share_fit(share)->replicas;

	if (!share->replaces || is_native(item->workload->object, "StatefulSet") ||
	    (item->wanted <= bound && !share->unbound))
		return room;

	/* Pods that run stay where they are, even if their successors cannot: rollout_play says so then. */
	int64_t capacity =
		MAX(rollout_capacity(&round->sites[source], &item->holdings[source], share), bound);
	share->stuck = MAX(share->existing - capacity, 0);
	return MAX(capacity - share->existing, 0);
}

static void join(const struct round *round, size_t source, struct division *division)
{
	const struct plan_share *share = &round->item->shares[source];
	int64_t room = room_of(round, source);

	division->sources[division->count] = source;
	division->clusters[division->count++] = (struct divide_cluster){
		.name = round_name(round, source),
		.fitting = (int32_t)MIN(room, INT32_MAX),
		.existing = share->existing -
		            (replicas_can_move(round->item->workload) ? (int32_t)share->stuck : 0),
		.weight = round->weights ? round->weights[source] : 0,
	};
}

static void keep(struct division *division, size_t from, size_t to)
{
	division->clusters[to] = division->clusters[from];
	division->sources[to] = division->sources[from];
}

static void keep_holders(const struct plan_item *item, struct division *division)
{
	size_t kept = 0;

	for (size_t i = 0; i < division->count; i++)
		if (item->holdings[division->sources[i]].live || division->clusters[i].existing > 0)
			keep(division, i, kept++);
	division->count = kept ?: division->count;
}

/* What cannot be divided stays where it is, or goes where the strategy would put its first replica. */
static void keep_one(const struct round *round, struct division *division)
{
	keep_holders(round->item, division);
	divide_replicas(round->strategy, 1, round_uid(round), division->clusters, division->count);
	for (size_t i = 0; i < division->count; i++) {
		if (division->clusters[i].assigned > 0) {
			keep(division, i, 0);
			division->count = 1;
		}
	}
}

/* Returns how many replicas lack room. */
static int64_t divide(const struct round *round, struct division *division)
{
	const struct plan_item *item = round->item;

	division->count = 0;
	for (size_t i = 0; i < round->plan->sources->count; i++)
		if (round_includes(round, i))
			join(round, i, division);
	if (round->strategy != DIVIDE_DUPLICATED && item->workload->job.whole)
		keep_one(round, division);
	if (round->strategy != DIVIDE_DUPLICATED && completions_left(round->plan, item) == 0)
		keep_holders(item, division);
	return divide_replicas(round->strategy, (int32_t)item->wanted, round_uid(round), division->clusters,
	                       division->count);
}

static const char *describe_stuck(struct arena *arena, const struct round *round, size_t source)
{
	return arena_printf(arena, "%s holds %" PRId64 " with neither a node nor room",
	                    round_name(round, source), round->item->shares[source].stuck);
}

static const char *describe_lack(struct arena *arena, const struct round *round,
                                 const struct division *division, int64_t lacking)
{
	const struct plan_item *item = round->item;
	bool by_room = round->strategy == DIVIDE_AGGREGATED || round->strategy == DIVIDE_DYNAMIC;
	const char *lack =
		arena_printf(arena, "room for %" PRId64 " of %" PRId64, item->wanted - lacking, item->wanted);

	for (size_t i = 0; i < division->count && !by_room; i++) {
		const struct divide_cluster *cluster = &division->clusters[i];
		int64_t most = (int64_t)cluster->existing + cluster->fitting;

		if (cluster->assigned > most) {
			lack = arena_printf(arena, "%s would get %d but has room for %" PRId64, cluster->name,
			                    cluster->assigned, most);
			break;
		}
	}
	if (item->workload->job.whole && item->wanted > 1)
		lack = arena_printf(arena, "%s in one cluster", lack);
	for (size_t i = 0; i < division->count; i++)
		if (item->shares[division->sources[i]].stuck)
			return arena_printf(arena, "%s; %s", lack,
			                    describe_stuck(arena, round, division->sources[i]));
	return lack;
}

static int32_t assigned_to(const struct round *round, const struct division *division, size_t index)
{
	int32_t existing = round->item->shares[division->sources[index]].existing;
	bool scales_itself =
		round->strategy == DIVIDE_DUPLICATED && replicas_left_open(round->item->workload);

	return scales_itself && existing ? existing : division->clusters[index].assigned;
}

/* How many of a share's replicas, if it had so many, would have to find a node. */
static int64_t needing_nodes(const struct plan_item *item, const struct plan_share *share, int64_t replicas)
{
	bool dormant = replicas_dormant(item->workload->object, &share->job);

	return replicas - share->existing + (dormant ? 0 : share->unbound);
}

/* Why replicas that a cluster would keep are left without room, or NULL. */
static const char *find_stuck(struct arena *arena, const struct round *round, const struct division *division)
{
	const struct plan_item *item = round->item;

	for (size_t i = 0; i < division->count; i++) {
		const struct plan_share *share = &item->shares[division->sources[i]];

		if (share->stuck && !replicas_dormant(item->workload->object, &share->job) &&
		    assigned_to(round, division, i) >
		            share->existing - share->stuck + division->clusters[i].fitting)
			return arena_printf(arena, "%s, which cannot be moved",
			                    describe_stuck(arena, round, division->sources[i]));
	}
	return NULL;
}

/* A packing can show that a whole job fits where its count is only an upper bound. */
static bool is_packed_for_sure(const struct plan_share *share)
{
	return share->job.whole && !share->unbound && share->answer.clusters->verdict == VERDICT_YES;
}

static void reserve(struct site *site, struct plan_share *share, int64_t replicas)
{
	/* A queue may have given the answer's job the node labels of a flavor. */
	struct role admitted = *share->answer.clusters->job.roles;
	struct job charged = share->job;
	struct role asked = *charged.roles;

	asked.pod.wanted = replicas;
	charged.roles = &asked;
	site_charge_queue(site, &charged);
	share->reserved += site_reserve(site, &admitted, replicas);
	share->job.roles->pod.presence = admitted.pod.presence;
}

static void take_room(const struct round *round, size_t source)
{
	struct plan_item *item = round->item;
	struct plan_share *share = &item->shares[source];
	int64_t added = share->assigned.replicas - share->existing;

	share->chosen = share->assigned.replicas > 0 || item->holdings[source].live;
	if (needing_nodes(item, share, share->assigned.replicas) > 0 && !is_packed_for_sure(share))
		plan_rule_if_inexact(item, share, round_name(round, source), MAX(added, 1));
	if (share->replaces)
		added = share->assigned.replicas - (int64_t)share->bound.count - share->reserved;
	if (added > 0 && (!round->is_last || share->replaces))
		reserve(&round->sites[source], share, added);
}

int counted_decide(const struct round *round, struct err *err)
{
	const struct plan *plan = round->plan;
	struct plan_item *item = round->item;
	AUTO_ARENA struct arena arena = { 0 };
	__attribute__((cleanup(division_free))) struct division division = {
		xcalloc(plan->sources->count, sizeof(struct divide_cluster)),
		xcalloc(plan->sources->count, sizeof(size_t)),
	};

	if (item->workload->job.whole && round_check_one_holder(round, err) < 0)
		return -err->code;
	for (size_t i = 0; i < plan->sources->count; i++) {
		struct plan_share *share = &item->shares[i];

		/* A cluster is asked about the replicas that it does not hold yet. */
		if (share->job.role_count)
			share->job.roles->pod.wanted = MAX(item->wanted - share->existing, 0);
		round_ask(round, i);
	}

	int64_t lacking = divide(round, &division);
	enum verdict search = lacking > 0 ? round_make_room(round) : VERDICT_NO;
	if (search == VERDICT_YES)
		lacking = divide(round, &division);

	const char *lack = lacking > 0 ? describe_lack(&arena, round, &division, lacking)
	                               : find_stuck(&arena, round, &division);
	if (lack) {
		round_refuse(round, lack, search);
		return 0;
	}
	for (size_t i = 0; i < division.count; i++)
		item->shares[division.sources[i]].assigned.replicas = assigned_to(round, &division, i);
	item->divided = true;
	for (size_t i = 0; i < plan->sources->count; i++)
		if (holding_is_known(plan, item, i))
			take_room(round, i);
	return completions_assign(plan, item, round->strategy == DIVIDE_DUPLICATED, err);
}
