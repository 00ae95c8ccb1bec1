#include "enforce/pod_sync.h"

#include "base/timestamp.h"
#include "host/cgroup_limits.h"

#define READ_BACK_NS (250 * NS_PER_MS)
#define POD_SET_UP_NS NS_PER_S

enum {
	THREAD_REPEATS_MAX = 3, /* a pod that keeps changing its threads back must not keep us busy */
	UNSEEN_RUNS_MAX = 4,
};

struct sync {
	const struct sync_request *request;
	struct pod_state *state;
	struct pod_facts pod;
	struct cgroup_facts *facts; /* one for each of state->cgroups */
	bool setting_up;
	int threads_seen, threads_unseen, threads_changed; /* in how many cgroups */
	struct sync_result result;
};

static struct cgroup cgroup_at(const struct sync *sync, size_t index)
{
	return (struct cgroup){ sync->request->fs, sync->state->cgroups.at[index].path };
}

/* Whether `r` is a success. On v1 a cgroup is made in one hierarchy after another, so it may be missing. */
static bool check(struct sync *sync, int r, const struct err *err)
{
	if (cgroup_gone(r))
		sync->result.unfinished |= sync->setting_up;
	else if (r < 0 && !sync->result.err.code)
		sync->result.err = *err;
	return r >= 0;
}

static void keep_note(struct sync *sync)
{
	struct pod_state *state = sync->state;

	state->noted = state->noted || batch_note_read(cgroup_at(sync, 0), &state->note);
	if (!sync->pod.spec)
		return;
	const struct demand *demand = &sync->pod.spec->demand;
	struct batch_note note = { demand->batch_request[AMOUNT_CPU], demand->batch_limit[AMOUNT_CPU] };
	/* A kernel without notes goes without. */
	if (!state->noted || memcmp(&note, &state->note, sizeof(note)) != 0)
		batch_note_write(cgroup_at(sync, 0), &note);
	state->newly_noted |= !state->noted;
	state->note = note;
	state->noted = true;
}

/* A container shows that it is, and so does cpu.idle. After a while, so does the kubelet's weight. */
static bool kubelet_is_done(struct sync *sync)
{
	struct cgroup cg = cgroup_at(sync, 0);
	int64_t value = 0;

	if (sync->state->cgroups.len > 1 || (knob_read_int(cg, KNOB_CPU_IDLE, &value, NULL) == 0 && value))
		return true;
	if (sync->request->now_ns - sync->state->cgroups.at->seen_ns < POD_SET_UP_NS) {
		sync->result.unfinished = true;
		return false;
	}
	return knob_read_int(cg, KNOB_CPU_WEIGHT, &value, NULL) == 0 && value == cgroup_weight_for(cg.fs, 0);
}

static struct cgroup_facts observe_cgroup(struct sync *sync, size_t index)
{
	struct cgroup_state *cgroup = &sync->state->cgroups.at[index];
	const struct pod *spec = sync->pod.spec;
	const struct container *container = cgroup_container(cgroup, spec);
	struct cgroup_facts facts = { cgroup->role, .cap = sync->request->cap };
	struct cgroup cg = cgroup_at(sync, index);

	if (container) {
		facts.demand = &container->demand;
		facts.started = cgroup->id[0] && strcmp(container->id, cgroup->id) == 0;
	} else if (spec && cgroup->role == ROLE_POD) {
		facts.demand = &spec->demand;
	}
	cgroup->capped = sync->request->kernel->memory_limit &&
	                 needs_memory_cap(sync->request->settings, &sync->pod, &facts);
	if (sync->request->skipped >> CONTROL_MEMORY_LIMIT & 1)
		return facts;
	if (cgroup->capped && cgroup_get_memory_limit(cg, &facts.cap.current_bytes, NULL) < 0)
		facts.demand = NULL;
	if (cgroup->capped && knob_read_int(cg, KNOB_MEMORY_CHARGED, &facts.cap.pod_charged_bytes, NULL) < 0)
		facts.cap.pod_charged_bytes = UNSET;
	return facts;
}

static void observe(struct sync *sync)
{
	const struct sync_request *request = sync->request;
	struct pod_state *state = sync->state;

	sync->pod = (struct pod_facts){
		.spec = request->spec && !request->spec->problem ? request->spec : NULL,
		.qos = request->qos,
		.cgroup_v2 = request->fs->mode == CGROUP_V2,
		.share_mcpu = request->share_mcpu,
		.starved = request->starved,
		.killed = request->killed,
		.threads_released = state->threads_released,
	};
	keep_note(sync);
	sync->pod.limit_mcpu = state->noted ? state->note.limit_mcpu : NO_LIMIT;
	if (request->qos == QOS_BEST_EFFORT)
		sync->pod.set_up = state->set_up = state->set_up || kubelet_is_done(sync);
	if (sync->pod.spec)
		sync->result.unfinished |= pod_state_name_containers(state, request->fs, request->proc,
		                                                     sync->pod.spec, request->now_ns);
	for (size_t i = 0; i < state->cgroups.len; i++) {
		sync->pod.outside += state->cgroups.at[i].role == ROLE_OUTSIDE;
		sync->setting_up |= request->now_ns - state->cgroups.at[i].seen_ns < SETTING_UP_NS;
		sync->facts[i] = observe_cgroup(sync, i);
	}
}

static void settle(struct control_state *state, int64_t value)
{
	state->settled = value;
	state->is_settled = true;
	state->overwritten_ns = 0;
	state->over_limit = false;
}

static void account(struct sync *sync, struct control_state *state, int64_t value, int r,
                    const struct err *err)
{
	state->over_limit = r == CONTROL_OVER_LIMIT;
	if (state->over_limit || !check(sync, r, err) || r == 0)
		return;
	sync->result.writes++;
	sync->result.repairs += state->is_settled && state->settled == value;
	settle(state, value);
}

/* Whoever has overwritten our value may be about to read theirs back. */
static bool must_wait(struct sync *sync, struct control_state *state, int64_t target)
{
	if (!state->is_settled || state->settled != target)
		return false;
	state->overwritten_ns = state->overwritten_ns ?: sync->request->now_ns;
	bool wait = sync->request->now_ns - state->overwritten_ns < READ_BACK_NS;
	sync->result.unfinished |= wait;
	return wait;
}

/* With `only_raise`, a lower value is left for a later call. Returns whether the cgroup has been dealt with.
 */
static bool sync_file(struct sync *sync, enum control_id id, size_t index, struct desired desired,
                      bool only_raise)
{
	struct control_state *state = &sync->state->cgroups.at[index].controls[id];
	const struct sync_request *request = sync->request;
	const struct control *control = &controls[id];
	struct cgroup cg = cgroup_at(sync, index);
	struct control_value current = { 0 };
	struct err err;

	if (!check(sync, control->read(cg, &current, &err), &err))
		return true;
	int64_t target = control_target(control, desired, current);
	if (target < current.value && only_raise)
		return false;
	if (target == current.value)
		settle(state, target);
	else if (request->defer && control->may_block && control->may_block(cg, target))
		request->defer(request->ctx, &(struct slow_write){ id, cg.path, target });
	else if (!control->read_back || !must_wait(sync, state, target))
		account(sync, state, target, control_write(control, cg, request->proc, target, &err), &err);
	return true;
}

static void sync_processes(struct sync *sync, enum control_id id, size_t index, struct desired desired)
{
	struct err err;
	int r = control_write(&controls[id], cgroup_at(sync, index), sync->request->proc, desired.most, &err);

	if (id == CONTROL_THREAD_CLASS) {
		sync->threads_unseen += r == -ESRCH;
		sync->threads_seen += r >= 0;
		sync->threads_changed += r > 0;
	}
	if (r != -ESRCH && check(sync, r, &err))
		sync->result.writes += r;
}

static bool sync_cgroup(struct sync *sync, enum control_id id, size_t index, bool only_raise)
{
	struct control_state *state = &sync->state->cgroups.at[index].controls[id];
	struct desired desired = controls[id].rule(sync->request->settings, &sync->pod, &sync->facts[index]);

	if (!desired.reason) {
		*state = (struct control_state){ 0 };
		return true;
	}
	state->reason = desired.reason;
	state->desired = desired.lift_if_above ? NO_LIMIT : desired.least;
	if (controls[id].read)
		return sync_file(sync, id, index, desired, only_raise);
	sync_processes(sync, id, index, desired);
	return true;
}

/* Where no child may exceed its parent, the parent is raised first and lowered last. */
static void sync_control(struct sync *sync, enum control_id id)
{
	bool parent_done = sync_cgroup(sync, id, 0, controls[id].nested);

	for (size_t i = 1; i < sync->state->cgroups.len; i++)
		sync_cgroup(sync, id, i, false);
	if (!parent_done)
		sync_cgroup(sync, id, 0, false);
}

static void review_threads(struct sync *sync)
{
	struct pod_state *state = sync->state;

	/* A pod that has not started, or has just ended, has no threads. One that keeps using CPU has. */
	if (sync->threads_seen || !sync->threads_unseen) {
		state->unseen_runs = 0;
	} else {
		state->unseen_runs += sync->request->cpu_ns != state->unseen_cpu_ns;
		state->unseen_cpu_ns = sync->request->cpu_ns;
	}
	if (state->unseen_runs >= UNSEEN_RUNS_MAX && !sync->result.err.code)
		err_set(&sync->result.err, ESRCH,
		        "none of its threads can be seen; is this the host's PID namespace?");

	state->threads_released =
		sync->request->settings->threads == THREAD_NORMAL &&
		(state->threads_released || (!sync->result.err.code && !sync->request->fs->read_only));
	/* A fork that was under way has copied the old class, and its child is not listed yet. */
	state->changing_syncs = sync->threads_changed ? state->changing_syncs + 1 : 0;
	sync->result.unfinished |= sync->threads_changed && state->changing_syncs <= THREAD_REPEATS_MAX;
}

struct sync_result pod_sync(struct pod_state *state, const struct sync_request *request)
{
	AUTO_FREE struct cgroup_facts *facts = xcalloc(state->cgroups.len, sizeof(*facts));
	struct sync sync = { request, state, .facts = facts };

	observe(&sync);
	for (enum control_id id = 0; id < CONTROLS; id++) {
		const struct control *control = &controls[id];

		if (!(request->skipped >> id & 1) && (control->read || request->processes) &&
		    (!control->supported || control->supported(request->kernel)))
			sync_control(&sync, id);
	}
	if (request->processes)
		review_threads(&sync);
	return sync.result;
}

struct sync_result pod_sync_finish_write(struct pod_state *state, const struct slow_write *write, int result,
                                         const struct err *err)
{
	struct cgroup_state *cgroup = pod_state_find(state, write->path);
	struct sync sync = { 0 };

	if (cgroup)
		account(&sync, &cgroup->controls[write->control], write->value, result, err);
	return sync.result;
}
