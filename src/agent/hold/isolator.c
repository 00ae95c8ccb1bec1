#include "agent/hold/isolator.h"

#include <event2/event.h>

#include "agent/agent.h"
#include "agent/config/isolation_choice.h"
#include "agent/hold/limits.h"
#include "base/clock.h"
#include "host/programs.h"

#define CHECK_NS (100 * NS_PER_MS)

struct isolator {
	struct agent *agent;
	struct programs programs;
	struct event *check; /* pending while our scheduler is loaded */
	uint64_t topology_generation;
	struct complaint complaint;
};

/* A scheduler that has just been loaded knows no pod. */
static void introduce_pods(struct isolator *isolator)
{
	struct node_pod *pod;

	MAP_EACH (pod, &isolator->agent->pods.by_uid) {
		pod->in_scheduler = (struct sched_ext_entry){ 0 };
		if (pod->batch && pod->cgroup_path)
			isolator_add_pod(isolator, pod);
	}
}

static void choose(struct isolator *isolator)
{
	struct agent *agent = isolator->agent;
	const struct own_settings *settings = &agent->config->gleaner;
	enum program allowed = strongest_program_for(settings->isolation);
	struct programs *programs = &isolator->programs;
	int64_t loads = programs->loads;

	/* Both programs are set up for the CPUs that were online. */
	if (isolator->topology_generation != agent->topology_generation)
		programs_unload(programs);
	isolator->topology_generation = agent->topology_generation;
	programs_update(programs, agent->acting ? allowed : PROGRAM_NONE, settings->avoid_busy_siblings,
	                clock_mono_ns());
	if (programs->loads != loads)
		introduce_pods(isolator);
	agent->isolation = isolation_chosen(settings->isolation,
	                                    agent->acting ? programs->in_force : programs_expected(allowed),
	                                    agent->kernel);

	const char *trouble = programs_trouble(programs);
	if (complaint_is_new(&isolator->complaint, trouble))
		journal_add(&agent->journal, LEVEL_WARN, "limits",
		            "services are less protected than they could be: %s", trouble);
	if (programs->scheduler && !evtimer_pending(isolator->check, NULL))
		evtimer_add(isolator->check, DELAY(CHECK_NS));
}

static void on_check(evutil_socket_t fd, short what, void *arg)
{
	struct isolator *isolator = arg;
	struct agent *agent = isolator->agent;
	struct node_pod *pod;

	(void)fd, (void)what;
	if (!isolator->programs.scheduler)
		return;
	if (programs_check(&isolator->programs, clock_mono_ns()))
		MAP_EACH (pod, &agent->pods.by_uid)
			if (sched_ext_pod_escaped(isolator->programs.scheduler, &pod->in_scheduler))
				limits_pod_changed(agent->limits, pod);
	if (isolator->programs.scheduler) {
		evtimer_add(isolator->check, DELAY(CHECK_NS));
		return;
	}
	choose(isolator);
	limits_apply_rules(agent->limits);
}

void isolator_tick(struct isolator *isolator)
{
	if (isolator->agent->kubepods.path[QOS_GUARANTEED])
		choose(isolator);
}

/* If this fails the pod still runs, within its limits, with the weight of a request of one CPU. */
void isolator_add_pod(struct isolator *isolator, struct node_pod *pod)
{
	if (isolator && isolator->programs.scheduler)
		sched_ext_set_pod(isolator->programs.scheduler, &pod->in_scheduler,
		                  pod_cgroup(isolator->agent, pod), limits_request_mcpu(pod), NULL);
}

void isolator_remove_pod(struct isolator *isolator, struct node_pod *pod)
{
	sched_ext_forget_pod(isolator ? isolator->programs.scheduler : NULL, &pod->in_scheduler);
}

const char *isolator_trouble(const struct isolator *isolator)
{
	return programs_trouble(&isolator->programs);
}

bool isolator_shares_cpus(const struct isolator *isolator)
{
	return isolator->programs.scheduler;
}

int64_t isolator_preemptions(const struct isolator *isolator)
{
	return isolator->programs.preempter ? preempter_count(isolator->programs.preempter) : UNSET;
}

int64_t isolator_vacancies(const struct isolator *isolator)
{
	return isolator->programs.scheduler ? sched_ext_vacancies(isolator->programs.scheduler) : UNSET;
}

struct isolator *isolator_new(struct agent *agent)
{
	struct isolator *isolator = xcalloc(1, sizeof(*isolator));

	isolator->agent = agent;
	isolator->check = evtimer_new(agent->base, on_check, isolator);
	return isolator;
}

void isolator_free(struct isolator *isolator)
{
	struct agent *agent = isolator->agent;

	if (isolator->programs.in_force != PROGRAM_NONE) {
		agent->isolation = isolation_with(PROGRAM_NONE, agent->kernel);
		limits_apply_rules(agent->limits);
	}
	programs_unload(&isolator->programs);
	event_free(isolator->check);
	free(isolator);
}
