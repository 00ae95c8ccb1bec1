#include "enforce/pod_sync.h"

#include "base/timestamp.h"
#include "enforce/originals.h"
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
	enum control_id control;                           /* the one being synced */
	bool deferred;                                     /* one of its writes has been */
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
	if (r >= 0 || cgroup_gone(r))
		return r >= 0;
	sync->state->failed |= 1U << sync->control;
	if (!sync->result.err.code)
		sync->result.err = *err;
	return false;
}

static void keep_note(struct sync *sync)
{
	const struct pod *spec = sync->request->spec;
	struct pod_state *state = sync->state;

	state->noted = state->noted || batch_note_read(cgroup_at(sync, 0), &state->note);
	if (!spec || spec->problem)
		return;
	const struct demand *demand = &spec->demand;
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
		facts.container = container;
		facts.started = cgroup->created || (cgroup->id[0] && strcmp(container->id, cgroup->id) == 0);
		facts.raised_mcpu = cgroup->burst.raised_mcpu;
	} else if (spec && cgroup->role == ROLE_POD) {
		facts.demand = &spec->demand;
		VEC_EACH (each, &sync->state->cgroups)
			facts.raised_mcpu = add_saturating(facts.raised_mcpu, each->burst.raised_mcpu);
	}
	if (sync->request->service)
		return facts;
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

static struct pod_facts describe_pod(const struct sync_request *request, const struct pod_state *state)
{
	return (struct pod_facts){
		.spec = request->spec && !request->spec->problem ? request->spec : NULL,
		.qos = request->qos,
		.cgroup_v2 = request->fs->mode == CGROUP_V2,
		.share_mcpu = request->share_mcpu,
		.starved = request->starved,
		.killed = request->killed,
		.threads_released = state->threads_released,
		.populated = state->cgroups.len > 1,
		.grant = request->grant,
		.limit_mcpu = state->noted ? state->note.limit_mcpu : NO_LIMIT,
	};
}

static void observe(struct sync *sync)
{
	const struct sync_request *request = sync->request;
	struct pod_state *state = sync->state;

	if (!request->service)
		keep_note(sync);
	sync->pod = describe_pod(request, state);
	if (request->qos == QOS_BEST_EFFORT && !request->service)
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
	sync->result.writes_of[sync->control]++;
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

static void defer(struct sync *sync, const struct slow_write *write)
{
	sync->request->defer(sync->request->ctx, write);
	sync->deferred = true;
}

static int64_t optional_target(const struct sync *sync, struct cgroup cg, struct control_state *state,
                               struct desired desired, struct control_value current)
{
	const struct control *control = &controls[sync->control];
	const struct grant *grant = sync->request->grant;

	if (!state->is_settled || state->settled != current.value)
		state->original = original_value(control, cg, current.value, grant && grant->after_koordlet);
	return original_target(control, state->original, desired, current);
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
	int64_t target = control->optional ? optional_target(sync, cg, state, desired, current)
	                                   : control_target(control, desired, current);
	if (target < current.value && only_raise)
		return false;
	if (control->optional && target != current.value)
		original_note_write(control, cg, state->original, target, current.value);
	if (target == current.value)
		settle(state, target);
	else if (request->defer && control->may_block && control->may_block(cg, target))
		defer(sync, &(struct slow_write){ id, cg.path, target });
	else if (!control->read_back || !must_wait(sync, state, target))
		account(sync, state, target, control_write(control, cg, request->proc, target, &err), &err);
	if (desired.undo && state->is_settled && state->settled == target)
		original_note_remove(control, cg);
	return true;
}

int slow_write_make(const struct slow_write *write, const struct cgroupfs *fs, const struct procfs *proc,
                    struct err *err)
{
	const struct control *control = &controls[write->control];
	struct cgroup cg = { fs, write->path };

	if (!write->text)
		return control_write(control, cg, proc, write->value, err);
	return knob_write(cg, control->knobs[0], write->text, err) ?: !fs->read_only;
}

static void sync_text(struct sync *sync, enum control_id id, size_t index, struct desired desired)
{
	const struct sync_request *request = sync->request;
	struct cgroup cg = cgroup_at(sync, index);
	AUTO_FREE char *text = NULL;
	struct err err;

	if (!check(sync, controls[id].text_to_write(cg, desired, &text, &err), &err) || !text)
		return;
	struct slow_write write = { id, cg.path, (int64_t)str_hash(str_of(text)), text };
	if (request->defer)
		defer(sync, &write);
	else
		account(sync, &sync->state->cgroups.at[index].controls[id], write.value,
		        slow_write_make(&write, cg.fs, request->proc, &err), &err);
}

static void sync_processes(struct sync *sync, enum control_id id, size_t index, struct desired desired)
{
	const struct sync_request *request = sync->request;
	const struct control *control = &controls[id];
	struct cgroup cg = cgroup_at(sync, index);
	struct err err;
	int r = 0;

	if (!control->assign)
		r = control_write(control, cg, request->proc, desired.most, &err);
	else if (!cg.fs->read_only)
		r = control->assign(cg, request->proc, request->groups, desired, &err);
	if (id == CONTROL_THREAD_CLASS) {
		sync->threads_unseen += r == -ESRCH;
		sync->threads_seen += r >= 0;
		sync->threads_changed += r > 0;
	}
	if (r != -ESRCH && check(sync, r, &err)) {
		sync->result.writes += r;
		sync->result.writes_of[id] += r;
	}
}

static struct desired desired_at(const struct sync *sync, enum control_id id, size_t index)
{
	return controls[id].rule(sync->request->settings, &sync->pod, &sync->facts[index]);
}

static bool sync_cgroup(struct sync *sync, enum control_id id, size_t index, bool only_raise)
{
	struct control_state *state = &sync->state->cgroups.at[index].controls[id];
	struct desired desired = desired_at(sync, id, index);

	if (!desired.reason) {
		*state = (struct control_state){ 0 };
		return true;
	}
	state->reason = desired.undo ? NULL : desired.reason;
	state->desired = desired.lift_if_above || desired.text ? NO_LIMIT : desired.least;
	if (controls[id].read)
		return sync_file(sync, id, index, desired, only_raise);
	if (controls[id].text_to_write)
		sync_text(sync, id, index, desired);
	else
		sync_processes(sync, id, index, desired);
	return true;
}

/* Where no child may exceed its parent, the parent is raised first and lowered last. */
static void sync_cgroups(struct sync *sync, enum control_id id)
{
	bool parent_done = sync_cgroup(sync, id, 0, controls[id].nested);

	for (size_t i = 1; i < sync->state->cgroups.len; i++)
		sync_cgroup(sync, id, i, false);
	if (!parent_done)
		sync_cgroup(sync, id, 0, false);
}

static void set_held(struct sync *sync, unsigned held)
{
	if (held != sync->state->held)
		held_note_write(cgroup_at(sync, 0), held);
	sync->state->held = held;
}

static void sync_control(struct sync *sync, enum control_id id)
{
	struct pod_state *state = sync->state;
	bool wanted = false, undone = false;
	unsigned bit = 1U << id;

	for (size_t i = 0; i < state->cgroups.len; i++) {
		struct desired desired = desired_at(sync, id, i);

		wanted |= desired.reason && !desired.undo;
		undone |= desired.undo;
	}
	state->wanted = wanted ? state->wanted | bit : state->wanted & ~bit;
	state->failed &= ~bit;
	if (controls[id].optional && wanted)
		set_held(sync, state->held | bit);
	if (controls[id].optional && !(state->held & bit))
		return;
	sync->control = id;
	sync->deferred = false;
	sync_cgroups(sync, id);
	if (undone && !wanted && !sync->deferred && !(state->failed & bit))
		set_held(sync, state->held & ~bit);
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
	pod_state_held(state, cgroup_at(&sync, 0), false);
	for (enum control_id id = 0; id < CONTROLS; id++) {
		const struct control *control = &controls[id];

		if (control->scope != (request->service ? FOR_BATCH : FOR_SERVICES) &&
		    !(request->skipped >> id & 1) && (control_is_in_file(control) || request->processes) &&
		    control_is_supported(control, request->kernel))
			sync_control(&sync, id);
	}
	if (request->processes && !request->service)
		review_threads(&sync);
	return sync.result;
}

char *pod_sync_foresee_cpus(const struct pod_state *state, const struct sync_request *request,
                            const struct container *container)
{
	struct pod_facts pod = describe_pod(request, state);
	struct cgroup_facts facts = { ROLE_CHILD, &container->demand, true, request->cap, container };
	struct desired desired = controls[CONTROL_CPUSET].rule(request->settings, &pod, &facts);
	struct cpuset cpus = cpuset_of(desired.undo ? NULL : desired.text), allowed;

	if (cpuset_is_empty(&cpus) || !state->cgroups.len ||
	    cgroup_get_cpus((struct cgroup){ request->fs, state->cgroups.at->path }, KNOB_CPUSET_EFFECTIVE,
	                    &allowed, &(struct err){ 0 }) < 0)
		return NULL;
	cpuset_intersect(&cpus, &allowed);
	return cpuset_is_empty(&cpus) ? NULL : cpuset_format(&cpus);
}

struct sync_result pod_sync_finish_write(struct pod_state *state, const struct slow_write *write, int result,
                                         const struct err *err)
{
	struct cgroup_state *cgroup = pod_state_find(state, write->path);
	struct sync sync = { .state = state, .control = write->control };

	if (cgroup)
		account(&sync, &cgroup->controls[write->control], write->value, result, err);
	return sync.result;
}
