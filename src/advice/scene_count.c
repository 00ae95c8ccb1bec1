/*
 * Each replica that finds no room preempts just enough for itself, until no node would take one even without
 * its residents. So a node ends with as many replicas as it holds without them, whatever the order. That
 * fails only where a victim on one node matters to another, and there the count is an upper bound.
 */
#include "advice/scene.h"
#include "capacity/recall.h"

static void leave_to_order(struct query *query, const char *why)
{
	query_leave_out(query, UNCOUNTED_SCHEDULING_ORDER, why);
}

static int32_t residents_counted(const struct scene *scene, const struct tally *tally, size_t slot)
{
	int32_t count = 0;

	RESIDENT_EACH(resident, scene, slot)
	count += tally_counts(tally, resident);
	return count;
}

static int32_t *per_domain(struct query *query)
{
	return ARENA_NEW(&query->arena, int32_t,
	                 intern_bound(&query->cluster->node_labels.values) + query->slots);
}

static bool has_room_without_residents(const struct scene *scene, size_t slot)
{
	for (size_t i = 0; i < scene->need_count; i++) {
		const struct need *need = &scene->needs[i];
		int64_t free = need->free ? need->free[slot] : 0;

		RESIDENT_EACH(resident, scene, slot)
		free = add_saturating(free, resident->frees[i]);
		if (free < need->amount)
			return false;
	}
	return true;
}

/* The scheduler keeps a node's host ports as a set. Where two pods hold one, which no kubelet would allow, it
 * takes the port to be free as soon as either is gone. */
static bool may_forget_port(struct scene *scene, const struct tally *tally, size_t slot)
{
	int32_t residents = finding_cause(&scene->query, tally->finding)->reason == FIT_HOST_PORT
	                            ? residents_counted(scene, tally, slot)
	                            : 0;

	if (!residents || residents == tally->pods[slot])
		return false;
	scene->forgets_ports = true;
	leave_to_order(&scene->query, "two pods hold one host port on a node, and only one can be preempted");
	return true;
}

/* Victims come from one node, so a domain opens only if one node has all the pods that close it, and takes a
 * replica once they are gone. Another rule may keep it from doing so. */
static const uint8_t *passes_apart(struct scene *scene, const struct tally *tally)
{
	struct query *query = &scene->query;
	uint8_t *passes = ARENA_NEW(&query->arena, uint8_t, query->slots);
	bool only_rule = scene->tally_count == 1 && !scene->rule_count && !query->gathering_count;
	int32_t *opener = per_domain(query);

	for (size_t slot = 0; slot < query->slots; slot++) {
		uint32_t domain = tally->domains[slot];

		if (scene->open[slot] && tally->pods[domain] &&
		    residents_counted(scene, tally, slot) == tally->pods[domain] &&
		    has_room_without_residents(scene, slot))
			opener[domain] = (int32_t)slot;
	}
	for (size_t slot = 0; slot < query->slots; slot++) {
		size_t by = (size_t)opener[tally->domains[slot]];

		passes[slot] = tally->finding->passes[slot] || by || may_forget_port(scene, tally, slot);
		if (by && by != slot && scene->open[slot] && !only_rule)
			leave_to_order(query, "some nodes take replicas only after a pod on another node has "
			                      "been preempted");
	}
	if (finding_is_exclusive_claim(query, tally->finding))
		query_need_shared(query, (struct shared_need){ "the claim", 1, 1,
		                                               *finding_cause(query, tally->finding) });
	return passes;
}

/* The scheduler lifts all residents before it tries a node, so it never preempts on one whose residents are
 * the only pods that the replicas must be near. Clears those nodes in `preempting`. */
static void mind_affinity(struct scene *scene, const struct tally *tally, uint8_t *preempting)
{
	struct query *query = &scene->query;
	int32_t *at_risk = per_domain(query);

	for (size_t slot = 0; slot < query->slots; slot++) {
		int32_t own = scene->open[slot] ? residents_counted(scene, tally, slot) : 0;

		if (own && own == tally->pods[tally->domains[slot]] && !scene->self_affine)
			preempting[slot] = 0;
		else
			at_risk[tally->domains[slot]] += own;
	}
	for (size_t slot = 0; slot < query->slots; slot++) {
		uint32_t domain = tally->domains[slot];

		if (domain && at_risk[domain] && at_risk[domain] == tally->pods[domain])
			leave_to_order(
				query,
				"the pods that the replicas must be near could be preempted themselves");
	}
}

static const uint8_t *passes_with_preemption(struct scene *scene, size_t index)
{
	const struct finding *finding = &scene->query.findings[index];

	for (const struct tally *tally = scene->tallies; tally && tally < scene->tallies + scene->tally_count;
	     tally++)
		if (tally->finding == finding && tally->kind == TALLY_APART)
			return passes_apart(scene, tally);
	return scene->loose[index] ? NULL : finding->passes;
}

static bool holds_devices(const struct scene *scene, size_t slot)
{
	RESIDENT_EACH(resident, scene, slot)
	if (pod_row(scene->query.cluster, resident->pod)->facets[FACET_DEVICES])
		return true;
	return false;
}

/* How many replicas a node takes with no victim, by its needs alone. */
static int64_t plain_room(const struct need *needs, size_t count, size_t slot)
{
	int64_t room = INT32_MAX;

	for (size_t i = 0; i < count; i++)
		room = MIN(room, need_free(&needs[i], slot) / needs[i].amount);
	return room;
}

static void credit_needs(struct scene *scene, const uint8_t *preempting)
{
	struct query *query = &scene->query;
	const struct need *needs = scene->needs;
	const size_t count = scene->need_count;

	query->needs = NULL;
	query->need_count = 0;
	for (size_t i = 0; i < count; i++) {
		struct need need = needs[i];
		int64_t *credited = ARENA_NEW(&query->arena, int64_t, query->slots);

		for (size_t slot = 0; need.free && slot < query->slots; slot++) {
			credited[slot] = need.free[slot];
			if (!preempting[slot])
				continue;
			RESIDENT_EACH(resident, scene, slot)
			credited[slot] = add_saturating(credited[slot], resident->frees[i]);
			/* Nothing is preempted for its devices, but a victim of another shortage gives them
			 * back. */
			if (need.limit.reason == FIT_DEVICE && query->fitting[slot] &&
			    holds_devices(scene, slot) &&
			    (scene->tally_count ||
			     plain_room(needs, count, slot) < need.free[slot] / need.amount) &&
			    need.free[slot] >= need.amount) {
				credited[slot] = INT64_MAX;
				leave_to_order(
					query,
					"victims may give back devices, which further replicas could use");
			}
		}
		need.free = credited;
		query_need(query, need);
	}
}

/* A spread that counts residents changes as they go, in ways that depend on the order. */
static void drop_spreads_of_residents(struct scene *scene)
{
	struct query *query = &scene->query;
	struct rule *kept = NULL;
	size_t count = 0;

	for (size_t i = 0; i < query->rule_count; i++)
		for (size_t j = 0; j < scene->rule_count; j++)
			if (scene->rules[j].counted == query->rules[i].counted)
				*ARENA_PUSH(&query->arena, kept, count) = query->rules[i];
	if (count < query->rule_count || memchr(scene->loose, 1, query->finding_count))
		leave_to_order(
			query,
			"a topology spread, or several volumes, depend on pods that could be preempted");
	query->rules = kept;
	query->rule_count = count;
}

static void narrow(struct scene *scene, bool before_needs)
{
	struct query *query = &scene->query;

	for (size_t i = 0; i < query->finding_count; i++) {
		if ((finding_cause(query, &query->findings[i])->reason < FIT_RESOURCE) != before_needs)
			continue;
		const uint8_t *passes = passes_with_preemption(scene, i);
		if (passes)
			query_narrow(query, passes, query->findings[i].cause);
	}
}

static bool has_resident_of_namespace(const struct scene *scene)
{
	const struct query *query = &scene->query;
	AUTO_FREE char *prefix = xasprintf("%s/", query->pod.namespace);

	for (size_t slot = 0; slot < query->slots; slot++)
		RESIDENT_EACH(resident, scene, slot)
	if (query->fitting[slot] && str_starts(str_of(recall_pod_key(query->cluster, resident->pod)), prefix))
		return true;
	return false;
}

/* Quota is checked when a pod is created, and so before it can preempt. But once a replica has preempted a
 * pod of its own namespace, that pod's share is free for the next. */
static bool quota_may_grow(const struct scene *scene, int64_t by_quota)
{
	int64_t room = 0;

	for (size_t slot = 0; slot < scene->query.slots; slot++)
		room += scene->query.fitting[slot];
	return by_quota && by_quota < room && has_resident_of_namespace(scene);
}

static void count_preempting(struct scene *scene, const struct fit *plain, struct fit *ret)
{
	struct query *query = &scene->query;
	uint8_t *preempting = memset(ARENA_NEW(&query->arena, uint8_t, query->slots), 1, query->slots);
	const struct quota_line *tightest;
	struct quota_line *lines;
	size_t line_count = quota_lines(query, &lines);
	int64_t by_quota = quota_room(lines, line_count, &tightest);

	for (size_t i = 0; i < scene->tally_count; i++)
		if (scene->tallies[i].kind == TALLY_NEAR)
			mind_affinity(scene, &scene->tallies[i], preempting);
	query->surveying = false;
	narrow(scene, true);
	credit_needs(scene, preempting);
	narrow(scene, false);
	drop_spreads_of_residents(scene);
	if (plain->certain < by_quota && quota_may_grow(scene, by_quota)) {
		leave_to_order(
			query,
			"victims in its own namespace give back quota, which further replicas could use");
		line_count = 0;
	}
	query_conclude(query, lines, line_count, ret);
	ret->certain = MAX(ret->certain, MIN(plain->certain, ret->replicas));
}

void scene_count(struct scene *scene, struct fit *ret)
{
	AUTO_FIT struct fit plain = { 0 };

	if (!scene->first[scene->query.slots] && !query_lacks(&scene->query, KIND_PRIORITY_CLASS)) {
		fit_count(scene->query.cluster, scene->workload, ret);
		return;
	}
	fit_count_only(scene->query.cluster, scene->workload, &plain);
	count_preempting(scene, &plain, ret);
}
