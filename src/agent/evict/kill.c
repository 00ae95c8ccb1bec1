#include "agent/evict/kill.h"

#include <inttypes.h>

#include "agent/agent.h"
#include "base/timestamp.h"
#include "model/amount.h"
#include "policy/memory.h"

/* A killed pod needs a moment to give its memory back. */
#define AFTER_KILL_NS NS_PER_S
/* A dry run and a failure change nothing, so they would only repeat themselves. */
#define AFTER_NO_EFFECT_NS (10 * NS_PER_S)

int64_t evict_kill_line_bytes(const struct agent *agent, int64_t total_bytes)
{
	int64_t pct = agent->config->gleaner.memory_kill_pct;

	return pct ? memory_threshold_bytes(total_bytes, pct) : UNSET;
}

static int larger_first(const void *left, const void *right)
{
	const struct node_pod *a = *(struct node_pod *const *)left, *b = *(struct node_pod *const *)right;

	return COMPARE(b->used[AMOUNT_MEMORY], a->used[AMOUNT_MEMORY]);
}

typedef VEC(struct node_pod *) pod_list;

/* By size alone, as the kernel chooses: a pod's priority, annotations and budgets are its author's. */
static pod_list list_candidates(struct agent *agent)
{
	pod_list pods = { 0 };
	struct node_pod *pod;
	struct err err;

	MAP_EACH (pod, &agent->pods.by_uid)
		if (pod->batch && pod->cgroup_path && pod->spec && !pod->spec->critical &&
		    sample_pod_memory(agent, pod, &err) == 0 && pod->used[AMOUNT_MEMORY] > 0)
			*VEC_PUSH(&pods) = pod;
	sort_array((void *)pods.at, pods.len, sizeof(struct node_pod *), larger_first);
	return pods;
}

static int64_t kill_first(struct agent *agent, struct evict_record *record, const pod_list *pods,
                          const struct host_memory *memory)
{
	VEC_EACH (each, pods) {
		const struct node_pod *pod = *each;
		struct err err;
		int killed = agent->acting ? cgroup_kill(pod_cgroup(agent, pod), &err) : 1;

		if (killed == 0 || cgroup_gone(killed))
			continue;
		AUTO_FREE char *why = xasprintf("the node uses %s of %s (memoryKillPercent is %" PRId64
		                                "); the pod uses %s",
		                                AMOUNT_TEXT(AMOUNT_MEMORY, memory->used_bytes),
		                                AMOUNT_TEXT(AMOUNT_MEMORY, memory->total_bytes),
		                                agent->config->gleaner.memory_kill_pct,
		                                AMOUNT_TEXT(AMOUNT_MEMORY, pod->used[AMOUNT_MEMORY]));
		enum evict_result result = !agent->acting ? RESULT_DRY_RUN
		                           : killed < 0   ? RESULT_FAILED
		                                          : RESULT_KILLED;

		evict_record_add(record, agent, pod->spec,
		                 &(struct evict_outcome){ CAUSE_EMERGENCY, result, why,
		                                          killed < 0 ? err.text : NULL });
		return result == RESULT_KILLED ? AFTER_KILL_NS : AFTER_NO_EFFECT_NS;
	}
	return AFTER_KILL_NS;
}

int64_t evict_kill_largest(struct agent *agent, struct evict_record *record, struct exit_lag *lag,
                           int64_t now_ns)
{
	pod_list pods = list_candidates(agent);
	struct host_memory memory;
	struct err err;
	int64_t wait_ns = 0;

	/* Looked at once more, just before acting. */
	if (proc_memory(&agent->proc, &memory, &err) == 0) {
		int64_t line_bytes = evict_kill_line_bytes(agent, memory.total_bytes);
		int64_t lag_bytes = exit_lag_bytes(lag, &agent->proc, now_ns);

		if (lag_bytes > 0)
			wait_ns = AFTER_KILL_NS; /* or each look until the lists drain would come here */
		if (line_bytes != UNSET && memory.used_bytes - lag_bytes >= line_bytes) {
			exit_lag_expect(lag, &agent->proc, now_ns);
			wait_ns = kill_first(agent, record, &pods, &memory);
		}
	}
	free((void *)pods.at);
	return wait_ns;
}
