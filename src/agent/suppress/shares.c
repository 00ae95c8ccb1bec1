#include "agent/suppress/shares.h"

#include <inttypes.h>

#include "agent/hold/isolator.h"
#include "agent/hold/limits.h"
#include "base/timestamp.h"
#include "policy/adaptive.h"

#define TELL_AGAIN_NS (30 * 60 * NS_PER_S)

/* Only when the share takes something from the pod, and seldom: shares change by the second. */
static void tell(struct agent *agent, struct node_pod *pod, int64_t budget_mcpu)
{
	int64_t now_ns = agent->sample.at_ns;

	if (pod->share_mcpu >= pod->used[AMOUNT_CPU] ||
	    (pod->told_ns && now_ns - pod->told_ns < TELL_AGAIN_NS))
		return;
	AUTO_FREE char *why = budget_mcpu == NO_LIMIT
	                              ? xstrdup("pods with larger batch-cpu requests need the CPU")
	                              : xasprintf("batch work on this node has %" PRId64 "m in all: %s",
	                                          budget_mcpu, agent->budget.why);
	AUTO_FREE char *message = xasprintf("Held to %" PRId64 "m of CPU, from %" PRId64 "m; %s",
	                                    pod->share_mcpu, pod->used[AMOUNT_CPU], why);

	pod->told_ns = now_ns;
	events_post(agent->events, pod->spec, &(struct pod_event){ "BatchThrottled", .message = message });
}

void shares_divide(struct agent *agent, int64_t budget_mcpu, bool best_effort_too)
{
	const struct node_sample *sample = &agent->sample;
	VEC(struct adaptive_claim) claims = { 0 };
	VEC(struct node_pod *) pods = { 0 };
	struct node_pod *pod;

	if (budget_mcpu == NO_LIMIT && isolator_shares_cpus(agent->isolator)) {
		shares_lift(agent);
		return;
	}
	MAP_EACH (pod, &agent->pods.by_uid) {
		if (!pod->batch || !pod->cgroup_path || (pod->qos == QOS_BEST_EFFORT && !best_effort_too)) {
			limits_set_share(agent->limits, pod, NO_LIMIT);
			continue;
		}
		int64_t request_mcpu = MIN(limits_request_mcpu(pod), sample->capacity[AMOUNT_CPU]);

		*VEC_PUSH(&pods) = pod;
		*VEC_PUSH(&claims) = (struct adaptive_claim){ request_mcpu, MAX(pod->used[AMOUNT_CPU], 0),
			                                      pod->share_mcpu };
	}
	int64_t idle_mcpu = sample->capacity[AMOUNT_CPU] - MAX(sample->used[AMOUNT_CPU], 0);
	if (claims.len)
		adaptive_share(claims.at, claims.len, budget_mcpu, MAX(idle_mcpu, 0));
	for (size_t i = 0; i < pods.len; i++) {
		limits_set_share(agent->limits, pods.at[i],
		                 MAX(claims.at[i].share_mcpu, agent->starvation.floor_mcpu));
		tell(agent, pods.at[i], budget_mcpu);
	}
	free(claims.at);
	free(pods.at);
}

void shares_lift(struct agent *agent)
{
	struct node_pod *pod;

	MAP_EACH (pod, &agent->pods.by_uid)
		limits_set_share(agent->limits, pod, NO_LIMIT);
}

int64_t shares_used_outside_mcpu(const struct agent *agent)
{
	const struct node_pod *pod;
	int64_t used_mcpu = 0;

	MAP_EACH (pod, &agent->pods.by_uid)
		if (pod->batch && pod->qos != QOS_BEST_EFFORT)
			used_mcpu += MAX(pod->used[AMOUNT_CPU], 0);
	return used_mcpu;
}
