#include "advice/blockers.h"

#include <inttypes.h>

#include "advice/shapes.h"
#include "capacity/recall.h"

enum {
	EXAMPLES_MAX = 3
};

/* One thing that stops the pod on a node. At most one of the pointers is set. */
struct blocker {
	uint8_t cause;
	const struct finding *finding;
	const struct need *need;
	const struct rule *rule;
};

struct blockers {
	struct blocker items[UINT8_MAX + 1];
	size_t count;
};

struct node_group {
	uint32_t *slots;
	size_t count;
};

/* How far a node is from taking the pod: less of each in turn is nearer. */
struct distance {
	size_t lasting; /* causes that no pod's leaving would end */
	size_t causes;
	double shortfall; /* the missing shares of its needs, summed */
};

static void add_blocker(struct blockers *blockers, struct blocker blocker)
{
	for (size_t i = 0; i < blockers->count; i++)
		if (blockers->items[i].cause == blocker.cause)
			return;
	blockers->items[blockers->count++] = blocker;
}

static uint8_t cause_of(struct query *query, const struct fit_limit *limit)
{
	return query_cause(query, limit->reason, limit->resource, limit->detail);
}

static void find_blockers(struct query *query, uint32_t slot, struct blockers *ret)
{
	ret->count = 0;
	for (size_t i = 0; i < query->finding_count; i++)
		if (!query->findings[i].passes[slot])
			add_blocker(ret, (struct blocker){ query->findings[i].cause,
			                                   .finding = &query->findings[i] });
	for (size_t i = 0; i < query->need_count; i++)
		if (need_free(&query->needs[i], slot) < query->needs[i].amount)
			add_blocker(ret, (struct blocker){ cause_of(query, &query->needs[i].limit),
			                                   .need = &query->needs[i] });
	for (size_t i = 0; i < query->rule_count; i++)
		if (rules_refusing(&query->rules[i], 1, slot))
			add_blocker(ret, (struct blocker){ query->rules[i].cause, .rule = &query->rules[i] });
	for (size_t i = 0; i < query->shared_need_count; i++)
		if (query->shared_needs[i].free < query->shared_needs[i].amount)
			add_blocker(ret, (struct blocker){ cause_of(query, &query->shared_needs[i].limit) });
}

/* -1 unless the need is for a resource. */
static int64_t allocatable_of(const struct query *query, const struct need *need, uint32_t slot)
{
	const struct cluster_column *column = cluster_column(query->cluster, need->name);

	return need->limit.reason != FIT_RESOURCE ? -1 : column ? column->allocatable[slot] : 0;
}

static struct distance distance_of(const struct query *query, uint32_t slot, const struct blockers *blockers)
{
	struct distance distance = { .causes = blockers->count };

	for (const struct blocker *own = blockers->items; own < blockers->items + blockers->count; own++) {
		if (own->finding)
			distance.lasting += finding_is_lasting(query, own->finding) ||
			                    query->causes[own->cause].reason == FIT_VOLUME;
		if (!own->need)
			continue;
		int64_t allocatable = allocatable_of(query, own->need, slot);
		distance.lasting += allocatable >= 0 && allocatable < own->need->amount;
		distance.shortfall += 1 - (double)need_free(own->need, slot) / (double)own->need->amount;
	}
	return distance;
}

static bool is_nearer(const struct distance *a, const struct distance *b)
{
	return (COMPARE(a->lasting, b->lasting) ?: COMPARE(a->causes, b->causes) ?: COMPARE(a->shortfall, b->shortfall)) < 0;
}

/* --- The nearest miss. --- */

/* The first by name of the pods that make a finding fail on a node, or NULL. */
static const char *pod_in_the_way(struct query *query, const struct finding *finding, uint32_t slot)
{
	const struct cluster *cluster = query->cluster;
	const uint32_t *domains = finding->topology_key ? query_domains(query, finding->topology_key) : NULL;
	const char *first = NULL;

	if (!finding->groups || finding_cause(query, finding)->reason == FIT_POD_AFFINITY)
		return NULL;
	INTERN_EACH (pod, &cluster->pods) {
		const struct pod_row *row = pod_row(cluster, pod);
		const char *key = recall_pod_key(cluster, pod);

		if (row->node && finding->groups[row->group] &&
		    (domains ? domains[row->node] == domains[slot] : row->node == slot) && *key &&
		    (!first || strcmp(key, first) < 0))
			first = key;
	}
	return first;
}

static const char *describe_need(struct query *query, const struct need *need, uint32_t slot, json_t *entry)
{
	struct arena *arena = &query->arena;
	int64_t free = need_free(need, slot), allocatable = allocatable_of(query, need, slot);
	const char *unit = allocatable < 0 ? "" : need->name;

	/* What is free of devices is in whole pods, which says nothing new. */
	if (need->limit.reason == FIT_DEVICE)
		return "";
	json_object_set_new(entry, "requested", amount_json(unit, need->amount));
	json_object_set_new(entry, "free", amount_json(unit, free));
	if (allocatable >= 0)
		json_object_set_new(entry, "allocatable", amount_json(unit, allocatable));
	return arena_printf(arena, ": needs %s, and %s%s is free", resource_text(arena, unit, need->amount),
	                    resource_text(arena, unit, free),
	                    allocatable < 0
	                            ? ""
	                            : arena_printf(arena, " of %s", resource_text(arena, unit, allocatable)));
}

static const char *describe(struct query *query, const struct blocker *blocker, uint32_t slot, json_t *entry)
{
	const struct rule *rule = blocker->rule;
	const char *pod = blocker->finding ? pod_in_the_way(query, blocker->finding, slot) : NULL;

	if (blocker->need)
		return describe_need(query, blocker->need, slot, entry);
	if (rule) {
		int64_t skew = rule->pods[rule->domains[slot]] + 1 - rule->min;

		json_object_update_new(entry, json_pack("{sI sI}", "skew", (json_int_t)skew, "maxSkew",
		                                        (json_int_t)rule->max_skew));
		return arena_printf(&query->arena,
		                    ": the skew would be %" PRId64 ", and %" PRId64 " is allowed", skew,
		                    rule->max_skew);
	}
	if (pod)
		json_object_set_new(entry, "pod", pod_json(pod));
	return pod ? arena_printf(&query->arena, ": because of %s", pod) : "";
}

static json_t *write_nearest(struct advice_sheet *sheet, struct query *query, uint32_t slot)
{
	const char *node = cluster_node_name(query->cluster, slot);
	json_t *causes = json_array();
	struct blockers blockers;

	find_blockers(query, slot, &blockers);
	sheet_line(sheet, "The nearest miss is %s:", node);
	for (size_t i = 0; i < blockers.count; i++) {
		const struct fit_limit *cause = &query->causes[blockers.items[i].cause];
		json_t *entry = cause_json(cause);
		const char *numbers = describe(query, &blockers.items[i], slot, entry);

		json_array_append_new(causes, entry);
		sheet_item(sheet, i, blockers.count, "%s%s", fit_limit_text(&query->arena, cause), numbers);
	}
	return json_pack("{so so}", "node", fit_text_json(node), "causes", causes);
}

/* --- The groups. --- */

static int largest_first(const void *left, const void *right, void *cluster)
{
	const struct node_group *a = left, *b = right;

	return COMPARE(b->count, a->count)
	               ?: strcmp(cluster_node_name(cluster, a->slots[0]),
	                         cluster_node_name(cluster, b->slots[0]));
}

static json_t *write_group(struct advice_sheet *sheet, struct query *query, const struct node_group *groups,
                           size_t index, size_t count)
{
	const struct node_group *group = &groups[index];
	struct arena *arena = &query->arena;
	struct strings examples = { 0 }, words = { 0 };
	json_t *causes = json_array();
	struct blockers blockers;

	find_blockers(query, group->slots[0], &blockers);
	for (size_t i = 0; i < MIN(group->count, EXAMPLES_MAX); i++)
		*ARENA_PUSH(arena, examples.items, examples.count) =
			cluster_node_name(query->cluster, group->slots[i]);
	for (size_t i = 0; i < blockers.count; i++) {
		const struct fit_limit *cause = &query->causes[blockers.items[i].cause];

		json_array_append_new(causes, cause_json(cause));
		*ARENA_PUSH(arena, words.items, words.count) = fit_limit_text(arena, cause);
	}
	sheet_item(sheet, index, count, "%s (%s%s): %s", counted(arena, (int64_t)group->count, "node"),
	           joined(arena, &examples), group->count > EXAMPLES_MAX ? ", ..." : "",
	           words.count ? joined(arena, &words) : "nothing stops it");
	return json_pack("{sI so so}", "nodes", (json_int_t)group->count, "examples",
	                 fit_strings_json(&examples), "causes", causes);
}

size_t blockers_explain(struct advice_sheet *sheet, struct query *query)
{
	struct intern signatures = { .row_bytes = 1 };
	struct node_group *groups = NULL;
	struct distance nearest = { SIZE_MAX };
	uint32_t *slots = NULL, nearest_slot = 0;
	size_t node_count = 0, group_count = 0, open = 0;
	json_t *list = json_array();

	for (uint32_t slot = 0; slot < query->slots; slot++)
		if (query->cluster->node_flags[slot])
			*ARENA_PUSH(&query->arena, slots, node_count) = slot;
	sort_nodes(query->cluster, slots, node_count);
	for (size_t i = 0; i < node_count; i++) {
		struct blockers blockers;
		char signature[ARRAY_LEN(blockers.items)];

		find_blockers(query, slots[i], &blockers);
		for (size_t j = 0; j < blockers.count; j++)
			signature[j] = (char)blockers.items[j].cause;
		uint32_t id = intern_hold(&signatures, (struct str){ signature, blockers.count });
		if (id > group_count)
			(void)ARENA_PUSH(&query->arena, groups, group_count);
		*ARENA_PUSH(&query->arena, groups[id - 1].slots, groups[id - 1].count) = slots[i];

		struct distance distance = distance_of(query, slots[i], &blockers);
		open += !blockers.count;
		if (is_nearer(&distance, &nearest)) {
			nearest = distance;
			nearest_slot = slots[i];
		}
	}
	intern_free(&signatures);
	if (group_count) {
		qsort_r(groups, group_count, sizeof(*groups), largest_first, (void *)query->cluster);
		sheet_line(sheet, "By group of nodes:");
	}
	for (size_t i = 0; i < group_count; i++)
		json_array_append_new(list, write_group(sheet, query, groups, i, group_count));
	json_object_set_new(sheet->keys, "nodeGroups", list);
	json_object_set_new(sheet->keys, "nearestMiss",
	                    open || !nearest_slot ? json_null() : write_nearest(sheet, query, nearest_slot));
	return open;
}
