#include "agent/budget/suppressor.h"

#include <inttypes.h>

#include "agent/budget/cpusets.h"
#include "agent/budget/pacer.h"
#include "agent/budget/shares.h"
#include "agent/budget/starvation.h"
#include "agent/budget/surge.h"
#include "agent/enforce/boost.h"
#include "base/timestamp.h"
#include "base/worker.h"
#include "host/cgroup_limits.h"

enum {
	NO_POLICY = -1,
	/* An earlier agent's quota or cpusets stay until this one knows its policy, but not for ever. */
	NODESLO_WAIT_TICKS = 5,
};

#define TELL_SURGE_AGAIN_NS (60 * NS_PER_S)

struct suppressor {
	const struct context *context;
	struct enforcer *enforcer;
	struct budget_view budget;
	struct shares shares;
	struct cpusets cpusets;
	int policy; /* in force: an enum suppress_policy, or NO_POLICY */
	bool quota_lifted, acting;
	int ticks, cpus;
	int64_t told_mcpu;
	/* Under Koordinator's policies: what the last sample leaves the best-effort cgroup, and the limit
	 * made of it. */
	int64_t room_mcpu, steady_mcpu;
	struct surge *surge; /* NULL without a NodeSLO */
	int64_t surge_told_ns;
	struct pacer *pacer;
	struct complaint complaint;
};

static struct cgroup best_effort(const struct node_view *view)
{
	return class_cgroup(view, QOS_BEST_EFFORT);
}

static int lift_quota(const struct node_view *view, struct err *err)
{
	struct quota quota = { NO_LIMIT };
	int r = view->kernel.cpu_quota ? cgroup_get_quota(best_effort(view), &quota, err) : 0;

	if (r == 0 && quota.us != NO_LIMIT)
		r = cgroup_set_quota(best_effort(view), NO_LIMIT, err);
	return cgroup_gone(r) ? 0 : r;
}

int suppress_undo(const struct node_view *view, bool cpusets_narrowed, struct err *err)
{
	int r = lift_quota(view, err);

	r = starvation_undo(view, err) ?: r;
	r = boost_undo(view, err) ?: r;
	return cpusets_restore_now(view, cpusets_narrowed, err) ?: r;
}

/* Koordinator's policies bind every BestEffort pod; `adaptive` binds batch pods alone. */
static struct budget_terms compute_terms(const struct context *context, bool whole_best_effort)
{
	const struct node_view *view = context->view;
	const struct node_sample *sample = &view->sample;
	int64_t pods_mcpu = sample->services[AMOUNT_CPU] + sample->batch[AMOUNT_CPU];
	int64_t bound_mcpu = whole_best_effort ? sample->best_effort_mcpu + shares_used_outside_mcpu(view)
	                                       : sample->batch[AMOUNT_CPU];
	int64_t apps_mcpu = 0;
	bool has_node = view->node && view->node->capacity[AMOUNT_CPU] > 0;

	/* Host applications count as pods do. Those in the best-effort cgroup are bound along with it. */
	VEC_EACH (app, &view->host_apps) {
		bool bound = whole_best_effort && app->spec.qos == KOORD_QOS_BE &&
		             app->spec.base == BASE_BEST_EFFORT;

		apps_mcpu += MAX(app->used[AMOUNT_CPU], 0);
		bound_mcpu += bound ? MAX(app->used[AMOUNT_CPU], 0) : 0;
	}
	return suppress_budget(&context->config->threshold,
	                       &(struct budget_input){
				       .capacity_mcpu = has_node ? view->node->capacity[AMOUNT_CPU]
	                                                         : sample->capacity[AMOUNT_CPU],
				       .reserved_mcpu = has_node ? node_reserved(view->node, AMOUNT_CPU) : 0,
				       .node_used_mcpu = sample->used[AMOUNT_CPU],
				       .services_used_mcpu = pods_mcpu + apps_mcpu - bound_mcpu,
				       .batch_used_mcpu = bound_mcpu,
			       });
}

/* A surge lowers the limit only while it lasts, so the steady limit stays the one that koordlet would set. */
static int64_t less_surge_mcpu(const struct suppressor *suppressor)
{
	int64_t surge = surge_mcpu(suppressor->surge);
	int64_t floor_mcpu = MIN(suppressor->budget.terms.floor_mcpu, suppressor->room_mcpu);

	return surge ? MIN(suppressor->steady_mcpu, MAX(suppressor->room_mcpu - surge, floor_mcpu))
	             : suppressor->steady_mcpu;
}

static int64_t next_quota_mcpu(const struct node_view *view, int64_t budget_mcpu, int64_t now_mcpu)
{
	int64_t now_us = now_mcpu == NO_LIMIT ? NO_LIMIT : now_mcpu * SUPPRESS_PERIOD_US / 1000;

	return suppress_quota_us(budget_mcpu, view->sample.capacity[AMOUNT_CPU], now_us) * 1000 /
	       SUPPRESS_PERIOD_US;
}

static int apply_quota(struct suppressor *suppressor, bool new_sample, struct err *err)
{
	const struct node_view *view = suppressor->context->view;
	struct quota now;
	int r = cgroup_get_quota(best_effort(view), &now, err);

	if (r < 0)
		return r;
	int64_t now_mcpu = now.us == NO_LIMIT ? NO_LIMIT : now.us * 1000 / now.period_us;
	bool cut_for_surge = suppressor->budget.limit_mcpu < suppressor->steady_mcpu;
	if (new_sample)
		suppressor->steady_mcpu = next_quota_mcpu(view, suppressor->room_mcpu,
		                                          cut_for_surge ? suppressor->steady_mcpu : now_mcpu);
	int64_t next_mcpu = next_quota_mcpu(view, less_surge_mcpu(suppressor), NO_LIMIT);

	enforcer_set_ceiling(suppressor->enforcer, MIN(now_mcpu, next_mcpu));
	if (next_mcpu != now_mcpu)
		r = cgroup_set_quota(best_effort(view), quota_us_for(next_mcpu, now.period_us), err);
	suppressor->budget.limit_mcpu = r == 0 ? next_mcpu : now_mcpu;
	enforcer_set_ceiling(suppressor->enforcer, suppressor->budget.limit_mcpu);
	return r;
}

static int apply_cpuset(struct suppressor *suppressor, bool new_sample, struct err *err)
{
	const struct node_view *view = suppressor->context->view;
	struct cpuset excluded;
	struct cpuset lsr;
	struct cpuset cpus;
	struct cpuset_input input = { &view->topology, &excluded, &lsr, suppressor->room_mcpu,
		                      suppressor->cpus };

	if (!view->kernel.cpuset)
		return err_set(err, EOPNOTSUPP, "this host has no cpuset controller");
	cpusets_reserved(suppressor->context, &excluded, &lsr);
	if (new_sample)
		suppressor->cpus = suppress_cpuset(&input, &cpus) ?: suppressor->cpus;
	suppressor->steady_mcpu = INT64_C(1000) * suppressor->cpus;
	input.budget_mcpu = less_surge_mcpu(suppressor);
	input.current_cpus = 0;
	int count = suppress_cpuset(&input, &cpus);
	if (count == 0)
		return err_set(err, ENOSPC, "every CPU is pinned or reserved");
	suppressor->budget.limit_mcpu = INT64_C(1000) * count;
	free(suppressor->budget.cpus);
	suppressor->budget.cpus = cpuset_format(&cpus);
	return cpusets_set(&suppressor->cpusets, &cpus, err);
}

static int apply_limit(struct suppressor *suppressor, bool new_sample, struct err *err)
{
	suppressor->budget.why =
		surge_mcpu(suppressor->surge)
			? "services have surged since the last sample"
			: "cpuSuppressThresholdPercent, less what services and the system use";
	return suppressor->policy == SUPPRESS_CFS_QUOTA ? apply_quota(suppressor, new_sample, err)
	                                                : apply_cpuset(suppressor, new_sample, err);
}

static void on_surge(void *arg)
{
	struct suppressor *suppressor = arg;
	const struct context *context = suppressor->context;
	int64_t now_ns = context->view->sample.at_ns;
	struct err err;

	/* The next pass meets any failure again, and reports it. */
	if (!view_has_kubepods(context->view) || suppressor->steady_mcpu == NO_LIMIT ||
	    apply_limit(suppressor, false, &err) < 0 ||
	    suppressor->budget.limit_mcpu >= suppressor->steady_mcpu)
		return;
	if (suppressor->surge_told_ns && now_ns - suppressor->surge_told_ns < TELL_SURGE_AGAIN_NS)
		return;
	suppressor->surge_told_ns = now_ns;
	journal_add(context->journal, LEVEL_INFO, "suppress",
	            "best-effort CPU %s %" PRId64 "m for now, from %" PRId64 "m: services use %" PRId64
	            "m more than in the last sample",
	            writer_says(context->writer, "is", "would be"), suppressor->budget.limit_mcpu,
	            suppressor->steady_mcpu, surge_mcpu(suppressor->surge));
}

/* Without a NodeSLO, `adaptive` is there for those who want a quick cut, and these policies stay as they are.
 */
static void watch_for_surges(struct suppressor *suppressor)
{
	if (!suppressor->context->config->has_nodeslo) {
		surge_free(TAKE(suppressor->surge));
		return;
	}
	if (!suppressor->surge)
		suppressor->surge = surge_new(suppressor->context, on_surge, suppressor);
	surge_tick(suppressor->surge);
}

/* The budget moves every second; it is logged when it has moved by a tenth of the node. */
static void say_budget(struct suppressor *suppressor)
{
	const struct context *context = suppressor->context;
	const struct node_view *view = context->view;
	const struct budget_view *budget = &suppressor->budget;

	if (suppressor->told_mcpu &&
	    llabs(budget->limit_mcpu - suppressor->told_mcpu) < view->sample.capacity[AMOUNT_CPU] / 10)
		return;
	suppressor->told_mcpu = budget->limit_mcpu;
	journal_add(context->journal, LEVEL_INFO, "suppress",
	            "best-effort CPU %s %" PRId64 "m%s%s: allowed %" PRId64 "m - services %" PRId64
	            "m - system %" PRId64 "m, at least %" PRId64 "m",
	            writer_says(context->writer, "is", "would be"), budget->limit_mcpu,
	            budget->cpus ? ", on CPUs " : "", budget->cpus ?: "", budget->terms.allowed_mcpu,
	            budget->terms.services_mcpu, budget->terms.system_mcpu, budget->terms.floor_mcpu);
}

static int suppress_as_koordinator(struct suppressor *suppressor, struct err *err)
{
	const struct node_view *view = suppressor->context->view;
	struct budget_view *budget = &suppressor->budget;
	int64_t budget_mcpu = MAX(budget->terms.budget_mcpu, 0);
	int64_t outside_mcpu = MIN(shares_used_outside_mcpu(view), budget_mcpu / 2);

	suppressor->room_mcpu = budget_mcpu - outside_mcpu;
	watch_for_surges(suppressor);
	int r = apply_limit(suppressor, true, err);
	/* Batch pods that a sidecar made Burstable are out of the policies' reach, so they get quotas. */
	shares_divide(&suppressor->shares, MAX(budget_mcpu - view->sample.best_effort_mcpu, budget_mcpu / 2),
	              budget->why, false);
	if (budget->limit_mcpu != NO_LIMIT) {
		budget->real_limit_mcpu = budget->limit_mcpu + outside_mcpu;
		say_budget(suppressor);
	}
	return r;
}

/* A pinned CPU is out of batch work's reach even while it is idle. */
static int64_t left_by_services_mcpu(const struct node_view *view)
{
	const struct node_sample *sample = &view->sample;
	int64_t taken_mcpu = sample->services[AMOUNT_CPU] + sample->system[AMOUNT_CPU] +
	                     view->reach.barred_mcpu - view->reach.barred_used_mcpu;

	/* What batch work has just used, it can evidently have. */
	return MAX(sample->capacity[AMOUNT_CPU] - taken_mcpu, sample->batch[AMOUNT_CPU]);
}

static void suppress_adaptively(struct suppressor *suppressor)
{
	const struct context *context = suppressor->context;
	const struct node_view *view = context->view;
	struct budget_view *budget = &suppressor->budget;
	bool siblings = view->topology.smt && context->config->gleaner.smt_ceiling;
	bool blind = !view->kernel.cgroup_pressure && !view->kernel.thread_stats;

	if (!suppressor->pacer)
		suppressor->pacer = pacer_new(suppressor->context, &suppressor->shares, budget);
	pacer_tick(suppressor->pacer, budget->terms.floor_mcpu,
	           siblings || blind ? MAX(budget->terms.budget_mcpu, 0) : NO_LIMIT);
	budget->real_limit_mcpu = MIN(budget->limit_mcpu, left_by_services_mcpu(view));
}

static void switch_policy(struct suppressor *suppressor, int policy)
{
	const struct context *context = suppressor->context;

	pacer_free(TAKE(suppressor->pacer));
	surge_free(TAKE(suppressor->surge));
	shares_lift(&suppressor->shares);
	free(suppressor->budget.cpus);
	suppressor->budget = (struct budget_view){
		.policy = context->config->threshold.suppress_policy,
		.limit_mcpu = NO_LIMIT,
		.real_limit_mcpu = UNSET,
		.wait_permille = UNSET,
		.why = policy == NO_POLICY ? "suppression is off" : "no sample yet",
		.cuts = suppressor->budget.cuts,
	};
	suppressor->policy = policy;
	suppressor->quota_lifted = false;
	suppressor->steady_mcpu = NO_LIMIT;
	suppressor->told_mcpu = suppressor->cpus = 0;
}

static int undo_other_policies(struct suppressor *suppressor, struct err *err)
{
	int r = 0;

	if (suppressor->policy != SUPPRESS_CFS_QUOTA && !suppressor->quota_lifted) {
		r = lift_quota(suppressor->context->view, err);
		suppressor->quota_lifted = r == 0;
		if (r == 0)
			enforcer_set_ceiling(suppressor->enforcer, NO_LIMIT);
	}
	return suppressor->policy == SUPPRESS_CPUSET ? r : cpusets_set(&suppressor->cpusets, NULL, err) ?: r;
}

static int suppress(struct suppressor *suppressor, struct err *err)
{
	const struct node_view *view = suppressor->context->view;

	/* Without a sample, what is in force stays. */
	suppressor->budget.real_limit_mcpu = UNSET;
	if (view->sample.system[AMOUNT_CPU] == UNSET)
		return 0;
	if (suppressor->policy == NO_POLICY) {
		suppressor->budget.real_limit_mcpu = view->sample.capacity[AMOUNT_CPU];
		return 0;
	}
	suppressor->budget.active = true;
	suppressor->budget.terms =
		compute_terms(suppressor->context, suppressor->policy != SUPPRESS_ADAPTIVE);
	if (suppressor->policy != SUPPRESS_ADAPTIVE)
		return suppress_as_koordinator(suppressor, err);
	suppress_adaptively(suppressor);
	return 0;
}

void suppressor_tick(struct suppressor *suppressor)
{
	const struct context *context = suppressor->context;
	const struct node_view *view = context->view;
	const struct config *config = context->config;
	bool enabled = config->threshold.enable && config->gleaner.features[FEATURE_BE_CPU_SUPPRESS];
	int policy = enabled ? (int)config->threshold.suppress_policy : NO_POLICY;
	struct err err;

	suppressor->ticks = MIN(suppressor->ticks + 1, NODESLO_WAIT_TICKS);
	if (!view->kubepods.path[QOS_BEST_EFFORT] ||
	    (!view->nodeslo_known && suppressor->ticks < NODESLO_WAIT_TICKS))
		return;
	if (policy != suppressor->policy || context->writer->acting != suppressor->acting) {
		switch_policy(suppressor, policy);
		journal_add(context->journal, LEVEL_INFO, "suppress", "the policy is %s",
		            enabled ? suppress_policy_names[policy] : "off");
	}
	suppressor->acting = context->writer->acting;
	int r = undo_other_policies(suppressor, &err);
	r = suppress(suppressor, &err) ?: r;
	if (complaint_is_new(&suppressor->complaint, r < 0 ? strerror(-r) : NULL))
		journal_add(context->journal, LEVEL_WARN, "suppress",
		            "cannot apply the policy, and will keep trying: %s", err.text);
}

const struct budget_view *suppressor_budget(const struct suppressor *suppressor)
{
	return &suppressor->budget;
}

struct suppressor *suppressor_new(const struct context *context, struct enforcer *enforcer,
                                  const struct starvation *starvation)
{
	struct suppressor *suppressor = xcalloc(1, sizeof(*suppressor));

	suppressor->context = context;
	suppressor->enforcer = enforcer;
	suppressor->shares = shares_new(context, enforcer, starvation);
	suppressor->cpusets.context = context;
	switch_policy(suppressor, NO_POLICY);
	suppressor->budget.why = "no sample yet";
	return suppressor;
}

void suppressor_free(struct suppressor *suppressor)
{
	struct err err;

	if (!suppressor)
		return;
	const struct context *context = suppressor->context;
	worker_finish(context->worker);
	switch_policy(suppressor, NO_POLICY);
	if (view_has_kubepods(context->view) &&
	    suppress_undo(context->view, suppressor->cpusets.narrowed, &err) < 0)
		log_warn("suppress: cannot undo the policy: %s", err.text);
	enforcer_set_ceiling(suppressor->enforcer, NO_LIMIT);
	shares_clear(&suppressor->shares);
	free(suppressor);
}
