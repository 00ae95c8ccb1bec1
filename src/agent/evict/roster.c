#include "agent/evict/roster.h"

#include "agent/agent.h"

#define ALL_RULES ((1U << EVICT_RULES) - 1)
#define MAX_POLICY_BYTES 4096

bool roster_lists(const struct node_pod *pod)
{
	return pod->batch || (pod->spec && pod->spec->eviction_enabled);
}

bool roster_admitted(const struct node_pod *pod)
{
	return pod_is_live(pod) && pod->cgroup_path;
}

/* koordinator.sh/eviction-policy lists the rules that may take the pod. A malformed one allows none. */
static unsigned barred_rules(const char *annotation)
{
	if (!annotation)
		return 0;
	json_auto_t *names = strlen(annotation) <= MAX_POLICY_BYTES ? json_loads(annotation, 0, NULL) : NULL;
	unsigned barred = ALL_RULES;

	for (size_t i = 0; i < json_array_size(names); i++)
		for (enum evict_rule rule = 0; rule < EVICT_RULES; rule++)
			if (str_is(str_of(json_string_value(json_array_get(names, i))),
			           evict_rule_name(rule)))
				barred &= ~(1U << rule);
	return barred;
}

static void describe(struct evict_pod *entry, const struct node_pod *pod)
{
	const struct pod *spec = pod->spec;

	entry->name = spec->name;
	entry->untouchable = spec->critical;
	entry->opted_in = spec->eviction_enabled;
	entry->bars_rules = barred_rules(spec->eviction_policy);
	entry->spec_priority = spec->priority;
	entry->priority = spec->priority_value;
	entry->eviction_priority = spec->eviction_priority;
	entry->label_priority = spec->sub_priority;
	if (!roster_admitted(pod))
		return;
	for (int resource = 0; resource < AMOUNTS; resource++) {
		entry->request[TIER_BATCH][resource] = spec->demand.batch_request[resource];
		entry->request[TIER_MID][resource] = spec->mid_request[resource];
	}
}

struct roster roster_take(struct evict_api *api, bool fresh_memory, int64_t now_ns)
{
	struct roster roster = { 0 };
	struct node_pod *pod;

	MAP_EACH (pod, &api->agent->pods.by_uid) {
		if (!roster_lists(pod) || (!pod_is_live(pod) && !pod->cgroup_path))
			continue;
		struct standing standing = evict_api_standing(api, pod, now_ns);
		struct evict_pod *entry = VEC_PUSH(&roster.pods);
		struct err err;
		bool gone = !pod->cgroup_path ||
		            (fresh_memory && cgroup_gone(sample_pod_memory(api->agent, pod, &err)));

		*entry = (struct evict_pod){ pod->uid, pod, pod->batch, .leaving = standing.leaving,
			                     .passed_over = standing.passed_over };
		for (int resource = 0; resource < AMOUNTS; resource++)
			entry->used[resource] = gone && standing.leaving ? 0 : pod->used[resource];
		if (pod->spec)
			describe(entry, pod);
	}
	return roster;
}

void roster_free(struct roster *roster)
{
	free(roster->pods.at);
}
