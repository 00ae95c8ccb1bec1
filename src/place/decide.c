#include "place/decide.h"

#include <inttypes.h>

#include "place/held.h"
#include "place/rollout.h"
#include "place/round.h"

enum {
	REORDERINGS_MAX = 4
};

struct attempt {
	struct plan *plan;
	enum divide_strategy strategy;
	const int32_t *weights;
	enum site_mode mode;
	/* For each item and source, how many bound pods to take as gone from the start. Or NULL. */
	const size_t *released;
};

static int settle_wanted(const struct attempt *attempt, struct plan_item *item, struct err *err)
{
	const struct manifest_object *object = item->workload->object;
	int64_t completions = replicas_portion(object, object->json).completions, held = 0;

	item->wanted = job_pods(&item->workload->job);
	if (item->packed)
		return 0;
	for (size_t i = 0; i < attempt->plan->sources->count; i++)
		held += item->shares[i].existing;
	/* Whoever leaves the count to an autoscaler does not mean to go back to one replica. */
	if (replicas_left_open(item->workload) && held > 0 && attempt->strategy != DIVIDE_DUPLICATED)
		item->wanted = MIN(held, INT32_MAX);
	if (is_native(object, "Pod") && item->wanted != 1)
		return err_set(err, EINVAL, "a Pod is one replica; use a Deployment or a Job");
	if (completions >= 0 && item->wanted > completions)
		return err_set(err, EINVAL,
		               "it has %" PRId64 " completions, so it cannot run %" PRId64 " pods",
		               completions, item->wanted);
	return 0;
}

static int count_held(const struct attempt *attempt, struct site *sites, struct plan_item *item,
                      struct err *err)
{
	const struct plan *plan = attempt->plan;
	size_t count = plan->sources->count, first = (size_t)(item - plan->items) * count;

	for (size_t i = 0; i < count; i++) {
		held_count(plan, item, i, &sites[i]);
		if (attempt->released && attempt->released[first + i])
			held_release(item, i, &sites[i],
			             MIN(attempt->released[first + i], item->shares[i].bound.count));
	}
	return settle_wanted(attempt, item, err);
}

/* An object whose pods are not known goes where the workloads go, as other objects do. */
static void follow_others(const struct round *round)
{
	const struct plan *plan = round->plan;
	struct plan_item *item = round->item;
	bool all = plan->sources->count == 1 || round->strategy == DIVIDE_DUPLICATED;

	for (size_t i = 0; i < plan->sources->count; i++) {
		bool chosen = all;

		for (size_t j = 0; j < plan->count && !chosen; j++)
			chosen = plan->items[j].shares[i].chosen;
		item->shares[i].chosen = chosen && holding_is_known(plan, item, i);
		item->divided |= item->shares[i].chosen;
		round_ask(round, i);
	}
	plan_rule(item, VERDICT_UNDETERMINED, "%s", item->workload->job.unknown);
}

static int decide_item(const struct round *round, struct err *err)
{
	for (size_t i = 0; i < round->plan->sources->count; i++)
		if (!holding_is_known(round->plan, round->item, i))
			plan_rule(round->item, VERDICT_UNDETERMINED,
			          "%s is unknown: it may have room, or replicas already",
			          round_name(round, i));
	return round->item->packed ? packed_decide(round, err) : counted_decide(round, err);
}

static bool has_update(const struct plan *plan)
{
	for (size_t i = 0; i < plan->count; i++)
		for (size_t j = 0; j < plan->sources->count; j++)
			if (plan->items[i].shares[j].replaces)
				return true;
	return false;
}

static int fail_at(const struct plan_item *item, struct err *err)
{
	const struct manifest_object *object = item->workload->object;

	return err_wrap(err, "%s: %s %s", object->origin, object->kind, object->name);
}

/* Updates come last: all that the file adds may be there before an old pod has gone. */
static void play_updates(const struct plan *plan, struct site *sites)
{
	for (size_t i = 0; i < plan->count; i++) {
		struct plan_item *item = plan->order[i];

		for (size_t j = 0; j < plan->sources->count && item->divided && !item->packed; j++)
			if (item->shares[j].replaces)
				rollout_play(&sites[j], item, j, plan->sources->items[j]->name);
		for (size_t j = 0; j < plan->sources->count && !item->divided; j++)
			item->shares[j].assigned.replicas = item->shares[j].existing;
	}
}

static int decide_on(const struct attempt *attempt, struct site *sites, struct err *err)
{
	struct plan *plan = attempt->plan;
	struct round round = { plan, sites, attempt->strategy, attempt->weights };

	for (size_t i = 0; i < plan->count; i++)
		if (count_held(attempt, sites, &plan->items[i], err) < 0)
			return fail_at(&plan->items[i], err);
	for (size_t i = 0; i < plan->count; i++)
		for (size_t j = 0; j < plan->sources->count; j++)
			held_reserve(plan->order[i], j, &sites[j]);
	for (size_t i = 0; i < plan->count; i++) {
		round.item = plan->order[i];
		round.is_last = i + 1 == plan->count && !has_update(plan);
		if (!round.item->follows && decide_item(&round, err) < 0)
			return fail_at(round.item, err);
	}
	play_updates(plan, sites);
	for (round.item = plan->items; round.item < plan->items + plan->count; round.item++)
		if (round.item->follows)
			follow_others(&round);
	return 0;
}

/* Decides the whole plan anew, in its `order`. Returns how many workloads are crowded out. */
static int try(const struct attempt *attempt, struct err *err)
{
	struct plan *plan = attempt->plan;
	size_t count = plan->sources->count;
	AUTO_FREE struct site *sites = xcalloc(count, sizeof(*sites));
	int crowded = 0;

	plan_reset(plan);
	for (size_t i = 0; i < count; i++)
		site_open(&sites[i], source_cluster(plan->sources->items[i], NULL), attempt->mode);
	int r = decide_on(attempt, sites, err);
	for (size_t i = 0; i < count; i++)
		site_close(&sites[i]);
	for (size_t i = 0; i < plan->count; i++)
		crowded += plan->items[i].crowded;
	return r < 0 ? r : crowded;
}

/* Lets the workloads that found no room go first. Returns as `try` does. */
static int try_other_orders(struct attempt attempt, struct err *err)
{
	struct plan *plan = attempt.plan;
	int crowded = 1;

	/* One that has no room even as the first has none in any order. */
	for (int i = 0; i < REORDERINGS_MAX && crowded > 0 && !plan->order[0]->crowded; i++) {
		AUTO_FREE struct plan_item **before =
			xmemdup(plan->order, plan->count, sizeof(struct plan_item *));
		size_t next = 0;

		for (int first = 1; first >= 0; first--)
			for (size_t j = 0; j < plan->count; j++)
				if (before[j]->crowded == first)
					plan->order[next++] = before[j];
		crowded = try(&attempt, err);
	}
	if (crowded <= 0 || plan->order[0]->crowded)
		return crowded;
	attempt.mode = SITE_REARRANGING;
	return try(&attempt, err);
}

static int try_file_order(struct attempt attempt, enum site_mode mode, struct err *err)
{
	for (size_t i = 0; i < attempt.plan->count; i++)
		attempt.plan->order[i] = &attempt.plan->items[i];
	attempt.mode = mode;
	return try(&attempt, err);
}

/* Notes the pods that the plan scales down or replaces. Returns a workload of which it is open which pods go
 * and when, or NULL. */
static const struct plan_item *find_releases(const struct plan *plan, size_t *released, bool *ret_any)
{
	const struct plan_item *open = NULL;

	for (const struct plan_item *item = plan->items; item < plan->items + plan->count; item++) {
		for (const struct plan_share *share = item->shares;
		     share < item->shares + plan->sources->count; share++, released++) {
			size_t bound = share->bound.count,
			       staying = share->replaces ? 0 : (size_t)share->assigned.replicas;

			if (item->packed || !item->divided || staying >= bound)
				continue;
			*released = bound - staying;
			*ret_any = true;
			if (share->assigned.replicas > 0 && (share->replaces || !share->bound.on_one_node))
				open = item;
		}
	}
	return open;
}

/* Tries again with the room that other workloads of the file give up. */
static int try_released(struct attempt attempt, int crowded, struct err *err)
{
	struct plan *plan = attempt.plan;
	AUTO_FREE size_t *released = xcalloc(plan->count * plan->sources->count, sizeof(*released));
	AUTO_FREE bool *needed = xcalloc(plan->count, sizeof(*needed));
	bool any = false;
	const struct plan_item *open = find_releases(plan, released, &any);

	if (!any)
		return crowded;
	for (size_t i = 0; i < plan->count; i++)
		needed[i] = plan->items[i].crowded;
	attempt.released = released;
	crowded = try_file_order(attempt, SITE_REARRANGING, err);
	for (size_t i = 0; i < plan->count && open; i++)
		if (needed[i])
			plan_rule(
				&plan->items[i], VERDICT_UNDETERMINED,
				"it needs room that %s %s gives up, and that depends on which of its pods go",
				open->workload->object->kind, open->workload->object->name);
	return crowded;
}

int plan_decide(struct plan *plan, enum divide_strategy strategy, const int32_t *weights, struct err *err)
{
	const struct attempt attempt = { plan, strategy, weights, SITE_COPY };

	held_read(plan);

	int crowded = try_file_order(attempt, plan->count == 1 ? SITE_IN_PLACE : SITE_COPY, err);
	if (crowded > 0 && plan->count > 1) {
		/* If no order helps, the report is of the file's. */
		crowded = try_other_orders(attempt, err);
		if (crowded != 0)
			crowded = try_file_order(attempt, SITE_REARRANGING, err);
		if (crowded > 0)
			crowded = try_released(attempt, crowded, err);
	}
	plan->verdict = VERDICT_YES;
	plan->divided = true;
	for (size_t i = 0; i < plan->count; i++) {
		plan->verdict = MIN(plan->verdict, plan->items[i].verdict);
		plan->divided &= plan->items[i].divided;
	}
	return MIN(crowded, 0);
}
