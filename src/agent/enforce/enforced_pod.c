#include "agent/enforce/enforced_pod.h"

#include <event2/event.h>

#include "agent/enforce/announce.h"
#include "agent/enforce/slow_writes.h"
#include "base/clock.h"

#define LOST                                                                                                 \
	"its containers are not in its cgroup, and cannot be found; do the kubelet and the runtime use the " \
	"same cgroup driver?"

const struct node_pod *pod_of(const struct enforced_pod *enforced)
{
	return pods_find(&enforced->enforcer->context->view->pods, enforced->record.uid);
}

void enforced_require(struct enforced_pod *enforced, unsigned need)
{
	enforced->need |= need;
	evtimer_add(enforced->enforcer->due, DELAY(0));
}

static void watch(struct enforced_pod *enforced, const char *path)
{
	const struct node_view *view = enforced->enforcer->context->view;
	struct cgroup_watcher *watcher = enforced->enforcer->watcher;
	struct cgroup cg = { &view->cgroupfs, path };
	int r = cgroup_watch_add(watcher, &enforced->watches, enforced, cg, CTRL_CPU, true);

	if (r == 0 && cg.fs->mode != CGROUP_V2 && view->kernel.memory_limit && pod_of(enforced)->batch)
		r = cgroup_watch_add(watcher, &enforced->watches, enforced, cg, CTRL_MEMORY, true);
	if (r == 0 && cg.fs->mode != CGROUP_V2 && view->kernel.cpuset && enforced->grant.cpus_reason)
		r = cgroup_watch_add(watcher, &enforced->watches, enforced, cg, CTRL_CPUSET, true);
	enforced->unwatched |= r < 0;
}

/* Each cgroup is watched before it is read, so that no change falls in between. */
void enforced_follow(struct enforced_pod *enforced, const struct node_pod *pod)
{
	enforced->unwatched = false;
	watch(enforced, pod->cgroup_path);
	pod_state_list(&enforced->state, pod_cgroup(enforced->enforcer->context->view, pod), &pod->outside,
	               clock_mono_ns());
	for (size_t i = 1; i < enforced->state.cgroups.len; i++)
		watch(enforced, enforced->state.cgroups.at[i].path);
	cgroup_watch_prune(enforced->enforcer->watcher, &enforced->watches);
}

static void count(struct enforcer *enforcer, const struct sync_result *result)
{
	enforcer->counts.writes += result->writes;
	enforcer->counts.repairs += result->repairs;
	enforcer->counts.failures += result->err.code != 0;
	for (enum control_id id = 0; id < CONTROLS; id++)
		enforcer->writes_of[id] += result->writes_of[id];
}

static void set_problem(struct enforced_pod *enforced, const struct node_pod *pod, const struct err *err)
{
	const char *kind = err->code ? strerror(err->code) : pod->lost ? LOST : NULL;

	free(enforced->problem);
	enforced->problem = kind ? xstrdup(err->code ? err->text : LOST) : NULL;
	if (complaint_is_new(&enforced->complaint, kind)) {
		announce_failure(enforced->enforcer->context, pod, enforced->problem);
		enforced->announced = false;
	}
}

static void on_slow_write_done(void *owner, const struct slow_write *write, int r, const struct err *err)
{
	struct enforced_pod *enforced = owner;
	struct sync_result result = pod_sync_finish_write(&enforced->state, write, r, err);

	memmove((void *)enforced->slow_jobs.at, (void *)(enforced->slow_jobs.at + 1),
	        --enforced->slow_jobs.len * sizeof(struct slow_job *));
	count(enforced->enforcer, &result);
	if (result.err.code)
		set_problem(enforced, pod_of(enforced), &result.err);
	else if (result.writes)
		enforced_require(enforced, 1U << write->control); /* for the next step */
	if (!enforced->slow_jobs.len && enforced->dropped) {
		enforced_require(enforced, enforced->dropped);
		enforced->dropped = 0;
	}
}

static void defer_write(void *owner, const struct slow_write *write)
{
	struct enforced_pod *enforced = owner;

	if (!enforced->may_defer)
		enforced->dropped |= 1U << write->control & ~(unsigned)NEED_MEMORY;
	else
		*VEC_PUSH(&enforced->slow_jobs) =
			slow_job_start(enforced->enforcer->context, write, on_slow_write_done, enforced);
}

static void check_idle_weight(struct enforcer *enforcer, const struct enforced_pod *enforced,
                              struct cgroup cg)
{
	const struct control_state *idle = &enforced->state.cgroups.at->controls[CONTROL_CPU_IDLE];
	int64_t weight;

	if (idle->is_settled && idle->settled && knob_read_int(cg, KNOB_CPU_WEIGHT, &weight, NULL) == 0 &&
	    !weight)
		isolator_rule_out_cpu_idle(enforcer->isolator);
}

bool enforced_in_force(const struct enforced_pod *enforced, const struct node_pod *pod)
{
	bool reaches_containers = (enforced->state.cgroups.len > 1 || pod_has_run(pod)) && !pod->misplaced;

	return pod->batch && enforced->synced && !enforced->problem && reaches_containers &&
	       !enforced->slow_jobs.len && !pod_state_over_limit(&enforced->state);
}

void enforced_regrant(struct enforced_pod *enforced)
{
	const struct enforcer *enforcer = enforced->enforcer;
	const struct node_pod *pod = pod_of(enforced);
	struct err refused = { 0 };

	grant_clear(&enforced->grant);
	enforced->granted = enforcer->basis.known && enforcer->context->view->node && pod_is_live(pod) &&
	                    !pod->spec->problem;
	if (!enforced->granted)
		return;
	enforced->grant = grant_for(enforcer->context, &enforcer->basis, pod, &refused);
	if (!writer_stands_by(enforcer->context->writer) &&
	    complaint_is_new(&enforced->refusal, refused.code ? refused.text : NULL))
		announce_refusal(enforcer->context, pod, refused.text);
}

struct sync_request enforced_request(struct enforced_pod *enforced, const struct node_pod *pod)
{
	struct enforcer *enforcer = enforced->enforcer;
	struct sync_request request = sync_request_for(enforcer->context, &enforcer->settings, pod);

	request.share_mcpu = enforced->share_mcpu;
	request.starved = enforced->starved;
	request.killed = enforced->killed;
	request.grant = enforced->granted ? &enforced->grant : NULL;
	request.groups = &enforcer->groups;
	return request;
}

/* A service that has been granted nothing, now or earlier, is neither read nor watched. */
static bool is_left_alone(struct enforced_pod *enforced, const struct node_pod *pod)
{
	const struct context *context = enforced->enforcer->context;
	bool koordlets_cpus =
		enforced->grant.after_koordlet && context->config->gleaner.features[FEATURE_CPUSET_ALLOCATOR];

	if (!enforced->granted)
		return !pod->batch;
	return !pod_state_held(&enforced->state, pod_cgroup(context->view, pod), koordlets_cpus) &&
	       !pod->batch && grant_is_empty(&enforced->grant);
}

static void leave_alone(struct enforced_pod *enforced)
{
	cgroup_watch_clear(enforced->enforcer->watcher, &enforced->watches);
	if (enforced->synced) {
		pod_state_clear(&enforced->state);
		enforced->state.held_known = enforced->granted;
	}
	free(TAKE(enforced->problem));
	enforced->synced = enforced->unwatched = false;
}

void enforced_sync(struct enforced_pod *enforced, unsigned need)
{
	struct enforcer *enforcer = enforced->enforcer;
	const struct context *context = enforcer->context;
	const struct node_pod *pod = pod_of(enforced);

	if (is_left_alone(enforced, pod)) {
		leave_alone(enforced);
		return;
	}
	need = enforced->synced ? need : NEED_ALL;
	bool all = need == NEED_ALL;
	if (all)
		enforced_follow(enforced, pod);
	struct sync_request request = enforced_request(enforced, pod);
	request.processes = all;
	request.skipped = ~need;
	enforced->may_defer = !enforced->slow_jobs.len;
	request.defer = defer_write;
	request.ctx = enforced;
	struct sync_result result = pod_sync(&enforced->state, &request);

	enforced->synced = true;
	if (result.writes && need >> CONTROL_CPU_IDLE & 1)
		check_idle_weight(enforcer, enforced, pod_cgroup(context->view, pod));
	if (pod->batch)
		isolator_add_pod(enforcer->isolator, pod);
	count(enforcer, &result);
	/* A failure lasts until a sync of the same reach has succeeded. */
	if (result.err.code || (all && !enforced->slow_jobs.len))
		set_problem(enforced, pod, &result.err);
	if (result.unfinished) {
		enforced->need = NEED_ALL;
		if (!evtimer_pending(enforcer->retry, NULL))
			evtimer_add(enforcer->retry, DELAY(RETRY_NS));
	}
	if (!enforced->announced && pod->spec && enforced_in_force(enforced, pod) &&
	    !writer_stands_by(context->writer)) {
		announce_limited(context, pod, &enforcer->settings, enforcer->isolation,
		                 enforced->state.newly_noted);
		enforced->announced = true;
		enforced->state.newly_noted = false;
	}
}

void enforced_clear(void *record)
{
	struct enforced_pod *enforced = record;

	VEC_EACH (job, &enforced->slow_jobs)
		slow_job_abandon(*job);
	free((void *)enforced->slow_jobs.at);
	cgroup_watch_clear(enforced->enforcer->watcher, &enforced->watches);
	pod_state_clear(&enforced->state);
	grant_clear(&enforced->grant);
	free(enforced->problem);
}
