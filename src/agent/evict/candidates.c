#include "agent/evict/candidates.h"

#include "agent/context.h"

#define ALL_RULES ((1U << EVICT_RULES) - 1)
#define MAX_POLICY_BYTES 4096

bool pod_is_admitted(const struct node_pod *pod)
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
	if (!pod_is_admitted(pod))
		return;
	for (int resource = 0; resource < AMOUNTS; resource++) {
		entry->request[TIER_BATCH][resource] = spec->demand.batch_request[resource];
		entry->request[TIER_MID][resource] = spec->mid_request[resource];
	}
}

struct candidates candidates_list(struct evict_api *api, const struct memory_scope *scope, int64_t now_ns)
{
	struct candidates candidates = { 0 };
	struct node_pod *pod;

	MAP_EACH (pod, &api->context->view->pods.by_uid) {
		if (!pod_is_evictable(pod) || (!pod_is_live(pod) && !pod->cgroup_path) ||
		    !scope_holds(scope, pod))
			continue;
		struct eviction_state state = evict_api_state(api, pod, now_ns);
		struct evict_pod *entry = VEC_PUSH(&candidates.pods);

		*entry = (struct evict_pod){ pod->uid, pod, pod->batch, .leaving = state.leaving,
			                     .passed_over = state.passed_over };
		if (!state.leaving || (pod->cgroup_path && !pod->cgroup_gone)) {
			entry->used[AMOUNT_CPU] = pod->used[AMOUNT_CPU];
			entry->used[AMOUNT_MEMORY] = pod->unreclaimable_bytes;
		}
		if (pod->spec)
			describe(entry, pod);
	}
	return candidates;
}

void candidates_free(struct candidates *candidates)
{
	free(candidates->pods.at);
}
