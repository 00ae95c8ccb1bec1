#include "agent/suppress/suppressor.h"

#include <inttypes.h>

#include "agent/hold/boost.h"
#include "agent/hold/limits.h"
#include "agent/suppress/cpusets.h"
#include "agent/suppress/pacer.h"
#include "agent/suppress/shares.h"
#include "agent/suppress/starvation.h"
#include "host/cgroup_limits.h"

enum {
	NO_POLICY = -1,
	/* An earlier agent's quota or cpusets stay until this one knows its policy, but not for ever. */
	NODESLO_WAIT_TICKS = 5,
};

struct suppressor {
	struct agent *agent;
	int policy;  /* in force: an enum suppress_policy, or NO_POLICY */
	bool undone; /* no other policy's writes are left */
	bool acting, narrowed;
	int ticks, cpus;
	int64_t told_mcpu;
	struct pacer *pacer;
	struct complaint complaint;
};

static struct cgroup best_effort(const struct agent *agent)
{
	return (struct cgroup){ &agent->cgroupfs, agent->kubepods.path[QOS_BEST_EFFORT] };
}

static int lift_quota(struct agent *agent, struct err *err)
{
	struct quota quota = { NO_LIMIT };
	int r = agent->kernel.cpu_quota ? cgroup_get_quota(best_effort(agent), &quota, err) : 0;

	if (r == 0 && quota.us != NO_LIMIT)
		r = cgroup_set_quota(best_effort(agent), NO_LIMIT, err);
	if (r == 0 && agent->limits)
		limits_set_ceiling(agent->limits, NO_LIMIT);
	return cgroup_gone(r) ? 0 : r;
}

int suppress_undo(struct agent *agent, bool cpusets_narrowed, struct err *err)
{
	int r = lift_quota(agent, err);

	r = starvation_undo(agent, err) ?: r;
	r = boost_undo(agent, err) ?: r;
	return cpusets_restore(agent, cpusets_narrowed, err) ?: r;
}

/* Koordinator's policies bind every BestEffort pod; `adaptive` binds batch pods alone. */
static struct budget_terms compute_terms(const struct agent *agent, bool whole_best_effort)
{
	const struct node_sample *sample = &agent->sample;
	int64_t pods_mcpu = sample->services[AMOUNT_CPU] + sample->batch[AMOUNT_CPU];
	int64_t bound_mcpu = whole_best_effort ? sample->best_effort_mcpu + shares_used_outside_mcpu(agent)
	                                       : sample->batch[AMOUNT_CPU];
	bool has_node = agent->node && agent->node->capacity[AMOUNT_CPU] > 0;

	return suppress_budget(&agent->config->threshold,
	                       &(struct budget_input){
				       .capacity_mcpu = has_node ? agent->node->capacity[AMOUNT_CPU]
	                                                         : sample->capacity[AMOUNT_CPU],
				       .reserved_mcpu = has_node ? node_reserved(agent->node, AMOUNT_CPU) : 0,
				       .node_used_mcpu = sample->used[AMOUNT_CPU],
				       .services_used_mcpu = pods_mcpu - bound_mcpu,
				       .batch_used_mcpu = bound_mcpu,
			       });
}

static int hold_by_quota(struct suppressor *suppressor, int64_t budget_mcpu, struct err *err)
{
	struct agent *agent = suppressor->agent;
	struct quota now;
	int r = cgroup_get_quota(best_effort(agent), &now, err);

	if (r < 0)
		return r;
	int64_t now_mcpu = now.us == NO_LIMIT ? NO_LIMIT : now.us * 1000 / now.period_us;
	int64_t now_us = now.us == NO_LIMIT ? NO_LIMIT : now_mcpu * SUPPRESS_PERIOD_US / 1000;
	int64_t next_mcpu = suppress_quota_us(budget_mcpu, agent->sample.capacity[AMOUNT_CPU], now_us) *
	                    1000 / SUPPRESS_PERIOD_US;

	agent->budget.limit_mcpu = next_mcpu;
	if (!agent->acting)
		return 0;
	limits_set_ceiling(agent->limits, MIN(now_mcpu, next_mcpu));
	if (next_mcpu != now_mcpu)
		r = cgroup_set_quota(best_effort(agent), quota_us_for(next_mcpu, now.period_us), err);
	agent->budget.limit_mcpu = r == 0 ? next_mcpu : now_mcpu;
	limits_set_ceiling(agent->limits, agent->budget.limit_mcpu);
	return r;
}

static int hold_by_cpuset(struct suppressor *suppressor, int64_t budget_mcpu, struct err *err)
{
	struct agent *agent = suppressor->agent;
	struct cpuset excluded;
	struct cpuset lsr;
	struct cpuset cpus;

	if (!agent->kernel.cpuset)
		return err_set(err, EOPNOTSUPP, "this host has no cpuset controller");
	cpusets_reserved(agent, &excluded, &lsr);
	int count = suppress_cpuset(
		&(struct cpuset_input){ &agent->topology, &excluded, &lsr, budget_mcpu, suppressor->cpus },
		&cpus);
	if (count == 0)
		return err_set(err, ENOSPC, "every CPU is pinned or reserved");
	suppressor->cpus = count;
	agent->budget.limit_mcpu = INT64_C(1000) * count;
	free(agent->budget.cpus);
	agent->budget.cpus = cpuset_format(&cpus);
	suppressor->narrowed |= agent->acting;
	return agent->acting ? cpusets_narrow(agent, &cpus, err) : 0;
}

/* The budget moves every second; it is logged when it has moved by a tenth of the node. */
static void say_budget(struct suppressor *suppressor)
{
	struct agent *agent = suppressor->agent;
	const struct budget_view *budget = &agent->budget;

	if (suppressor->told_mcpu &&
	    llabs(budget->limit_mcpu - suppressor->told_mcpu) < agent->sample.capacity[AMOUNT_CPU] / 10)
		return;
	suppressor->told_mcpu = budget->limit_mcpu;
	journal_add(&agent->journal, LEVEL_INFO, "suppress",
	            "best-effort CPU %s %" PRId64 "m%s%s: allowed %" PRId64 "m - services %" PRId64
	            "m - system %" PRId64 "m, at least %" PRId64 "m",
	            agent->acting ? "is" : "would be", budget->limit_mcpu, budget->cpus ? ", on CPUs " : "",
	            budget->cpus ?: "", budget->terms.allowed_mcpu, budget->terms.services_mcpu,
	            budget->terms.system_mcpu, budget->terms.floor_mcpu);
}

static int hold_as_koordinator(struct suppressor *suppressor, struct err *err)
{
	struct agent *agent = suppressor->agent;
	struct budget_view *budget = &agent->budget;
	int64_t budget_mcpu = MAX(budget->terms.budget_mcpu, 0);
	int64_t outside_mcpu = MIN(shares_used_outside_mcpu(agent), budget_mcpu / 2);

	/* Batch pods that a sidecar made Burstable are out of the policies' reach, so they get quotas. */
	budget->why = "cpuSuppressThresholdPercent, less what services and the system use";
	shares_divide(agent, MAX(budget_mcpu - agent->sample.best_effort_mcpu, budget_mcpu / 2), false);
	int r = suppressor->policy == SUPPRESS_CFS_QUOTA
	                ? hold_by_quota(suppressor, budget_mcpu - outside_mcpu, err)
	                : hold_by_cpuset(suppressor, budget_mcpu - outside_mcpu, err);
	if (budget->limit_mcpu != NO_LIMIT) {
		budget->real_limit_mcpu = budget->limit_mcpu + outside_mcpu;
		say_budget(suppressor);
	}
	return r;
}

/* A pinned CPU is out of batch work's reach even while it is idle. */
static int64_t left_by_services_mcpu(const struct agent *agent)
{
	const struct kubelet_cpus *cpus = &agent->kubelet_cpus;
	const struct node_sample *sample = &agent->sample;
	int64_t pinned_idle_mcpu = INT64_C(1000) * cpuset_count(&cpus->pinned);

	for (size_t i = 0; i < cpus->n_pods; i++) {
		const struct node_pod *pod = pods_find(agent, cpus->pods[i].uid);

		pinned_idle_mcpu -= pod ? MAX(pod->used[AMOUNT_CPU], 0) : 0;
	}
	int64_t taken_mcpu =
		sample->services[AMOUNT_CPU] + sample->system[AMOUNT_CPU] + MAX(pinned_idle_mcpu, 0);
	/* What batch work has just used, it can evidently have. */
	return MAX(sample->capacity[AMOUNT_CPU] - taken_mcpu, sample->batch[AMOUNT_CPU]);
}

static void hold_adaptively(struct suppressor *suppressor)
{
	struct agent *agent = suppressor->agent;
	struct budget_view *budget = &agent->budget;
	bool siblings = agent->topology.smt && agent->config->gleaner.smt_ceiling;
	bool blind = !agent->kernel.cgroup_pressure && !agent->kernel.thread_stats;

	if (!suppressor->pacer)
		suppressor->pacer = pacer_new(agent);
	pacer_tick(suppressor->pacer, budget->terms.floor_mcpu,
	           siblings || blind ? MAX(budget->terms.budget_mcpu, 0) : NO_LIMIT);
	budget->real_limit_mcpu = MIN(budget->limit_mcpu, left_by_services_mcpu(agent));
}

static void switch_policy(struct suppressor *suppressor, int policy)
{
	struct agent *agent = suppressor->agent;

	pacer_free(TAKE(suppressor->pacer));
	shares_lift(agent);
	free(agent->budget.cpus);
	agent->budget = (struct budget_view){
		.policy = agent->config->threshold.suppress_policy,
		.limit_mcpu = NO_LIMIT,
		.real_limit_mcpu = UNSET,
		.wait_permille = UNSET,
		.why = policy == NO_POLICY ? "suppression is off" : "no sample yet",
		.cuts = agent->budget.cuts,
	};
	suppressor->policy = policy;
	suppressor->undone = false;
	suppressor->told_mcpu = suppressor->cpus = 0;
}

static int undo_other_policies(struct suppressor *suppressor, struct err *err)
{
	int r = 0;

	if (suppressor->policy != SUPPRESS_CFS_QUOTA)
		r = lift_quota(suppressor->agent, err);
	if (suppressor->policy != SUPPRESS_CPUSET)
		r = cpusets_restore(suppressor->agent, suppressor->narrowed, err) ?: r;
	suppressor->undone = r == 0;
	suppressor->narrowed &= suppressor->policy == SUPPRESS_CPUSET || r < 0;
	return r;
}

static int hold(struct suppressor *suppressor, struct err *err)
{
	struct agent *agent = suppressor->agent;

	/* Without a sample, what is in force stays. */
	agent->budget.real_limit_mcpu = UNSET;
	if (agent->sample.system[AMOUNT_CPU] == UNSET)
		return 0;
	if (suppressor->policy == NO_POLICY) {
		agent->budget.real_limit_mcpu = agent->sample.capacity[AMOUNT_CPU];
		return 0;
	}
	agent->budget.active = true;
	agent->budget.terms = compute_terms(agent, suppressor->policy != SUPPRESS_ADAPTIVE);
	if (suppressor->policy != SUPPRESS_ADAPTIVE)
		return hold_as_koordinator(suppressor, err);
	hold_adaptively(suppressor);
	return 0;
}

void suppressor_tick(struct suppressor *suppressor)
{
	struct agent *agent = suppressor->agent;
	const struct config *config = agent->config;
	bool enabled = config->threshold.enable && config->gleaner.features[FEATURE_BE_CPU_SUPPRESS];
	int policy = enabled ? (int)config->threshold.suppress_policy : NO_POLICY;
	struct err err;
	int r = 0;

	suppressor->ticks = MIN(suppressor->ticks + 1, NODESLO_WAIT_TICKS);
	if (!agent->kubepods.path[QOS_BEST_EFFORT] ||
	    (!agent->nodeslo_known && suppressor->ticks < NODESLO_WAIT_TICKS))
		return;
	if (policy != suppressor->policy || agent->acting != suppressor->acting) {
		switch_policy(suppressor, policy);
		journal_add(&agent->journal, LEVEL_INFO, "suppress", "the policy is %s",
		            enabled ? suppress_policy_names[policy] : "off");
	}
	suppressor->acting = agent->acting;
	if (!suppressor->undone && agent->acting)
		r = undo_other_policies(suppressor, &err);
	r = hold(suppressor, &err) ?: r;
	if (complaint_is_new(&suppressor->complaint, r < 0 ? strerror(-r) : NULL))
		journal_add(&agent->journal, LEVEL_WARN, "suppress",
		            "cannot apply the policy, and will keep trying: %s", err.text);
}

struct suppressor *suppressor_new(struct agent *agent)
{
	struct suppressor *suppressor = xcalloc(1, sizeof(*suppressor));

	suppressor->agent = agent;
	switch_policy(suppressor, NO_POLICY);
	agent->budget.why = "no sample yet";
	return suppressor;
}

void suppressor_free(struct suppressor *suppressor)
{
	struct err err;

	if (!suppressor)
		return;
	struct agent *agent = suppressor->agent;
	switch_policy(suppressor, NO_POLICY);
	if (agent->acting && agent->kubepods.path[QOS_BEST_EFFORT] &&
	    suppress_undo(agent, suppressor->narrowed, &err) < 0)
		log_warn("suppress: cannot undo the policy: %s", err.text);
	free(suppressor);
}
