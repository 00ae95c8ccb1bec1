#include "agent/enforce/enforcer.h"

#include <event2/event.h>

#include "agent/enforce/announce.h"
#include "agent/enforce/request.h"
#include "agent/enforce/slow_writes.h"
#include "agent/observe/pod_records.h"
#include "base/clock.h"
#include "host/cgroup_watch.h"

#define RETRY_NS (20 * NS_PER_MS)
#define TURN_NS (20 * NS_PER_MS) /* of syncs, before the event loop gets a turn */
#define LOST                                                                                                 \
	"its containers are not in its cgroup, and cannot be found; do the kubelet and the runtime use the " \
	"same cgroup driver?"

enum {
	/* The kernel reports writes, but not a thread that changes its own class or is born into a cgroup. */
	SWEEP_TICKS = 10,
	IDLE_SWEEP_TICKS = 60, /* neither happens in a pod that has not run */
};

/* What a pod needs synced is a set of bits, one for each control. */
enum {
	NEED_MEMORY = 1 << CONTROL_MEMORY_LIMIT,
	NEED_QUOTA = 1 << CONTROL_CPU_QUOTA,
	NEED_ALL = (2 << CONTROLS) - 1, /* children, watches and processes too */
};

struct enforced_pod {
	struct pod_record record;
	struct enforcer *enforcer;
	struct pod_state state;
	int64_t share_mcpu;
	bool starved, killed;

	watch_list watches;
	VEC(struct slow_job *) slow_jobs; /* all from one sync, oldest first */
	bool may_defer;                   /* in this sync: none is left from an earlier one */
	unsigned need;
	unsigned sweep_slot;
	int64_t swept_cpu_ns;
	bool synced, announced, unwatched;
	char *problem; /* of the last sync, or NULL */
	struct complaint complaint;
};

struct enforcer {
	const struct context *context;
	struct isolator *isolator;
	struct cgroup_watcher *watcher;
	struct pod_records pods; /* of struct enforced_pod */
	struct event *due, *retry;
	struct control_settings settings;
	struct isolation isolation;
	bool acting;
	unsigned ticks, pods_seen;
	size_t resume_at;
	struct enforcer_counts counts;
};

static const struct node_pod *pod_of(const struct enforced_pod *enforced)
{
	return pods_find(&enforced->enforcer->context->view->pods, enforced->record.uid);
}

static void require(struct enforced_pod *enforced, unsigned need)
{
	enforced->need |= need;
	evtimer_add(enforced->enforcer->due, DELAY(0));
}

static void require_of_all(struct enforcer *enforcer, unsigned need)
{
	struct enforced_pod *enforced;

	MAP_EACH (enforced, &enforcer->pods.by_uid)
		require(enforced, need);
}

static void watch(struct enforced_pod *enforced, const char *path)
{
	const struct node_view *view = enforced->enforcer->context->view;
	struct cgroup_watcher *watcher = enforced->enforcer->watcher;
	struct cgroup cg = { &view->cgroupfs, path };
	int r = cgroup_watch_add(watcher, &enforced->watches, enforced, cg, CTRL_CPU, true);

	if (r == 0 && cg.fs->mode != CGROUP_V2 && view->kernel.memory_limit)
		r = cgroup_watch_add(watcher, &enforced->watches, enforced, cg, CTRL_MEMORY, true);
	enforced->unwatched |= r < 0;
}

/* Each cgroup is watched before it is read, so that no change falls in between. */
static void follow_children(struct enforced_pod *enforced, const struct node_pod *pod)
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
		require(enforced, 1U << write->control); /* for the next step */
}

static void defer_write(void *owner, const struct slow_write *write)
{
	struct enforced_pod *enforced = owner;

	if (enforced->may_defer)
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

static bool in_force(const struct enforced_pod *enforced, const struct node_pod *pod)
{
	bool reaches_containers = (enforced->state.cgroups.len > 1 || pod_has_run(pod)) && !pod->misplaced;

	return enforced->synced && !enforced->problem && reaches_containers && !enforced->slow_jobs.len &&
	       !pod_state_over_limit(&enforced->state);
}

static void sync_pod(struct enforced_pod *enforced, unsigned need)
{
	struct enforcer *enforcer = enforced->enforcer;
	const struct context *context = enforcer->context;
	const struct node_pod *pod = pod_of(enforced);

	need = enforced->synced ? need : NEED_ALL;
	bool all = need == NEED_ALL;
	if (all)
		follow_children(enforced, pod);
	struct sync_request request = sync_request_for(context, &enforcer->settings, pod);
	request.share_mcpu = enforced->share_mcpu;
	request.starved = enforced->starved;
	request.killed = enforced->killed;
	request.processes = all;
	request.skipped = ~need;
	enforced->may_defer = !enforced->slow_jobs.len;
	request.defer = defer_write;
	request.ctx = enforced;
	struct sync_result result = pod_sync(&enforced->state, &request);

	enforced->synced = true;
	if (result.writes && need >> CONTROL_CPU_IDLE & 1)
		check_idle_weight(enforcer, enforced, pod_cgroup(context->view, pod));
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
	if (!enforced->announced && pod->spec && in_force(enforced, pod) &&
	    !writer_stands_by(context->writer)) {
		announce_limited(context, pod, &enforcer->settings, enforcer->isolation,
		                 enforced->state.newly_noted);
		enforced->announced = true;
		enforced->state.newly_noted = false;
	}
}

static void on_due(evutil_socket_t fd, short what, void *arg)
{
	int64_t end_ns = clock_mono_ns() + TURN_NS;
	struct enforcer *enforcer = arg;
	struct enforced_pod *enforced;
	size_t index = 0;

	(void)fd, (void)what;
	/* A turn that runs out goes on where it stopped, so that no pod can starve those after it. */
	MAP_EACH (enforced, &enforcer->pods.by_uid) {
		if (index++ < enforcer->resume_at || !enforced->need)
			continue;
		unsigned need = enforced->need;
		enforced->need = 0;
		sync_pod(enforced, need);
		if (clock_mono_ns() > end_ns) {
			enforcer->resume_at = index;
			evtimer_add(enforcer->due, DELAY(0));
			return;
		}
	}
	if (enforcer->resume_at)
		evtimer_add(enforcer->retry, DELAY(RETRY_NS));
	enforcer->resume_at = 0;
}

static unsigned need_after_write(const struct cgroupfs *fs, const char *file)
{
	static const char *const arrivals[] = { "cgroup.procs", "cgroup.threads", "tasks", "cgroup.events" };

	for (size_t i = 0; i < ARRAY_LEN(arrivals); i++)
		if (strcmp(arrivals[i], file) == 0)
			return NEED_ALL;
	return controls_in_file(fs, file);
}

static void on_cgroup_change(void *ctx, void *owner, enum cgroup_change change, const char *name)
{
	struct enforcer *enforcer = ctx;
	unsigned need =
		change == CHANGE_FILE ? need_after_write(&enforcer->context->view->cgroupfs, name) : NEED_ALL;

	if (change == CHANGE_LOST)
		require_of_all(enforcer, NEED_ALL);
	else if (need)
		require(owner, need);
}

/* What was found while writes did nothing is no guide to what is there. */
static void start_afresh(struct enforcer *enforcer)
{
	struct enforced_pod *enforced;

	MAP_EACH (enforced, &enforcer->pods.by_uid) {
		pod_state_clear(&enforced->state);
		enforced->synced = false;
		require(enforced, NEED_ALL);
	}
}

static void update_settings(struct enforcer *enforcer)
{
	const struct context *context = enforcer->context;
	const struct config *config = context->config;
	struct isolation isolation = isolator_isolation(enforcer->isolator);
	bool guard_memory = config->threshold.enable && config->gleaner.features[FEATURE_BE_MEMORY_EVICT];
	const struct control_settings *old = &enforcer->settings;
	struct control_settings settings = {
		.cpu_idle = isolation.cpu_idle,
		.threads = isolation.threads,
		.batch_limits = config->gleaner.features[FEATURE_BATCH_RESOURCE],
		.oom_first = guard_memory,
		.cap_pct = guard_memory ? config->gleaner.memory_cap_pct : 0,
		.ceiling_mcpu = old->ceiling_mcpu,
		.disk = config->gleaner.disk,
	};
	bool same_isolation = strcmp(isolation_name(isolation), isolation_name(enforcer->isolation)) == 0;

	if (!same_isolation)
		journal_add(context->journal, LEVEL_INFO, "limits", "isolation of batch pods: %s",
		            isolation_name(isolation));
	if (!same_isolation || settings.batch_limits != old->batch_limits ||
	    settings.oom_first != old->oom_first || settings.cap_pct != old->cap_pct ||
	    memcmp((char *)&settings.disk, (char *)&old->disk, sizeof(old->disk)) != 0)
		require_of_all(enforcer, NEED_ALL);
	if (enforcer->acting != context->writer->acting)
		start_afresh(enforcer);
	enforcer->settings = settings;
	enforcer->isolation = isolation;
	enforcer->acting = context->writer->acting;
}

static void on_isolation_change(void *ctx)
{
	struct enforcer *enforcer = ctx;
	struct enforced_pod *enforced;

	update_settings(enforcer);
	MAP_EACH (enforced, &enforcer->pods.by_uid)
		sync_pod(enforced, NEED_ALL);
}

static void on_escape(void *ctx, const struct node_pod *pod)
{
	enforcer_pod_changed(ctx, pod);
}

static bool cap_is_due(const struct enforced_pod *enforced, const struct node_pod *pod)
{
	const struct enforcer *enforcer = enforced->enforcer;
	struct memory_cap_input input = cap_input_for(enforcer->context, enforcer->settings.cap_pct, pod);

	VEC_EACH (cgroup, &enforced->state.cgroups) {
		input.current_bytes = cgroup->controls[CONTROL_MEMORY_LIMIT].desired;
		if (cgroup->capped && memory_cap_bytes(&input) != input.current_bytes)
			return true;
	}
	return false;
}

static bool sweep_is_due(struct enforced_pod *enforced, const struct node_pod *pod)
{
	unsigned ticks = enforced->enforcer->ticks + enforced->sweep_slot;
	bool idle = pod->cpu_at_ns && pod->cpu_ns == enforced->swept_cpu_ns;

	if (ticks % (idle ? IDLE_SWEEP_TICKS : SWEEP_TICKS))
		return false;
	enforced->swept_cpu_ns = pod->cpu_ns;
	return true;
}

void enforcer_tick(struct enforcer *enforcer)
{
	struct enforced_pod *enforced;

	if (!view_has_kubepods(enforcer->context->view))
		return;
	isolator_tick(enforcer->isolator);
	update_settings(enforcer);
	enforcer->ticks++;
	enforcer->counts.failing_pods = 0;
	MAP_EACH (enforced, &enforcer->pods.by_uid) {
		const struct node_pod *pod = pod_of(enforced);
		bool to_announce = !enforced->announced && pod->spec && in_force(enforced, pod) &&
		                   !writer_stands_by(enforcer->context->writer);

		enforcer->counts.failing_pods += enforced->problem != NULL;
		if (enforced->unwatched || enforced->problem || sweep_is_due(enforced, pod))
			require(enforced, NEED_ALL);
		else if (to_announce || pod_state_over_limit(&enforced->state) || cap_is_due(enforced, pod))
			require(enforced, NEED_MEMORY);
	}
}

static void clear_pod(void *record)
{
	struct enforced_pod *enforced = record;

	VEC_EACH (job, &enforced->slow_jobs)
		slow_job_abandon(*job);
	free((void *)enforced->slow_jobs.at);
	cgroup_watch_clear(enforced->enforcer->watcher, &enforced->watches);
	pod_state_clear(&enforced->state);
	free(enforced->problem);
}

void enforcer_pod_changed(struct enforcer *enforcer, const struct node_pod *pod)
{
	if (!pod_runs_batch(pod)) {
		pod_record_drop(&enforcer->pods, pod->uid);
		return;
	}
	struct enforced_pod *enforced = pod_record_of(&enforcer->pods, pod);
	if (!enforced->enforcer) {
		enforced->enforcer = enforcer;
		enforced->share_mcpu = NO_LIMIT;
		enforced->sweep_slot = enforcer->pods_seen++;
	}
	require(enforced, NEED_ALL);
}

void enforcer_set_share(struct enforcer *enforcer, const struct node_pod *pod, int64_t share_mcpu)
{
	struct enforced_pod *enforced = pod_record_find(&enforcer->pods, pod);

	if (!enforced || enforced->share_mcpu == share_mcpu)
		return;
	/* A share above the pod's own limit changes no quota. */
	bool binds = !enforcer->settings.batch_limits || pod->outside.len ||
	             MIN(share_mcpu, enforced->share_mcpu) < pod->note.limit_mcpu;
	enforced->share_mcpu = share_mcpu;
	if (binds)
		sync_pod(enforced, NEED_QUOTA);
}

void enforcer_set_starved(struct enforcer *enforcer, const struct node_pod *pod, bool starved)
{
	struct enforced_pod *enforced = pod_record_find(&enforcer->pods, pod);

	if (enforced && enforced->starved != starved) {
		enforced->starved = starved;
		sync_pod(enforced, NEED_ALL);
	}
}

void enforcer_set_killed(struct enforcer *enforcer, const struct node_pod *pod, bool killed)
{
	struct enforced_pod *enforced = pod_record_find(&enforcer->pods, pod);

	if (enforced && enforced->killed != killed) {
		enforced->killed = killed;
		sync_pod(enforced, NEED_ALL);
	}
}

void enforcer_set_ceiling(struct enforcer *enforcer, int64_t ceiling_mcpu)
{
	int64_t lower_mcpu = MIN(ceiling_mcpu, enforcer->settings.ceiling_mcpu);
	struct enforced_pod *enforced;

	if (ceiling_mcpu == enforcer->settings.ceiling_mcpu ||
	    enforcer->context->view->cgroupfs.mode == CGROUP_V2)
		return;
	enforcer->settings.ceiling_mcpu = ceiling_mcpu;
	MAP_EACH (enforced, &enforcer->pods.by_uid) {
		const struct node_pod *pod = pod_of(enforced);

		if (pod->qos == QOS_BEST_EFFORT && pod->note.limit_mcpu > lower_mcpu)
			sync_pod(enforced, NEED_QUOTA);
	}
}

void enforcer_sync_now(struct enforcer *enforcer, const struct node_pod *pod, const char *id,
                       const char *name)
{
	struct enforced_pod *enforced = pod_record_find(&enforcer->pods, pod);

	if (!enforced)
		return;
	if (id) {
		follow_children(enforced, pod);
		pod_state_name_container(&enforced->state, id, name);
	}
	sync_pod(enforced, NEED_ALL);
}

struct container_plan enforcer_plan(struct enforcer *enforcer, const struct node_pod *pod,
                                    const struct container *container)
{
	struct container_plan plan = { UNSET, UNSET, UNSET, UNSET, UNSET, UNSET, UNSET };

	enforcer_sync_now(enforcer, pod, NULL, NULL);
	if (pod->batch && enforcer->settings.batch_limits) {
		plan.memory_limit_bytes = MIN(container->demand.batch_limit[AMOUNT_MEMORY],
		                              container->demand.limit[AMOUNT_MEMORY]);
		plan.cpu_request_mcpu = container->demand.batch_request[AMOUNT_CPU];
	}
	return plan;
}

struct pod_enforcement enforcer_pod(const struct enforcer *enforcer, const struct node_pod *pod)
{
	const struct enforced_pod *enforced = pod_record_find(&enforcer->pods, pod);

	if (!enforced)
		return (struct pod_enforcement){ .share_mcpu = NO_LIMIT };
	return (struct pod_enforcement){
		.in_force = enforcer->acting && in_force(enforced, pod),
		.problem = enforced->problem,
		.over_limit = pod_state_over_limit(&enforced->state),
		.starved = enforced->starved,
		.share_mcpu = enforced->share_mcpu,
		.state = &enforced->state,
	};
}

struct enforcer_counts enforcer_counts(const struct enforcer *enforcer)
{
	return enforcer->counts;
}

const struct isolator *enforcer_isolator(const struct enforcer *enforcer)
{
	return enforcer->isolator;
}

int enforcer_new(const struct context *context, struct enforcer **out, struct err *err)
{
	AUTO_FREE struct enforcer *enforcer = xcalloc(1, sizeof(*enforcer));
	int r = cgroup_watcher_new(context->base, on_cgroup_change, enforcer, &enforcer->watcher, err);

	if (r < 0)
		return r;
	enforcer->context = context;
	enforcer->isolator =
		isolator_new(context, (struct isolator_hooks){ on_isolation_change, on_escape, enforcer });
	enforcer->pods = POD_RECORDS(struct enforced_pod, clear_pod);
	enforcer->settings = CONTROL_SETTINGS_OFF;
	enforcer->due = evtimer_new(context->base, on_due, enforcer);
	enforcer->retry = evtimer_new(context->base, on_due, enforcer);
	*out = TAKE(enforcer);
	return 0;
}

void enforcer_free(struct enforcer *enforcer)
{
	if (!enforcer)
		return;
	isolator_free(enforcer->isolator);
	pod_records_clear(&enforcer->pods);
	event_free(enforcer->due);
	event_free(enforcer->retry);
	cgroup_watcher_free(enforcer->watcher);
	free(enforcer);
}
