#include "capacity/query.h"

#include "capacity/devices/devices.h"
#include "capacity/volumes/volumes.h"

enum {
	CAUSES_MAX = UINT8_MAX + 1,
	/* From here on causes lose their resource and detail, which leaves a place for every reason. */
	CAUSES_DETAILED = CAUSES_MAX - FIT_REASON_END,
	DETAILS_MAX = 16,
};

void query_begin(struct query *query, const struct cluster *cluster, const struct workload *workload)
{
	*query = (struct query){ .cluster = cluster, .pod = *workload, .slots = cluster_node_slots(cluster) };
	query->sure_up_to = INT64_MAX;
	query->pod.arena = (struct arena){ 0 };
	query->pod.namespace = workload->namespace ?: "";
	while (query->cause_count < BLAME_FIRST)
		(void)ARENA_PUSH(&query->arena, query->causes, query->cause_count);
	if (*cluster->doubt)
		query_leave_out(query, UNCOUNTED_MIXED_SNAPSHOT, cluster->doubt);
	admit(query);
}

static void open_all_nodes(struct query *query)
{
	for (size_t slot = 0; slot < query->slots; slot++) {
		bool present = query->cluster->node_flags[slot] & NODE_PRESENT;

		query->blame[slot] = present ? BLAME_NONE : BLAME_NO_NODE;
		query->fitting[slot] = present ? INT32_MAX : 0;
	}
}

void query_filter(struct query *query)
{
	filter_nodes(query);
	if (query->surveying)
		open_all_nodes(query);
	limit_by_resources(query);
	limit_by_volumes(query);
	filter_by_pods(query);
	limit_by_devices(query);
	weigh_doubts(query);
}

static void add_sentence(struct query *query, struct strings *list, const char *sentence)
{
	if (sentence && list->count < DETAILS_MAX && !strings_contain(list, sentence))
		*ARENA_PUSH(&query->arena, list->items, list->count) = arena_strdup(&query->arena, sentence);
}

void query_leave_out_beyond(struct query *query, int64_t replicas, const char *name, const char *detail)
{
	query->sure_up_to = MIN(query->sure_up_to, replicas);
	if (!strings_contain(&query->uncounted, name))
		*ARENA_PUSH(&query->arena, query->uncounted.items, query->uncounted.count) = name;
	add_sentence(query, &query->uncounted_details, detail);
}

void query_leave_out(struct query *query, const char *name, const char *detail)
{
	query_leave_out_beyond(query, 0, name, detail);
}

void query_warn(struct query *query, const char *warning)
{
	add_sentence(query, &query->warnings, warning);
}

bool query_left_out(const struct query *query, const char *name)
{
	return strings_contain(&query->uncounted, name);
}

void query_free(struct query *query)
{
	arena_free(&query->arena);
}

void query_refuse(struct query *query, enum fit_reason reason, const char *resource, const char *detail)
{
	if (!query->refusal.reason)
		query->refusal = (struct fit_limit){ reason, resource, detail };
}

uint8_t query_cause(struct query *query, enum fit_reason reason, const char *resource, const char *detail)
{
	for (;;) {
		for (size_t i = BLAME_FIRST; i < query->cause_count; i++) {
			const struct fit_limit *cause = &query->causes[i];

			if (cause->reason == reason && str_equal(str_of(cause->resource), str_of(resource)) &&
			    str_equal(str_of(cause->detail), str_of(detail)))
				return (uint8_t)i;
		}
		if (query->cause_count < CAUSES_DETAILED || (!resource && !detail))
			break;
		resource = detail = NULL;
	}
	*ARENA_PUSH(&query->arena, query->causes, query->cause_count) =
		(struct fit_limit){ reason, resource, detail };
	return (uint8_t)(query->cause_count - 1);
}

static const uint8_t *keep_mask(struct query *query, const uint8_t *mask, size_t count)
{
	return mask ? memcpy(ARENA_NEW(&query->arena, uint8_t, count), mask, count) : NULL;
}

void query_narrow(struct query *query, const uint8_t *mask, uint8_t cause)
{
	query_narrow_by_pods(query, mask, cause, NULL, NULL);
}

void query_narrow_by_pods(struct query *query, const uint8_t *mask, uint8_t cause, const uint8_t *groups,
                          const char *topology_key)
{
	uint8_t *blame = query->blame;
	int32_t *fitting = query->fitting;

	if (query->surveying) {
		*ARENA_PUSH(&query->arena, query->findings, query->finding_count) =
			(struct finding){ cause, keep_mask(query, mask, query->slots),
			                  keep_mask(query, groups, intern_bound(&query->cluster->groups)),
			                  topology_key };
		return;
	}
	/* Without a branch: which nodes match is as good as random. */
	for (size_t slot = 0, slots = query->slots; slot < slots; slot++) {
		int32_t dropped = -((fitting[slot] > 0) & !(mask[slot] | blame[slot]));

		blame[slot] |= cause & dropped;
		fitting[slot] &= ~dropped;
	}
}
