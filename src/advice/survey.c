#include "advice/survey.h"

#include "capacity/recall.h"

#define CORDON_TAINT ((struct taint){ "node.kubernetes.io/unschedulable", "", "NoSchedule" })

static uint8_t *add_finding(struct query *query, uint8_t cause)
{
	uint8_t *passes = memset(ARENA_NEW(&query->arena, uint8_t, query->slots), 1, query->slots);

	*ARENA_PUSH(&query->arena, query->findings, query->finding_count) = (struct finding){ cause, passes };
	return passes;
}

static void find_cordons(struct query *query)
{
	if (query->pod.node_name || taint_tolerated(&CORDON_TAINT, &query->pod.tolerations))
		return;
	uint8_t *passes = add_finding(query, query_cause(query, FIT_CORDON, NULL, NULL));
	for (size_t slot = 0; slot < query->slots; slot++)
		passes[slot] = !(query->cluster->node_flags[slot] & NODE_CORDONED);
}

static void find_taints(struct query *query)
{
	const struct cluster *cluster = query->cluster;
	uint8_t *by_cause[UINT8_MAX + 1] = { 0 };
	AUTO_ARENA struct arena arena = { 0 };

	for (size_t slot = 0; slot < query->slots; slot++) {
		if (query->tolerated[slot])
			continue;
		arena_reset(&arena);
		struct taints taints = recall_taints(&arena, cluster, cluster->node_taints[slot]);
		for (size_t i = 0; i < taints.count; i++) {
			const struct taint *taint = &taints.items[i];
			bool mirrors_cordon = cluster->node_flags[slot] & NODE_CORDONED &&
			                      strcmp(taint->key, CORDON_TAINT.key) == 0 &&
			                      strcmp(taint->effect, CORDON_TAINT.effect) == 0 &&
			                      !*taint->value;

			if (mirrors_cordon || taint_tolerated(taint, &query->pod.tolerations) ||
			    (query->pod.node_name && strcmp(taint->effect, "NoExecute") != 0))
				continue;
			uint8_t cause = query_cause(query, FIT_TAINT, NULL, taint->key);
			by_cause[cause] = by_cause[cause] ?: add_finding(query, cause);
			by_cause[cause][slot] = 0;
		}
	}
}

static int in_filter_order(const void *left, const void *right, void *query)
{
	const struct finding *a = left, *b = right;

	return COMPARE(finding_cause(query, a)->reason, finding_cause(query, b)->reason)
	               ?: COMPARE(a->cause, b->cause);
}

void survey_begin(struct query *query, const struct cluster *cluster, const struct workload *workload)
{
	query_begin(query, cluster, workload);
	if (query->refusal.reason)
		return;
	query->surveying = true;
	query_filter(query);
	find_cordons(query);
	find_taints(query);
	if (query->finding_count)
		qsort_r(query->findings, query->finding_count, sizeof(*query->findings), in_filter_order,
		        query);
}

bool finding_is_lasting(const struct query *query, const struct finding *finding)
{
	const struct fit_limit *cause = finding_cause(query, finding);

	if (cause->reason == FIT_TAINT)
		return !cause->detail || !taint_is_transient(cause->detail);
	return cause->reason == FIT_NODE_NAME || cause->reason == FIT_NODE_SELECTOR ||
	       cause->reason == FIT_NODE_AFFINITY || cause->reason == FIT_NODE_FEATURE;
}

uint8_t *survey_suitable(struct query *query)
{
	uint8_t *suitable = ARENA_NEW(&query->arena, uint8_t, query->slots);

	for (size_t slot = 0; slot < query->slots && !query->refusal.reason; slot++)
		suitable[slot] = query->cluster->node_flags[slot] & NODE_PRESENT;
	for (size_t i = 0; i < query->finding_count; i++)
		if (finding_is_lasting(query, &query->findings[i]))
			for (size_t slot = 0; slot < query->slots; slot++)
				suitable[slot] &= query->findings[i].passes[slot];
	for (size_t i = 0; i < query->need_count; i++) {
		const struct need *need = &query->needs[i];
		const struct cluster_column *column =
			need->limit.reason == FIT_RESOURCE
				? cluster_column_of(&query->arena, query->cluster, need->name)
				: NULL;

		/* Where devices stand in for a resource, more is free than the column has. */
		for (size_t slot = 0; need->limit.reason == FIT_RESOURCE && slot < query->slots; slot++)
			suitable[slot] &= MAX(column ? column->allocatable[slot] : 0,
			                      need_free(need, slot)) >= need->amount;
	}
	return suitable;
}

int64_t survey_room(const struct query *query, size_t slot)
{
	int64_t room = query->cluster->node_flags[slot] && !query->refusal.reason ? INT32_MAX : 0;

	for (size_t i = 0; i < query->finding_count; i++)
		room *= query->findings[i].passes[slot];
	for (size_t i = 0; i < query->need_count; i++)
		room = MIN(room, need_free(&query->needs[i], slot) / query->needs[i].amount);
	return room;
}
