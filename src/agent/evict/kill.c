#include "agent/evict/kill.h"

#include <inttypes.h>

#include "base/timestamp.h"
#include "base/worker.h"
#include "host/kill.h"
#include "policy/memory.h"

/* A killed pod needs a moment to give its memory back. */
#define AFTER_KILL_NS NS_PER_S
/* A dry run and a failure change nothing, so they would only repeat themselves. */
#define AFTER_NO_EFFECT_NS (10 * NS_PER_S)

typedef VEC(const struct node_pod *) pod_list;

int64_t kill_line_bytes(const struct config *config, const struct memory_scope *scope)
{
	int64_t pct = config->gleaner.memory_kill_pct;

	return pct && scope->used_bytes != UNSET ? memory_threshold_bytes(scope->capacity_bytes, pct) : UNSET;
}

static int larger_first(const void *left, const void *right)
{
	const struct node_pod *a = *(struct node_pod *const *)left, *b = *(struct node_pod *const *)right;

	return COMPARE(b->unreclaimable_bytes, a->unreclaimable_bytes);
}

/*
 * By size alone, as the kernel chooses: a pod's priority, annotations and budgets are its author's. One that
 * was deleted by force has no spec and may run on. Until the pods have been listed, it could be any pod.
 */
static pod_list list_candidates(const struct node_view *view, const struct memory_scope *scope)
{
	const struct node_pod *pod;
	pod_list pods = { 0 };

	MAP_EACH (pod, &view->pods.by_uid)
		if (pod_runs_batch(pod) && scope_holds(scope, pod) && pod->unreclaimable_bytes > 0 &&
		    !pod->critical && (pod->named || view->pods_live))
			*VEC_PUSH(&pods) = pod;
	sort_array((void *)pods.at, pods.len, sizeof(struct node_pod *), larger_first);
	return pods;
}

/* Returns how many processes it had. */
static int kill_pod(const struct node_view *view, const struct node_pod *pod, pid_list *killed,
                    struct err *err)
{
	int r = cgroup_kill(pod_cgroup(view, pod), killed, err);

	VEC_EACH (container, &pod->outside) {
		int own = cgroup_kill((struct cgroup){ &view->cgroupfs, container->path }, killed, err);

		r = own < 0 && !cgroup_gone(own) ? own : r;
	}
	return r < 0 && !cgroup_gone(r) ? r : (int)killed->len;
}

static void release_memory(void *job)
{
	release_memory_of_killed(job);
}

static void free_list(void *job)
{
	free(((pid_list *)job)->at);
	free(job);
}

/* A process frees its memory as it exits, which takes CPU that batch work may not be getting. */
static void hasten_exit(struct killer *killer, const struct node_pod *pod, const pid_list *processes)
{
	struct killed_pod *killed = VEC_PUSH(&killer->exiting);
	pid_list *job = xcalloc(1, sizeof(*job));

	*killed = (struct killed_pod){ 0 };
	memcpy(killed->uid, pod->uid, sizeof(killed->uid));
	VEC_EACH (process, processes)
		*VEC_PUSH(job) = *VEC_PUSH(&killed->processes) = *process;
	enforcer_set_killed(killer->enforcer, pod, true);
	worker_add(killer->context->worker, release_memory, free_list, job);
}

static void record(const struct killer *killer, const struct node_pod *pod, const struct memory_scope *scope,
                   enum evict_result result, const char *problem)
{
	AUTO_FREE char *why =
		xasprintf("%s uses %s of %s (memoryKillPercent is %" PRId64 "); the pod uses %s", scope->name,
	                  AMOUNT_TEXT(AMOUNT_MEMORY, scope->used_bytes),
	                  AMOUNT_TEXT(AMOUNT_MEMORY, scope->capacity_bytes),
	                  killer->context->config->gleaner.memory_kill_pct,
	                  AMOUNT_TEXT(AMOUNT_MEMORY, pod->unreclaimable_bytes));
	struct pod unnamed = { .name = (char *)pod->uid };

	memcpy(unnamed.uid, pod->uid, sizeof(unnamed.uid));
	evict_record_add(killer->record, killer->context, pod->spec ?: &unnamed,
	                 &(struct evict_outcome){ CAUSE_EMERGENCY, result, why, problem });
}

/* Returns the time that should pass before the next kill. */
static int64_t kill_largest(struct killer *killer, const struct memory_scope *scope)
{
	const struct node_view *view = killer->context->view;
	pod_list pods = list_candidates(view, scope);
	int64_t wait_ns = AFTER_KILL_NS;
	pid_list processes = { 0 };

	VEC_EACH (pod, &pods) {
		struct err err;
		int r = kill_pod(view, *pod, &processes, &err);

		if (r == 0)
			continue;
		enum evict_result result = r < 0                      ? RESULT_FAILED
		                           : view->cgroupfs.read_only ? RESULT_DRY_RUN
		                                                      : RESULT_KILLED;
		if (result == RESULT_KILLED)
			hasten_exit(killer, *pod, &processes);
		else
			wait_ns = AFTER_NO_EFFECT_NS;
		record(killer, *pod, scope, result, r < 0 ? err.text : NULL);
		break;
	}
	free(processes.at);
	free((void *)pods.at);
	return wait_ns;
}

static const struct memory_scope *scope_past_line(const struct context *context, int64_t node_lag_bytes)
{
	const struct memory_scopes *scopes = &context->view->memory;

	for (size_t i = 0; i < scopes->len; i++) {
		int64_t line_bytes = kill_line_bytes(context->config, &scopes->at[i]);

		if (line_bytes != UNSET && scopes->at[i].used_bytes - (i ? 0 : node_lag_bytes) >= line_bytes)
			return &scopes->at[i];
	}
	return NULL;
}

void killer_look(struct killer *killer, int64_t now_ns)
{
	const struct context *context = killer->context;

	if (now_ns < killer->next_kill_ns || !scope_past_line(context, 0))
		return;
	/* Looked at once more, just before acting. */
	observer_read_pod_memory(killer->observer);
	observer_read_memory(killer->observer);
	int64_t lag_bytes = exit_lag_bytes(killer->lag, &context->view->proc, now_ns);
	const struct memory_scope *scope = scope_past_line(context, lag_bytes);
	if (scope) {
		exit_lag_expect(killer->lag, &context->view->proc, now_ns);
		killer->next_kill_ns = now_ns + kill_largest(killer, scope);
	} else if (lag_bytes > 0) {
		killer->next_kill_ns =
			now_ns + AFTER_KILL_NS; /* or each look would come here until the lag is over */
	}
}

static bool has_one_of(struct cgroup cg, const pid_list *processes)
{
	pid_list members = { 0 };
	bool found = false;

	cgroup_members(cg, KNOB_PROCESSES, &members, NULL);
	for (size_t i = 0; i < members.len && !found; i++)
		VEC_EACH (process, processes)
			found |= *process == members.at[i];
	free(members.at);
	return found;
}

static bool is_exiting(const struct node_view *view, const struct node_pod *pod, const pid_list *processes)
{
	VEC_EACH (container, &pod->outside)
		if (has_one_of((struct cgroup){ &view->cgroupfs, container->path }, processes))
			return true;
	return pod->cgroup_path && has_one_of(pod_cgroup(view, pod), processes);
}

bool killer_follow_exits(struct killer *killer)
{
	const struct node_view *view = killer->context->view;
	size_t kept = 0;

	VEC_EACH (killed, &killer->exiting) {
		const struct node_pod *pod = pods_find(&view->pods, killed->uid);

		if (pod && is_exiting(view, pod, &killed->processes)) {
			killer->exiting.at[kept++] = *killed;
			continue;
		}
		if (pod)
			enforcer_set_killed(killer->enforcer, pod, false);
		free(killed->processes.at);
	}
	killer->exiting.len = kept;
	return kept;
}

void killer_clear(struct killer *killer)
{
	VEC_EACH (killed, &killer->exiting) {
		const struct node_pod *pod = pods_find(&killer->context->view->pods, killed->uid);

		if (pod)
			enforcer_set_killed(killer->enforcer, pod, false);
		free(killed->processes.at);
	}
	free(killer->exiting.at);
}
