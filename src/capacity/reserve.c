/* Places replicas in the state, so that the next workload does not count their room again. */
#include "capacity/query.h"

/* The room that each node has left stands in for the scheduler's preference for the least allocated. */
static int64_t choose_nodes(struct query *query, int64_t replicas, int32_t *counts)
{
	int64_t placed = 0;

	while (placed < replicas) {
		int32_t most = 0;

		for (uint32_t slot = 0; slot < query->slots; slot++)
			if (query->fitting[slot] > most &&
			    !rules_refusing(query->rules, query->rule_count, slot))
				most = query->fitting[slot];
		if (!most)
			break;
		for (uint32_t slot = 0; slot < query->slots && placed < replicas; slot++) {
			if (query->fitting[slot] >= most &&
			    !rules_refusing(query->rules, query->rule_count, slot)) {
				rules_place(query->rules, query->rule_count, slot);
				query->fitting[slot]--;
				counts[slot]++;
				placed++;
			}
		}
	}
	return placed;
}

static struct pod_traits traits_of(struct arena *arena, const struct workload *pod)
{
	struct pod_traits traits = {
		.namespace = pod->namespace,
		.host_ports = pod->host_ports,
		.anti_affinity = pod->anti_affinity,
	};

	for (size_t i = 0; i < pod->labels.count; i++) {
		struct label label = pod->labels.items[i];

		/* The next workload's revision is another one. */
		if (strcmp(label.value, LABEL_PER_REVISION) == 0)
			label.value = "(reserved)";
		*ARENA_PUSH(arena, traits.labels.items, traits.labels.count) = label;
	}
	return traits;
}

int64_t fit_reserve(struct cluster *cluster, const struct workload *workload, int64_t replicas)
{
	AUTO_QUERY struct query query;
	const struct quota_line *tightest;
	struct quota_line *lines;

	query_begin(&query, cluster, workload);
	size_t line_count = quota_lines(&query, &lines);
	if (query.refusal.reason)
		return 0;
	filter_nodes(&query);
	limit_by_resources(&query);
	filter_by_pods(&query);
	count_replicas(&query); /* which chooses the domain for replicas that gather */

	int32_t *counts = ARENA_NEW(&query.arena, int32_t, query.slots);
	int64_t allowed = quota_room(lines, line_count, &tightest);
	int64_t placed = choose_nodes(&query, MIN(replicas, allowed), counts);
	arena_reset(&cluster->scratch);
	struct pod_traits traits = traits_of(&cluster->scratch, &query.pod);
	pods_reserve(cluster, &traits, query.requests, counts);
	quota_charge(cluster, query.pod.namespace, lines, line_count, placed);
	return placed;
}
