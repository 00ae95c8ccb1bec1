#include "agent/budget/pacer.h"

#include <event2/event.h>
#include <inttypes.h>

#include "agent/budget/waits.h"
#include "base/clock.h"
#include "enforce/adaptive_driver.h"

struct pacer {
	const struct context *context;
	struct shares *shares;
	struct budget_view *budget;
	struct event *timer;
	struct waits *waits;
	struct adaptive_driver driver; /* reads the best-effort cgroup, corrected from the newest sample */
};

static void say(const struct pacer *pacer, const struct adaptive_decision *decision, const char *service)
{
	const struct context *context = pacer->context;
	AUTO_FREE char *budget = decision->budget_mcpu == NO_LIMIT
	                                 ? xstrdup("unlimited")
	                                 : xasprintf("%" PRId64 "m", decision->budget_mcpu);

	journal_add(context->journal, LEVEL_INFO, "suppress",
	            "batch CPU %s %s: %s (%s waits %" PRId64 "m, tolerated %" PRId64 "m; batch used %" PRId64
	            "m)",
	            writer_says(context->writer, "is", "would be"), budget, adaptive_reason(decision->action),
	            service, decision->wait_mcpu, decision->tolerated_mcpu, pacer->driver.used_mcpu);
}

static void set_budget(struct pacer *pacer, int64_t budget_mcpu, const char *why)
{
	struct budget_view *budget = pacer->budget;
	bool at_ceiling = budget_mcpu != NO_LIMIT && budget_mcpu >= pacer->driver.ceiling_mcpu;

	budget->limit_mcpu = budget_mcpu;
	budget->why = at_ceiling ? "cpuSuppressThresholdPercent is a ceiling on this node" : why;
}

/* The sum is unknown if any part of it is. */
static void show_waits(const struct pacer *pacer, const struct service_wait *services, size_t count)
{
	struct budget_view *budget = pacer->budget;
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
	struct budget_view *budget = pacer->budget;
	struct service_wait services[WATCHED_SERVICES_MAX];
	int64_t now_ns = clock_mono_ns();
	size_t count = waits_read(pacer->waits, now_ns, services);
	struct group_decision result = adaptive_driver_step(
		&pacer->driver, class_cgroup(pacer->context->view, QOS_BEST_EFFORT), services, count, now_ns);
	const struct adaptive_decision *decision = &result.decision;
	bool changed = decision->budget_mcpu != budget->limit_mcpu;

	(void)fd, (void)what;
	evtimer_add(pacer->timer, DELAY(decision->next_ns));
	show_waits(pacer, services, count);
	budget->cuts += decision->action == ADAPTIVE_CUT;
	set_budget(pacer, decision->budget_mcpu, result.why);
	if (changed)
		shares_divide(pacer->shares, budget->limit_mcpu, budget->why, true);
	if (decision->action != ADAPTIVE_HOLD && decision->action != ADAPTIVE_RAISE)
		say(pacer, decision,
		    result.service ? waits_label(pacer->waits, result.service - services) : "the service");
}

void pacer_tick(struct pacer *pacer, int64_t floor_mcpu, int64_t ceiling_mcpu)
{
	const struct node_view *view = pacer->context->view;
	bool running = evtimer_pending(pacer->timer, NULL);

	pacer->driver.floor_mcpu = floor_mcpu;
	pacer->driver.ceiling_mcpu = ceiling_mcpu;
	if (!running || !pods_run_batch(&view->pods)) {
		evtimer_del(pacer->timer);
		pacer->budget->wait_permille = UNSET;
		pacer->budget->worst_off[0] = '\0';
		set_budget(pacer, ceiling_mcpu,
		           pods_run_batch(&view->pods) ? "no sample yet" : "there is no batch work");
	}
	if (!pods_run_batch(&view->pods))
		return;
	pacer->driver.correction_mcpu = view->sample.batch[AMOUNT_CPU] - view->sample.best_effort_mcpu;
	pacer->driver.capacity_mcpu = view->sample.capacity[AMOUNT_CPU];
	waits_choose(pacer->waits);
	shares_divide(pacer->shares, pacer->budget->limit_mcpu, pacer->budget->why, true);
	if (!running) {
		adaptive_driver_start(&pacer->driver, class_cgroup(view, QOS_BEST_EFFORT), clock_mono_ns());
		evtimer_add(pacer->timer, DELAY(ADAPTIVE_FIRST_STEP_NS));
	}
}

struct pacer *pacer_new(const struct context *context, struct shares *shares, struct budget_view *budget)
{
	struct pacer *pacer = xcalloc(1, sizeof(*pacer));

	pacer->context = context;
	pacer->shares = shares;
	pacer->budget = budget;
	pacer->timer = evtimer_new(context->base, on_step, pacer);
	pacer->waits = waits_new(context->view);
	pacer->driver = ADAPTIVE_DRIVER;
	return pacer;
}

void pacer_free(struct pacer *pacer)
{
	if (!pacer)
		return;
	event_free(pacer->timer);
	waits_free(pacer->waits);
	adaptive_driver_free(&pacer->driver);
	free(pacer);
}
