/* Places replicas in the state, so that the next workload does not count their room again. */
#include "capacity/devices/devices.h"
#include "capacity/node_choice.h"
#include "capacity/query.h"
#include "capacity/standing.h"
#include "capacity/volumes/volumes.h"

static void bind(struct cluster *cluster, struct query *query, const int32_t *counts)
{
	const struct workload *pod = &query->pod;
	AUTO_POD_TRAITS struct pod_traits traits = POD_TRAITS(pod->namespace);
	struct quota_line *lines;
	size_t line_count = quota_lines(query, &lines);
	int64_t replicas = 0;

	volumes_reserve(cluster, query, counts, &traits.facets[FACET_VOLUMES]);
	devices_reserve(cluster, query, counts, &traits.facets[FACET_DEVICES]);
	standing_pack_reserved(&traits.facets[FACET_STANDING], query);
	arena_reset(&cluster->scratch);
	traits.host_ports = pod->host_ports;
	traits.anti_affinity = pod->anti_affinity;
	for (size_t i = 0; i < pod->labels.count; i++) {
		struct label label = pod->labels.items[i];

		/* The next workload's revision is another one. */
		if (strcmp(label.value, LABEL_PER_REVISION) == 0)
			label.value = "(reserved)";
		*ARENA_PUSH(&cluster->scratch, traits.labels.items, traits.labels.count) = label;
	}
	pods_reserve(cluster, &traits, query->requests, counts);
	for (size_t slot = 0; slot < query->slots; slot++)
		replicas += counts[slot];
	quota_charge(cluster, pod->namespace, lines, line_count, replicas);
	if (replicas > 0)
		quota_charge_objects(cluster, query);
}

int64_t fit_reserve(struct cluster *cluster, const struct workload *workload, int64_t replicas)
{
	AUTO_QUERY struct query query;
	const struct quota_line *line;
	const struct shared_need *need;
	struct quota_line *lines;

	query_begin(&query, cluster, workload);
	size_t line_count = quota_lines(&query, &lines);
	if (query.refusal.reason)
		return 0;
	query_filter(&query);
	count_replicas(&query); /* which chooses the domain for replicas that gather */

	int32_t *counts = ARENA_NEW(&query.arena, int32_t, query.slots);
	int64_t by_quota = quota_room(lines, line_count, &line), by_need = query_shared_room(&query, &need);
	struct node_choice choice = { query.rules, query.rule_count, query.fitting, query.slots };
	int64_t allowed = MIN(replicas, MIN(by_quota, by_need));
	int64_t placed = volumes_tie_ordinals(&query) ? volumes_choose_nodes(&query, allowed, counts)
	                                              : choose_nodes(&choice, allowed, counts);
	bind(cluster, &query, counts);
	return placed;
}

void fit_reserve_on(struct cluster *cluster, const struct workload *workload, const int32_t *counts)
{
	AUTO_QUERY struct query query;

	query_begin(&query, cluster, workload);
	query_filter(&query);
	bind(cluster, &query, counts);
}
