#include "agent/enforce/enforcer.h"

#include <event2/event.h>

#include "agent/enforce/bursts.h"
#include "agent/enforce/enforced_pod.h"
#include "base/clock.h"

#define TURN_NS (20 * NS_PER_MS) /* of syncs, before the event loop gets a turn */

enum {
	/* The kernel reports writes, but not a thread that changes its own class or is born into a cgroup. */
	SWEEP_TICKS = 10,
	IDLE_SWEEP_TICKS = 60, /* neither happens in a pod that has not run */
};

static void require_of_all(struct enforcer *enforcer, unsigned need)
{
	struct enforced_pod *enforced;

	MAP_EACH (enforced, &enforcer->pods.by_uid)
		enforced_require(enforced, need);
}

/* A pod's coming or going can change the CPUs of all the others. */
static void update_grants(struct enforcer *enforcer)
{
	const struct config *config = enforcer->context->config;
	struct enforced_pod *enforced;

	enforcer->basis_generation = enforcer->context->view->pods.generation;
	if (!grant_basis_update(&enforcer->basis, enforcer->context, enforcer->groups.resctrl))
		return;
	/* koord-manager multiplies batch-cpu by the ratio whatever our gates say. */
	bool normalized = config->has_nodeslo || config->gleaner.features[FEATURE_CPU_NORMALIZATION];
	enforcer->settings.normalization = normalized ? enforcer->basis.normalization : 1;
	MAP_EACH (enforced, &enforcer->pods.by_uid) {
		enforced_regrant(enforced);
		enforced_require(enforced, NEED_ALL);
	}
}

static void follow_pods(struct enforcer *enforcer)
{
	if (enforcer->basis_generation != enforcer->context->view->pods.generation)
		update_grants(enforcer);
}

static void on_due(evutil_socket_t fd, short what, void *arg)
{
	int64_t end_ns = clock_mono_ns() + TURN_NS;
	struct enforcer *enforcer = arg;
	struct enforced_pod *enforced;
	size_t index = 0;

	(void)fd, (void)what;
	follow_pods(enforcer);
	/* A turn that runs out goes on where it stopped, so that no pod can starve those after it. */
	MAP_EACH (enforced, &enforcer->pods.by_uid) {
		if (index++ < enforcer->resume_at || !enforced->need)
			continue;
		unsigned need = enforced->need;
		enforced->need = 0;
		enforced_sync(enforced, need);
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
		enforced_require(owner, need);
}

/* What was found while writes did nothing is no guide to what is there. */
static void start_afresh(struct enforcer *enforcer)
{
	struct enforced_pod *enforced;

	MAP_EACH (enforced, &enforcer->pods.by_uid) {
		pod_state_clear(&enforced->state);
		enforced->synced = false;
		enforced_regrant(enforced);
		enforced_require(enforced, NEED_ALL);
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
		.pids_max = batch_pids_max(&enforcer->pids, context, old->pids_max),
		.normalization = old->normalization,
	};
	bool same_isolation = strcmp(isolation_name(isolation), isolation_name(enforcer->isolation)) == 0;

	if (!same_isolation)
		journal_add(context->journal, LEVEL_INFO, "limits", "isolation of batch pods: %s",
		            isolation_name(isolation));
	if (!same_isolation || settings.batch_limits != old->batch_limits ||
	    settings.oom_first != old->oom_first || settings.cap_pct != old->cap_pct ||
	    memcmp((char *)&settings.disk, (char *)&old->disk, sizeof(old->disk)) != 0)
		require_of_all(enforcer, NEED_ALL);
	if (settings.pids_max != old->pids_max)
		require_of_all(enforcer, 1 << CONTROL_PIDS_LIMIT);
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
		enforced_sync(enforced, NEED_ALL);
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

static bool follows_processes(const struct enforced_pod *enforced)
{
	for (enum control_id id = 0; id < CONTROLS; id++)
		if (enforced->state.wanted >> id & 1 && !control_is_in_file(&controls[id]))
			return true;
	return false;
}

static bool burst_has_moved(struct enforced_pod *enforced, const struct node_pod *pod, enum pool_load *load)
{
	const struct context *context = enforced->enforcer->context;

	if (!(enforced->grant.burst.policy & BURST_QUOTA))
		return false;
	*load = *load ?: shared_pool_load(context);
	return bursts_step(context->view, pod, &enforced->grant, *load, &enforced->state);
}

static bool sweep_is_due(struct enforced_pod *enforced, const struct node_pod *pod)
{
	unsigned ticks = enforced->enforcer->ticks + enforced->sweep_slot;
	bool idle = pod->cpu_at_ns && pod->cpu_ns == enforced->swept_cpu_ns;

	if (!enforced->synced ||
	    ticks % (idle || (!pod->batch && !follows_processes(enforced)) ? IDLE_SWEEP_TICKS : SWEEP_TICKS))
		return false;
	enforced->swept_cpu_ns = pod->cpu_ns;
	return true;
}

void enforcer_tick(struct enforcer *enforcer)
{
	enum pool_load load = POOL_UNKNOWN;
	struct enforced_pod *enforced;

	if (!view_has_kubepods(enforcer->context->view))
		return;
	isolator_tick(enforcer->isolator);
	update_settings(enforcer);
	update_grants(enforcer);
	enforcer->ticks++;
	enforcer->counts.failing_pods = 0;
	MAP_EACH (enforced, &enforcer->pods.by_uid) {
		const struct node_pod *pod = pod_of(enforced);
		bool to_announce = !enforced->announced && pod->spec && enforced_in_force(enforced, pod) &&
		                   !writer_stands_by(enforcer->context->writer);

		enforcer->counts.failing_pods += pod->batch && enforced->problem;
		if (burst_has_moved(enforced, pod, &load))
			enforced_require(enforced, 1 << CONTROL_SERVICE_QUOTA);
		if (enforced->unwatched || enforced->problem || sweep_is_due(enforced, pod))
			enforced_require(enforced, NEED_ALL);
		else if (to_announce || pod_state_over_limit(&enforced->state) || cap_is_due(enforced, pod))
			enforced_require(enforced, NEED_MEMORY);
	}
}

void enforcer_pod_changed(struct enforcer *enforcer, const struct node_pod *pod)
{
	if (!pod->cgroup_path) {
		pod_record_drop(&enforcer->pods, pod->uid);
		evtimer_add(enforcer->due, DELAY(0));
		return;
	}
	struct enforced_pod *enforced = pod_record_of(&enforcer->pods, pod);
	if (!enforced->enforcer) {
		enforced->enforcer = enforcer;
		enforced->share_mcpu = NO_LIMIT;
		enforced->sweep_slot = enforcer->pods_seen++;
	}
	enforced_regrant(enforced);
	enforced_require(enforced, NEED_ALL);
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
		enforced_sync(enforced, NEED_QUOTA);
}

void enforcer_set_starved(struct enforcer *enforcer, const struct node_pod *pod, bool starved)
{
	struct enforced_pod *enforced = pod_record_find(&enforcer->pods, pod);

	if (enforced && enforced->starved != starved) {
		enforced->starved = starved;
		enforced_sync(enforced, NEED_ALL);
	}
}

void enforcer_set_killed(struct enforcer *enforcer, const struct node_pod *pod, bool killed)
{
	struct enforced_pod *enforced = pod_record_find(&enforcer->pods, pod);

	if (enforced && enforced->killed != killed) {
		enforced->killed = killed;
		enforced_sync(enforced, NEED_ALL);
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

		if (pod->batch && pod->qos == QOS_BEST_EFFORT && pod->note.limit_mcpu > lower_mcpu)
			enforced_sync(enforced, NEED_QUOTA);
	}
}

bool enforcer_sync_now(struct enforcer *enforcer, const struct node_pod *pod, const char *id,
                       const char *name)
{
	struct enforced_pod *enforced = pod_record_find(&enforcer->pods, pod);

	if (!enforced)
		return true;
	follow_pods(enforcer);
	if (id && (pod->batch || !grant_is_empty(&enforced->grant))) {
		enforced_follow(enforced, pod);
		pod_state_name_container(&enforced->state, id, name);
	}
	enforced_sync(enforced, NEED_ALL);
	return !enforced->slow_jobs.len;
}

char *enforcer_cpus_for(struct enforcer *enforcer, const struct node_pod *pod,
                        const struct container *container)
{
	struct enforced_pod *enforced = pod_record_find(&enforcer->pods, pod);

	if (!enforced)
		return NULL;
	follow_pods(enforcer);
	if (!enforced->synced)
		enforced_sync(enforced, NEED_ALL);
	struct sync_request request = enforced_request(enforced, pod);
	return pod_sync_foresee_cpus(&enforced->state, &request, container);
}

struct pod_enforcement enforcer_pod(const struct enforcer *enforcer, const struct node_pod *pod)
{
	const struct enforced_pod *enforced = pod_record_find(&enforcer->pods, pod);

	if (!enforced || !pod->batch)
		return (struct pod_enforcement){ .share_mcpu = NO_LIMIT };
	return (struct pod_enforcement){
		.in_force = enforcer->acting && enforced_in_force(enforced, pod),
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
	enforcer->groups.resctrl = agent_resctrl_mount(context->options);
	enforcer->isolator =
		isolator_new(context, (struct isolator_hooks){ on_isolation_change, on_escape, enforcer });
	enforcer->pods = POD_RECORDS(struct enforced_pod, enforced_clear);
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
	process_groups_clear(&enforcer->groups);
	free(enforcer);
}
