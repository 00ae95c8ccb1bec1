#include "agent/enforce/isolator.h"

#include <event2/event.h>

#include "agent/observe/pod_records.h"
#include "base/clock.h"
#include "config/isolation_choice.h"
#include "host/programs.h"

#define CHECK_NS (100 * NS_PER_MS)

struct isolator {
	const struct context *context;
	struct isolator_hooks hooks;
	struct isolation isolation;
	struct programs programs;
	struct pod_records scheduled; /* of struct scheduled_pod */
	struct event *check;          /* pending while our scheduler is loaded */
	uint64_t topology_generation;
	bool no_cpu_idle;
	struct complaint complaint;
};

struct scheduled_pod {
	struct pod_record record;
	const struct programs *programs;
	int64_t load; /* of the scheduler that knows it */
	struct sched_ext_entry entry;
};

static void forget_pod(void *record)
{
	struct scheduled_pod *pod = record;

	sched_ext_forget_pod(pod->load == pod->programs->loads ? pod->programs->scheduler : NULL,
	                     &pod->entry);
}

static struct kernel_features usable_features(const struct isolator *isolator)
{
	struct kernel_features kernel = isolator->context->view->kernel;

	kernel.idle_has_weight &= !isolator->no_cpu_idle;
	return kernel;
}

/* A scheduler that has just been loaded knows no pod. */
static void introduce_pods(struct isolator *isolator)
{
	const struct node_pod *pod;

	pod_records_clear(&isolator->scheduled);
	MAP_EACH (pod, &isolator->context->view->pods.by_uid)
		if (pod_runs_batch(pod))
			isolator_add_pod(isolator, pod);
}

static void choose(struct isolator *isolator)
{
	const struct context *context = isolator->context;
	const struct own_settings *settings = &context->config->gleaner;
	enum program allowed = strongest_program_for(settings->isolation);
	struct programs *programs = &isolator->programs;
	bool may_load = context->writer->acting;
	int64_t loads = programs->loads;

	/* Both programs are set up for the CPUs that were online. */
	if (isolator->topology_generation != context->view->topology_generation)
		programs_unload(programs);
	isolator->topology_generation = context->view->topology_generation;
	programs_update(programs, may_load ? allowed : PROGRAM_NONE, settings->avoid_busy_siblings,
	                clock_mono_ns());
	if (programs->loads != loads)
		introduce_pods(isolator);
	isolator->isolation = isolation_chosen(settings->isolation,
	                                       may_load ? programs->in_force : programs_expected(allowed),
	                                       usable_features(isolator));

	const char *trouble = programs_trouble(programs);
	if (complaint_is_new(&isolator->complaint, trouble))
		journal_add(context->journal, LEVEL_WARN, "limits",
		            "services are less protected than they could be: %s", trouble);
	if (programs->scheduler && !evtimer_pending(isolator->check, NULL))
		evtimer_add(isolator->check, DELAY(CHECK_NS));
}

static void report_escapes(struct isolator *isolator)
{
	const struct node_pod *pod;

	MAP_EACH (pod, &isolator->context->view->pods.by_uid) {
		struct scheduled_pod *scheduled = pod_record_find(&isolator->scheduled, pod);

		if (scheduled && sched_ext_pod_escaped(isolator->programs.scheduler, &scheduled->entry))
			isolator->hooks.escaped(isolator->hooks.ctx, pod);
	}
}

static void on_check(evutil_socket_t fd, short what, void *arg)
{
	struct isolator *isolator = arg;

	(void)fd, (void)what;
	if (!isolator->programs.scheduler)
		return;
	if (programs_check(&isolator->programs, clock_mono_ns()))
		report_escapes(isolator);
	if (isolator->programs.scheduler) {
		evtimer_add(isolator->check, DELAY(CHECK_NS));
		return;
	}
	choose(isolator);
	isolator->hooks.changed(isolator->hooks.ctx);
}

void isolator_tick(struct isolator *isolator)
{
	pod_records_prune(&isolator->scheduled, &isolator->context->view->pods);
	choose(isolator);
}

struct isolation isolator_isolation(const struct isolator *isolator)
{
	return isolator->isolation;
}

void isolator_rule_out_cpu_idle(struct isolator *isolator)
{
	isolator->no_cpu_idle = true;
}

/* If this fails the pod still runs, within its limits, with the weight of a request of one CPU. */
void isolator_add_pod(struct isolator *isolator, const struct node_pod *pod)
{
	if (!isolator->programs.scheduler)
		return;
	struct scheduled_pod *scheduled = pod_record_of(&isolator->scheduled, pod);
	scheduled->programs = &isolator->programs;
	scheduled->load = isolator->programs.loads;
	sched_ext_set_pod(isolator->programs.scheduler, &scheduled->entry,
	                  pod_cgroup(isolator->context->view, pod), pod->note.request_mcpu, NULL);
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

struct isolator *isolator_new(const struct context *context, struct isolator_hooks hooks)
{
	struct isolator *isolator = xcalloc(1, sizeof(*isolator));

	isolator->context = context;
	isolator->hooks = hooks;
	isolator->scheduled = POD_RECORDS(struct scheduled_pod, forget_pod);
	isolator->check = evtimer_new(context->base, on_check, isolator);
	return isolator;
}

void isolator_free(struct isolator *isolator)
{
	if (isolator->programs.in_force != PROGRAM_NONE) {
		isolator->isolation = isolation_with(PROGRAM_NONE, usable_features(isolator));
		isolator->hooks.changed(isolator->hooks.ctx);
	}
	programs_unload(&isolator->programs);
	pod_records_clear(&isolator->scheduled);
	event_free(isolator->check);
	free(isolator);
}
