#include "place/decide.h"

#include <inttypes.h>

#include "place/completions.h"

/* The clusters that take part in dividing one workload. */
struct round {
	enum divide_strategy strategy;
	struct divide_cluster *clusters;
	struct plan_share **shares;
	size_t count;
};

static void round_free(struct round *round)
{
	free(round->clusters);
	free(round->shares);
}

/* The worst verdict stands, with the first reason given for it. Takes `why` over. */
static void rule(struct plan_item *item, enum verdict verdict, char *why)
{
	if (verdict <= item->verdict) {
		free(why);
		return;
	}
	free(item->why);
	item->verdict = verdict;
	item->why = why;
}

/* Replicas that a cluster holds but has not bound yet will take room that still looks free. */
static void count_held(const struct plan_item *item, struct plan_share *share, struct source *source)
{
	const struct manifest_object *object = item->workload->object;
	const struct workload *workload = &item->workload->workload;
	struct cluster *cluster = source_cluster(source, NULL);
	AUTO_ARENA struct arena arena = { 0 };

	if (!cluster || !(share->live || source->is_snapshot))
		return;

	struct selector selector = replicas_selector(&arena, object);
	int64_t bound = (int64_t)cluster_count_pods(cluster, workload->namespace, &selector);
	if (source->is_snapshot) {
		share->existing = (int32_t)MIN(bound, INT32_MAX);
		return;
	}
	share->existing = replicas_portion(object->kind, share->live).replicas;

	int64_t unbound = replicas_outstanding(object->kind, share->live) - bound;
	int64_t reserved = unbound > 0 ? fit_reserve(cluster, workload, unbound) : 0;

	/* Without a selector, pods that run cannot be told from those that wait. */
	share->stuck = selector.absent ? 0 : MAX(unbound - reserved, 0);
}

static void count_fitting(const struct plan_item *item, struct plan_share *share, struct source *source)
{
	const char *why = share->lookup_error;
	const struct cluster *cluster = why ? NULL : source_cluster(source, &why);

	if (cluster)
		fit_count(cluster, &item->workload->workload, &share->fit);
	else
		fit_unknown(why, &share->fit);
	share->assigned = (struct portion){ share->existing, -1 };
}

static int64_t total_held(const struct plan *plan, const struct plan_item *item)
{
	int64_t held = 0;

	for (size_t i = 0; i < plan->sources->count; i++)
		held += item->shares[i].existing;
	return held;
}

static int settle_wanted(const struct plan *plan, struct plan_item *item, enum divide_strategy strategy,
                         struct err *err)
{
	const struct manifest_object *object = item->workload->object;
	int64_t *wanted = &item->workload->workload.wanted, held = total_held(plan, item);
	int64_t completions = replicas_portion(object->kind, object->json).completions;

	/* Whoever leaves the count to an autoscaler does not mean to go back to one replica. */
	if (replicas_left_open(object) && !item->workload->overridden && held > 0 &&
	    strategy != DIVIDE_DUPLICATED)
		*wanted = MIN(held, INT32_MAX);
	if (strcmp(object->kind, "Pod") == 0 && *wanted != 1)
		return err_set(err, EINVAL, "a Pod is one replica; use a Deployment or a Job");
	if (completions >= 0 && *wanted > completions)
		return err_set(err, EINVAL,
		               "it has %" PRId64 " completions, so it cannot run %" PRId64 " pods",
		               completions, *wanted);
	return 0;
}

static void join(struct round *round, const char *name, struct plan_share *share, int32_t weight)
{
	round->shares[round->count] = share;
	round->clusters[round->count++] = (struct divide_cluster){
		.name = name,
		.fitting = (int32_t)MIN(share->fit.replicas, INT32_MAX),
		.existing = share->existing,
		.weight = weight,
	};
}

/* A cluster without a weight still takes part, to give up what it holds; but not if no weighted one does. */
static void open_round(const struct plan *plan, struct plan_item *item, const int32_t *weights,
                       struct round *round)
{
	bool weighted = !weights;

	round->clusters = xcalloc(plan->sources->count, sizeof(*round->clusters));
	round->shares = xcalloc(plan->sources->count, sizeof(struct plan_share *));
	for (size_t i = 0; i < plan->sources->count; i++) {
		if (item->shares[i].fit.accuracy == FIT_UNKNOWN)
			continue;
		join(round, plan->sources->items[i]->name, &item->shares[i], weights ? weights[i] : 0);
		weighted |= weights && weights[i] > 0;
	}
	if (!weighted)
		round->count = 0;
}

static void keep(struct round *round, size_t from, size_t to)
{
	round->clusters[to] = round->clusters[from];
	round->shares[to] = round->shares[from];
}

static void keep_holders(struct round *round)
{
	size_t kept = 0;

	for (size_t i = 0; i < round->count; i++)
		if (round->shares[i]->live || round->shares[i]->existing > 0)
			keep(round, i, kept++);
	round->count = kept ?: round->count;
}

/* What cannot be divided stays where it is, or goes where the strategy would put its first replica. */
static int keep_one(struct round *round, const char *uid, struct err *err)
{
	keep_holders(round);
	if (round->count > 1 && round->shares[0]->live)
		return err_set(err, EEXIST,
		               "it cannot be divided, yet both %s and %s have it; "
		               "delete one, or use --strategy duplicated",
		               round->clusters[0].name, round->clusters[1].name);
	divide_replicas(round->strategy, 1, uid, round->clusters, round->count);
	for (size_t i = 0; i < round->count; i++) {
		if (round->clusters[i].assigned > 0) {
			keep(round, i, 0);
			round->count = 1;
		}
	}
	return 0;
}

static char *describe_lack(const struct round *round, int64_t wanted, int64_t lacking)
{
	bool by_capacity = round->strategy == DIVIDE_AGGREGATED || round->strategy == DIVIDE_DYNAMIC;

	for (size_t i = 0; i < round->count && !by_capacity; i++) {
		const struct divide_cluster *cluster = &round->clusters[i];
		int64_t most = (int64_t)cluster->existing + cluster->fitting;

		if (cluster->assigned > most)
			return xasprintf("%s would get %d but has room for %" PRId64, cluster->name,
			                 cluster->assigned, most);
	}
	return xasprintf("room for %" PRId64 " of %" PRId64, wanted - lacking, wanted);
}

/* Whether the new pods ask for more than those that they replace, or have fewer nodes to choose from. */
static bool is_more_demanding(const struct cluster *cluster, const struct workload *new, const json_t *live)
{
	AUTO_WORKLOAD struct workload old = { 0 };
	struct err ignored;

	if (workload_from_json(live, new->namespace, &old, &ignored) < 0)
		return true;

	struct pod_resources was = pod_resources_copy(&old.arena, &old.resources);
	struct pod_resources now = pod_resources_copy(&old.arena, &new->resources);
	pod_resources_default(&old.arena, &was);
	pod_resources_default(&old.arena, &now);
	struct resources before = pod_total_requests(&old.arena, &was);
	struct resources after = pod_total_requests(&old.arena, &now);
	for (size_t i = 0; i < after.count; i++)
		if (resource_amount(&after.items[i]) > resources_amount(&before, after.items[i].name))
			return true;

	size_t slots = cluster_node_slots(cluster);
	uint8_t *suited = ARENA_NEW(&old.arena, uint8_t, slots),
		*suits = ARENA_NEW(&old.arena, uint8_t, slots);
	fit_suitable_nodes(cluster, &old, suited);
	fit_suitable_nodes(cluster, new, suits);
	for (size_t slot = 0; slot < slots; slot++)
		if (suited[slot] && !suits[slot])
			return true;
	return false;
}

static void reserve_share(struct plan_item *item, const struct plan_share *share, struct source *source)
{
	const struct workload *workload = &item->workload->workload;
	struct cluster *cluster = source_cluster(source, NULL);
	int32_t added = share->assigned.replicas - share->existing;

	if (share->fit.accuracy == FIT_UNKNOWN)
		return;
	if (share->live && share->assigned.replicas > share->fit.replicas &&
	    is_more_demanding(cluster, workload, share->live))
		rule(item, VERDICT_UNDETERMINED,
		     xasprintf("its pods need more than those in %s, and fit only if these leave enough room",
		               source->name));
	if (added <= 0)
		return;
	if (share->fit.accuracy == FIT_UPPER_BOUND)
		rule(item, VERDICT_UNDETERMINED,
		     xasprintf("the room in %s is only an upper bound (uncounted: %s%s)", source->name,
		               share->fit.uncounted.items[0],
		               share->fit.uncounted.count > 1 ? " and more" : ""));
	fit_reserve(cluster, workload, added);
}

static int divide_item(const struct plan *plan, struct plan_item *item, struct round *round, struct err *err)
{
	const struct manifest_object *object = item->workload->object;
	const char *uid =
		json_string_value(json_object_get(json_object_get(object->json, "metadata"), "uid"));
	int32_t wanted = (int32_t)item->workload->workload.wanted;
	bool duplicated = round->strategy == DIVIDE_DUPLICATED, whole = replicas_indivisible(object);

	if (!duplicated && whole && keep_one(round, uid, err) < 0)
		return -err->code;
	if (!duplicated && completions_left(plan, item) == 0)
		keep_holders(round);

	int64_t lacking = divide_replicas(round->strategy, wanted, uid, round->clusters, round->count);
	if (lacking > 0) {
		AUTO_FREE char *lack = describe_lack(round, wanted, lacking);
		bool sure = item->verdict == VERDICT_FITS || (duplicated && round->count > 0);
		AUTO_FREE char *earlier_reason = TAKE(item->why);

		item->verdict = sure ? VERDICT_NO_ROOM : VERDICT_UNDETERMINED;
		item->why = xasprintf("%s%s%s%s", lack, whole && wanted > 1 ? " in one cluster" : "",
		                      sure ? "" : ", and ", sure ? "" : earlier_reason);
		return 0;
	}
	for (size_t i = 0; i < round->count; i++) {
		struct plan_share *share = round->shares[i];
		bool scales_itself = duplicated && replicas_left_open(object) && !item->workload->overridden;

		share->assigned.replicas =
			scales_itself && share->existing ? share->existing : round->clusters[i].assigned;
	}
	item->divided = true;
	return completions_assign(plan, item, duplicated, err);
}

static int decide_item(const struct plan *plan, struct plan_item *item, enum divide_strategy strategy,
                       const int32_t *weights, struct err *err)
{
	__attribute__((cleanup(round_free))) struct round round = { .strategy = strategy };
	struct source **sources = plan->sources->items;

	if (settle_wanted(plan, item, strategy, err) < 0)
		return -err->code;
	for (size_t i = 0; i < plan->sources->count; i++) {
		count_fitting(item, &item->shares[i], sources[i]);
		if (item->shares[i].fit.accuracy == FIT_UNKNOWN)
			rule(item, VERDICT_UNDETERMINED,
			     xasprintf("%s is unknown: it may have room, or replicas already",
			               sources[i]->name));
	}
	open_round(plan, item, weights, &round);
	if (divide_item(plan, item, &round, err) < 0)
		return -err->code;
	for (size_t i = 0; i < plan->sources->count && item->divided; i++)
		reserve_share(item, &item->shares[i], sources[i]);
	return 0;
}

int plan_decide(struct plan *plan, enum divide_strategy strategy, const int32_t *weights, struct err *err)
{
	for (size_t i = 0; i < plan->count; i++)
		for (size_t j = 0; j < plan->sources->count; j++)
			count_held(&plan->items[i], &plan->items[i].shares[j], plan->sources->items[j]);
	plan->divided = true;
	for (size_t i = 0; i < plan->count; i++) {
		struct plan_item *item = &plan->items[i];
		const struct manifest_object *object = item->workload->object;

		if (decide_item(plan, item, strategy, weights, err) < 0)
			return err_wrap(err, "%s: %s %s", object->origin, object->kind, object->name);
		plan->verdict = MAX(plan->verdict, item->verdict);
		plan->divided &= item->divided;
	}
	return 0;
}
