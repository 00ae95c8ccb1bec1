#include "agent/budget/surge.h"

#include <event2/event.h>

#include "base/clock.h"
#include "policy/arith.h"

#define STEP_NS (100 * NS_PER_MS)
/* A share of the node: what is less waits for the next sample. */
#define LEAST_SURGE_PCT 10

/* The CPU time of all pods but BestEffort ones. at_ns is 0 if it could not be read. */
struct reading {
	int64_t cpu_ns, at_ns;
};

struct surge {
	const struct context *context;
	void (*on_change)(void *arg);
	void *arg;
	struct event *timer;
	struct cgroup_meter all, best_effort;
	uint64_t generation; /* the kubepods_generation of the meters */
	struct reading sampled, stepped;
	int64_t sample_mcpu, step_mcpu; /* the rates up to those two, or UNSET */
	int64_t mcpu;
};

/* Moves `last` on, and returns the rate since. */
static int64_t read_rate(struct surge *surge, struct reading *last)
{
	const struct node_view *view = surge->context->view;
	struct reading before = *last;
	int64_t all_ns, best_effort_ns;

	*last = (struct reading){ 0 };
	if (!view_has_kubepods(view) ||
	    cgroup_cpu_ns(class_cgroup(view, QOS_GUARANTEED), &surge->all, &all_ns, NULL) < 0 ||
	    cgroup_cpu_ns(class_cgroup(view, QOS_BEST_EFFORT), &surge->best_effort, &best_effort_ns, NULL) <
	            0)
		return UNSET;
	*last = (struct reading){ all_ns - best_effort_ns, clock_mono_ns() };
	if (!before.at_ns || last->at_ns <= before.at_ns)
		return UNSET;
	return rate_mcpu(before.cpu_ns, last->cpu_ns, last->at_ns - before.at_ns);
}

static int64_t least_mcpu(const struct surge *surge)
{
	return amount_pct(surge->context->view->sample.capacity[AMOUNT_CPU], LEAST_SURGE_PCT);
}

static int64_t excess_mcpu(const struct surge *surge)
{
	if (surge->sample_mcpu == UNSET || surge->step_mcpu == UNSET)
		return 0;
	int64_t excess = surge->step_mcpu - surge->sample_mcpu;
	return excess < least_mcpu(surge) ? 0 : excess;
}

static void on_step(evutil_socket_t fd, short what, void *arg)
{
	struct surge *surge = arg;

	(void)fd, (void)what;
	evtimer_add(surge->timer, DELAY(STEP_NS));
	surge->step_mcpu = read_rate(surge, &surge->stepped);
	int64_t excess = excess_mcpu(surge);
	/* Each write of a quota refills it, so small changes are not passed on. */
	if (llabs(excess - surge->mcpu) < least_mcpu(surge) / 2)
		return;
	surge->mcpu = excess;
	surge->on_change(surge->arg);
}

static void close_meters(struct surge *surge)
{
	cgroup_meter_close(&surge->all);
	cgroup_meter_close(&surge->best_effort);
	surge->sampled = surge->stepped = (struct reading){ 0 };
}

void surge_tick(struct surge *surge)
{
	const struct node_view *view = surge->context->view;

	if (surge->generation != view->kubepods_generation)
		close_meters(surge);
	surge->generation = view->kubepods_generation;
	surge->sample_mcpu = read_rate(surge, &surge->sampled);
	if (view->sample.best_effort_mcpu < least_mcpu(surge) && !surge->mcpu) {
		evtimer_del(surge->timer);
		surge->step_mcpu = UNSET;
	} else if (!evtimer_pending(surge->timer, NULL)) {
		surge->stepped = surge->sampled;
		evtimer_add(surge->timer, DELAY(STEP_NS));
	}
	surge->mcpu = excess_mcpu(surge);
}

int64_t surge_mcpu(const struct surge *surge)
{
	return surge ? surge->mcpu : 0;
}

struct surge *surge_new(const struct context *context, void (*on_change)(void *arg), void *arg)
{
	struct surge *surge = xcalloc(1, sizeof(*surge));

	*surge = (struct surge){ context,
		                 on_change,
		                 arg,
		                 evtimer_new(context->base, on_step, surge),
		                 CGROUP_METER,
		                 CGROUP_METER,
		                 .step_mcpu = UNSET };
	return surge;
}

void surge_free(struct surge *surge)
{
	if (!surge)
		return;
	event_free(surge->timer);
	close_meters(surge);
	free(surge);
}
