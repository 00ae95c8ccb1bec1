#include "agent/budget/shares.h"

#include <inttypes.h>

#include "base/timestamp.h"
#include "policy/adaptive.h"

#define TELL_AGAIN_NS (30 * 60 * NS_PER_S)

struct told_pod {
	struct pod_record record;
	int64_t at_ns;
};

struct shares shares_new(const struct context *context, struct enforcer *enforcer,
                         const struct starvation *starvation)
{
	return (struct shares){ context, enforcer, starvation, POD_RECORDS(struct told_pod, NULL) };
}

void shares_clear(struct shares *shares)
{
	pod_records_clear(&shares->told);
}

/* Seldom, since shares change by the second. */
static void tell(struct shares *shares, const struct node_pod *pod, int64_t share_mcpu, int64_t budget_mcpu,
                 const char *budgets_reason)
{
	struct told_pod *told = pod_record_of(&shares->told, pod);
	int64_t now_ns = shares->context->view->sample.at_ns;

	if (told->at_ns && now_ns - told->at_ns < TELL_AGAIN_NS)
		return;
	AUTO_FREE char *why = budget_mcpu == NO_LIMIT
	                              ? xstrdup("pods with larger batch-cpu requests need the CPU")
	                              : xasprintf("batch work on this node has %" PRId64 "m in all: %s",
	                                          budget_mcpu, budgets_reason);
	AUTO_FREE char *message = xasprintf("Held to %" PRId64 "m of CPU, from %" PRId64 "m; %s", share_mcpu,
	                                    pod->used[AMOUNT_CPU], why);
	told->at_ns = now_ns;
	events_post(shares->context->events, pod->spec,
	            &(struct pod_event){ "BatchThrottled", .message = message });
}

static bool is_in_best_effort(const struct node_pod *pod)
{
	return pod->qos == QOS_BEST_EFFORT && !pod->outside.len;
}

void shares_divide(struct shares *shares, int64_t budget_mcpu, const char *why, bool best_effort_too)
{
	const struct node_view *view = shares->context->view;
	const struct node_sample *sample = &view->sample;
	VEC(struct adaptive_claim) claims = { 0 };
	VEC(const struct node_pod *) pods = { 0 };
	const struct node_pod *pod;

	pod_records_prune(&shares->told, &view->pods);
	if (budget_mcpu == NO_LIMIT && isolator_shares_cpus(enforcer_isolator(shares->enforcer))) {
		shares_lift(shares);
		return;
	}
	MAP_EACH (pod, &view->pods.by_uid) {
		if (!pod_runs_batch(pod))
			continue;
		if (is_in_best_effort(pod) && !best_effort_too) {
			enforcer_set_share(shares->enforcer, pod, NO_LIMIT);
			continue;
		}
		*VEC_PUSH(&pods) = pod;
		*VEC_PUSH(&claims) =
			(struct adaptive_claim){ MIN(pod->note.request_mcpu, sample->capacity[AMOUNT_CPU]),
			                         MAX(pod->used[AMOUNT_CPU], 0),
			                         enforcer_pod(shares->enforcer, pod).share_mcpu };
	}

	int64_t idle_mcpu = sample->capacity[AMOUNT_CPU] - MAX(sample->used[AMOUNT_CPU], 0);
	if (claims.len)
		adaptive_share(claims.at, claims.len, budget_mcpu, MAX(idle_mcpu, 0));
	for (size_t i = 0; i < pods.len; i++) {
		int64_t share_mcpu = MAX(claims.at[i].share_mcpu, shares->starvation->floor_mcpu);

		enforcer_set_share(shares->enforcer, pods.at[i], share_mcpu);
		if (share_mcpu < pods.at[i]->used[AMOUNT_CPU])
			tell(shares, pods.at[i], share_mcpu, budget_mcpu, why);
	}
	free(claims.at);
	free((void *)pods.at);
}

void shares_lift(const struct shares *shares)
{
	const struct node_pod *pod;

	MAP_EACH (pod, &shares->context->view->pods.by_uid)
		enforcer_set_share(shares->enforcer, pod, NO_LIMIT);
}

int64_t shares_used_outside_mcpu(const struct node_view *view)
{
	const struct node_pod *pod;
	int64_t used_mcpu = 0;

	MAP_EACH (pod, &view->pods.by_uid)
		if (pod->batch && !is_in_best_effort(pod))
			used_mcpu += MAX(pod->used[AMOUNT_CPU], 0);
	return used_mcpu;
}
