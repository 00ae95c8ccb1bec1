#include "agent/suppress/pacer.h"

#include <event2/event.h>
#include <inttypes.h>

#include "agent/suppress/shares.h"
#include "agent/suppress/waits.h"
#include "base/clock.h"

#define FIRST_STEP_NS (100 * NS_PER_MS)

struct pacer {
	struct agent *agent;
	struct event *timer;
	struct waits *waits;
	struct adaptive_group controllers;
	int64_t floor_mcpu, ceiling_mcpu;

	/* Batch usage is one read of the best-effort cgroup, corrected from the newest sample. */
	struct cgroup_meter best_effort;
	int64_t best_effort_ns, stepped_ns;
	int64_t correction_mcpu;
};

static struct adaptive_sample take_sample(struct pacer *pacer, int64_t now_ns)
{
	const struct agent *agent = pacer->agent;
	struct cgroup best_effort = { &agent->cgroupfs, agent->kubepods.path[QOS_BEST_EFFORT] };
	int64_t interval_ns = now_ns - pacer->stepped_ns;
	int64_t ns = -1;

	if (best_effort.path)
		cgroup_cpu_ns(best_effort, &pacer->best_effort, &ns, NULL);
	int64_t used_mcpu =
		pacer->best_effort_ns < 0 ? UNSET : rate_mcpu(pacer->best_effort_ns, ns, interval_ns);
	pacer->best_effort_ns = ns;
	pacer->stepped_ns = now_ns;
	return (struct adaptive_sample){
		.interval_ns = interval_ns,
		.known = used_mcpu != UNSET,
		.batch_used_mcpu = MAX(MAX(used_mcpu, 0) + pacer->correction_mcpu, 0),
		.capacity_mcpu = agent->sample.capacity[AMOUNT_CPU],
		.floor_mcpu = pacer->floor_mcpu,
		.ceiling_mcpu = pacer->ceiling_mcpu,
	};
}

static void say(const struct pacer *pacer, const struct adaptive_sample *sample,
                const struct adaptive_decision *decision, const char *service)
{
	struct agent *agent = pacer->agent;
	AUTO_FREE char *budget = decision->budget_mcpu == NO_LIMIT
	                                 ? xstrdup("unlimited")
	                                 : xasprintf("%" PRId64 "m", decision->budget_mcpu);

	journal_add(&agent->journal, LEVEL_INFO, "suppress",
	            "batch CPU %s %s: %s (%s waits %" PRId64 "m, tolerated %" PRId64 "m; batch used %" PRId64
	            "m)",
	            agent->acting ? "is" : "would be", budget, adaptive_reason(decision->action), service,
	            decision->wait_mcpu, decision->tolerated_mcpu, sample->batch_used_mcpu);
}

static void set_budget(struct pacer *pacer, int64_t budget_mcpu, const char *why)
{
	struct budget_view *budget = &pacer->agent->budget;
	bool at_ceiling = budget_mcpu != NO_LIMIT && budget_mcpu >= pacer->ceiling_mcpu;

	budget->limit_mcpu = budget_mcpu;
	budget->why = at_ceiling ? "cpuSuppressThresholdPercent is a ceiling on this node" : why;
}

/* The sum is unknown if any part of it is. */
static void show_waits(const struct pacer *pacer, const struct service_wait *services, size_t count)
{
	struct budget_view *budget = &pacer->agent->budget;
	int64_t sum_mcpu = 0;
	int64_t worst_pct = 0;
	bool known = true;

	budget->worst_off[0] = '\0';
	for (size_t i = 0; i < count; i++) {
		int64_t pct = services[i].wait_mcpu * 100 / adaptive_allowed_mcpu(services[i].used_mcpu);

		known &= services[i].known;
		sum_mcpu += services[i].wait_mcpu;
		if (pct <= worst_pct)
			continue;
		worst_pct = pct;
		budget->worst_wait_permille = services[i].wait_mcpu;
		str_copy(budget->worst_off, sizeof(budget->worst_off), str_of(waits_label(pacer->waits, i)));
	}
	budget->wait_permille = known ? sum_mcpu : UNSET;
}

static void on_step(evutil_socket_t fd, short what, void *arg)
{
	struct pacer *pacer = arg;
	struct budget_view *budget = &pacer->agent->budget;
	struct service_wait services[WATCHED_SERVICES_MAX];
	int64_t now_ns = clock_mono_ns();
	size_t count = waits_read(pacer->waits, now_ns, services);
	struct adaptive_sample sample = take_sample(pacer, now_ns);
	struct group_decision result = adaptive_group_step(&pacer->controllers, &sample, services, count);
	const struct adaptive_decision *decision = &result.decision;
	bool changed = decision->budget_mcpu != budget->limit_mcpu;

	(void)fd, (void)what;
	evtimer_add(pacer->timer, DELAY(decision->next_ns));
	show_waits(pacer, services, count);
	budget->cuts += decision->action == ADAPTIVE_CUT;
	set_budget(pacer, decision->budget_mcpu, result.why);
	if (changed)
		shares_divide(pacer->agent, budget->limit_mcpu, true);
	if (decision->action != ADAPTIVE_HOLD && decision->action != ADAPTIVE_RAISE)
		say(pacer, &sample, decision,
		    result.service ? waits_label(pacer->waits, result.service - services) : "the service");
}

static bool has_batch_pods(const struct agent *agent)
{
	const struct node_pod *pod;

	MAP_EACH (pod, &agent->pods.by_uid)
		if (pod->batch && pod->cgroup_path)
			return true;
	return false;
}

void pacer_tick(struct pacer *pacer, int64_t floor_mcpu, int64_t ceiling_mcpu)
{
	struct agent *agent = pacer->agent;
	bool running = evtimer_pending(pacer->timer, NULL);

	pacer->floor_mcpu = floor_mcpu;
	pacer->ceiling_mcpu = ceiling_mcpu;
	if (!running || !has_batch_pods(agent)) {
		evtimer_del(pacer->timer);
		adaptive_group_clear(&pacer->controllers);
		agent->budget.wait_permille = UNSET;
		agent->budget.worst_off[0] = '\0';
		set_budget(pacer, ceiling_mcpu,
		           has_batch_pods(agent) ? "no sample yet" : "there is no batch work");
	}
	if (!has_batch_pods(agent))
		return;
	pacer->correction_mcpu = agent->sample.batch[AMOUNT_CPU] - agent->sample.best_effort_mcpu;
	waits_choose(pacer->waits);
	shares_divide(agent, agent->budget.limit_mcpu, true);
	if (!running) {
		take_sample(pacer, clock_mono_ns());
		evtimer_add(pacer->timer, DELAY(FIRST_STEP_NS));
	}
}

struct pacer *pacer_new(struct agent *agent)
{
	struct pacer *pacer = xcalloc(1, sizeof(*pacer));

	pacer->agent = agent;
	pacer->timer = evtimer_new(agent->base, on_step, pacer);
	pacer->waits = waits_new(agent);
	pacer->best_effort = CGROUP_METER;
	return pacer;
}

void pacer_free(struct pacer *pacer)
{
	if (!pacer)
		return;
	event_free(pacer->timer);
	waits_free(pacer->waits);
	adaptive_group_clear(&pacer->controllers);
	cgroup_meter_close(&pacer->best_effort);
	free(pacer);
}
