#include "agent/hold/limits.h"

#include <event2/event.h>
#include <inttypes.h>
#include <stdio.h>

#include "agent/agent.h"
#include "agent/hold/hold.h"
#include "agent/hold/isolator.h"
#include "base/clock.h"
#include "host/cgroup_watch.h"
#include "model/quantity.h"

#define RETRY_NS (20 * NS_PER_MS)
#define TURN_NS (20 * NS_PER_MS) /* of passes, before the loop gets a turn */

enum {
	/* The kernel reports writes, but not a thread that changes its own class or is born into a cgroup. */
	SWEEP_TICKS = 10,
	IDLE_SWEEP_TICKS = 60, /* neither happens in a pod that has not run */
};

enum need {
	NEED_NOTHING,
	NEED_VALUES,
	NEED_ALL, /* children, watches and processes too */
};

struct held_pod {
	struct hold hold;
	watch_list watches;
	enum need need;
	unsigned sweep_slot;
	int64_t swept_cpu_ns;
	bool announced, unwatched;
	struct complaint complaint;
};

struct limits {
	struct agent *agent;
	struct cgroup_watcher *watcher;
	struct event *due, *retry;
	struct hold_rules rules;
	bool acting;
	unsigned ticks, pods_seen;
	size_t resume_at;
	struct limits_counts counts;
};

static void require(struct limits *limits, struct node_pod *pod, enum need need)
{
	pod->held->need = MAX(pod->held->need, need);
	evtimer_add(limits->due, DELAY(0));
}

static void require_of_all(struct limits *limits, enum need need)
{
	struct node_pod *pod;

	MAP_EACH (pod, &limits->agent->pods.by_uid)
		if (pod->held)
			require(limits, pod, need);
}

static void watch(struct limits *limits, struct node_pod *pod, struct cgroup cg)
{
	int r = cgroup_watch_add(limits->watcher, &pod->held->watches, pod, cg, CTRL_CPU, true);

	if (r == 0 && cg.fs->mode != CGROUP_V2 && limits->agent->kernel.memory_limit)
		r = cgroup_watch_add(limits->watcher, &pod->held->watches, pod, cg, CTRL_MEMORY, true);
	pod->held->unwatched |= r < 0;
}

/* Each cgroup is watched before it is read, so that no change falls in between. */
static void follow_children(struct limits *limits, struct node_pod *pod)
{
	struct cgroup cg = pod_cgroup(limits->agent, pod);
	struct held_pod *held = pod->held;

	held->unwatched = false;
	watch(limits, pod, cg);
	hold_list_children(limits->agent, pod, &held->hold);
	VEC_EACH (child, &held->hold.children) {
		char path[CGROUP_PATH_SIZE];

		watch(limits, pod, cgroup_child(cg, child->cgroup_name, path));
	}
	cgroup_watch_prune(limits->watcher, &held->watches);
}

static void announce(struct limits *limits, struct node_pod *pod)
{
	const int64_t *limit = pod->spec->demand.batch_limit;
	struct isolation isolation = limits->rules.isolation;
	struct agent *agent = limits->agent;
	char memory[QUANTITY_TEXT_SIZE] = "unlimited";
	char cpu[QUANTITY_TEXT_SIZE] = "unlimited";
	char label[POD_LABEL_SIZE];

	if (limits->rules.batch_limits && limit[AMOUNT_CPU] != NO_LIMIT)
		snprintf(cpu, sizeof(cpu), "%" PRId64 "m", limit[AMOUNT_CPU]);
	if (limits->rules.batch_limits && limit[AMOUNT_MEMORY] != NO_LIMIT)
		bytes_format(limit[AMOUNT_MEMORY], memory);
	else if (limits->rules.cap_pct && pod->spec->demand.limit[AMOUNT_MEMORY] == NO_LIMIT)
		snprintf(memory, sizeof(memory), "capped at a node %" PRId64 "%% full",
		         limits->rules.cap_pct);
	isolation.cpu_idle &= pod->qos == QOS_BEST_EFFORT;
	AUTO_FREE char *terms = xasprintf("as batch work: CPU %s, memory %s, isolation %s", cpu, memory,
	                                  isolation_name(isolation));

	pod->held->announced = true;
	journal_add(&agent->journal, LEVEL_INFO, "limits", "%s %s %s",
	            agent->acting ? "holding" : "would hold", pod_label(pod, label), terms);
	if (pod->held->hold.newly_noted) {
		AUTO_FREE char *message = xasprintf("Held %s", terms);

		events_post(agent->events, pod->spec,
		            &(struct pod_event){ "BatchLimitsSet", .message = message });
		pod->held->hold.newly_noted = false;
	}
}

static void report(struct limits *limits, struct node_pod *pod, const struct hold_result *result)
{
	struct agent *agent = limits->agent;
	char label[POD_LABEL_SIZE];

	limits->counts.writes += result->writes;
	limits->counts.repairs += result->repairs;
	limits->counts.failures += result->err.code != 0;
	if (complaint_is_new(&pod->held->complaint, result->err.code ? strerror(result->err.code) : NULL))
		journal_add(&agent->journal, LEVEL_WARN, "limits", "cannot hold %s, and will keep trying: %s",
		            pod_label(pod, label), result->err.text);
}

static void run_pass(struct limits *limits, struct node_pod *pod, enum need need)
{
	struct held_pod *held = pod->held;

	if (limits->agent->acting) {
		bool all = need == NEED_ALL || !held->hold.seen_ns;

		if (all)
			follow_children(limits, pod);
		struct hold_result result = hold_apply(limits->agent, pod, &held->hold, &limits->rules, all);
		isolator_add_pod(limits->agent->isolator, pod);
		report(limits, pod, &result);
		if (result.unfinished) {
			held->need = NEED_ALL;
			if (!evtimer_pending(limits->retry, NULL))
				evtimer_add(limits->retry, DELAY(RETRY_NS));
		}
	}
	if (pod->spec && !held->announced && (limits->agent->acting || limits->agent->options->dry_run))
		announce(limits, pod);
}

static void on_due(evutil_socket_t fd, short what, void *arg)
{
	int64_t end_ns = clock_mono_ns() + TURN_NS;
	struct limits *limits = arg;
	struct node_pod *pod;
	size_t index = 0;

	(void)fd, (void)what;
	/* A turn that runs out goes on where it stopped, so that no pod can starve those after it. */
	MAP_EACH (pod, &limits->agent->pods.by_uid) {
		if (index++ < limits->resume_at || !pod->held || !pod->held->need)
			continue;
		enum need need = pod->held->need;
		pod->held->need = NEED_NOTHING;
		run_pass(limits, pod, need);
		if (clock_mono_ns() > end_ns) {
			limits->resume_at = index;
			evtimer_add(limits->due, DELAY(0));
			return;
		}
	}
	if (limits->resume_at)
		evtimer_add(limits->retry, DELAY(RETRY_NS));
	limits->resume_at = 0;
}

static enum need need_after_write(const struct cgroupfs *fs, const char *file)
{
	static const enum knob values[] = { KNOB_CPU_IDLE, KNOB_CPU_WEIGHT, KNOB_CPU_QUOTA, KNOB_CPU_PERIOD,
		                            KNOB_MEMORY_LIMIT };
	static const char *const arrivals[] = { "cgroup.procs", "cgroup.threads", "tasks", "cgroup.events" };

	for (size_t i = 0; i < ARRAY_LEN(values); i++)
		if (str_is(str_of(knob_file(fs, values[i])), file))
			return NEED_VALUES;
	for (size_t i = 0; i < ARRAY_LEN(arrivals); i++)
		if (strcmp(arrivals[i], file) == 0)
			return NEED_ALL;
	return NEED_NOTHING;
}

static void on_change(void *ctx, void *owner, enum cgroup_change change, const char *name)
{
	struct limits *limits = ctx;
	enum need need = change == CHANGE_FILE ? need_after_write(&limits->agent->cgroupfs, name) : NEED_ALL;

	if (change == CHANGE_LOST)
		require_of_all(limits, NEED_ALL);
	else if (need)
		require(limits, owner, need);
}

static void update_rules(struct limits *limits)
{
	struct agent *agent = limits->agent;
	const struct config *config = agent->config;
	bool guard_memory = config->threshold.enable && config->gleaner.features[FEATURE_BE_MEMORY_EVICT];
	const struct hold_rules *old = &limits->rules;
	struct hold_rules rules = {
		.isolation = agent->isolation,
		.batch_limits = config->gleaner.features[FEATURE_BATCH_RESOURCE],
		.oom_first = guard_memory,
		.cap_pct = guard_memory ? config->gleaner.memory_cap_pct : 0,
		.ceiling_mcpu = old->ceiling_mcpu,
	};
	bool same_isolation = strcmp(isolation_name(rules.isolation), isolation_name(old->isolation)) == 0;

	if (!same_isolation)
		journal_add(&agent->journal, LEVEL_INFO, "limits", "isolation of batch pods: %s",
		            isolation_name(rules.isolation));
	if (!same_isolation || rules.batch_limits != old->batch_limits || rules.oom_first != old->oom_first ||
	    rules.cap_pct != old->cap_pct || limits->acting != agent->acting)
		require_of_all(limits, NEED_ALL);
	limits->rules = rules;
	limits->acting = agent->acting;
}

void limits_apply_rules(struct limits *limits)
{
	struct node_pod *pod;

	update_rules(limits);
	MAP_EACH (pod, &limits->agent->pods.by_uid)
		if (pod->held)
			run_pass(limits, pod, NEED_ALL);
}

static bool cap_is_due(const struct limits *limits, const struct node_pod *pod)
{
	struct memory_cap_input input =
		hold_cap_input(limits->agent, pod, &limits->rules, pod->held->hold.settled.memory_bytes);

	return memory_cap_bytes(&input) != input.current_bytes;
}

static bool sweep_is_due(const struct limits *limits, const struct node_pod *pod)
{
	unsigned ticks = limits->ticks + pod->held->sweep_slot;
	bool idle = pod->cpu_at_ns && pod->cpu_ns == pod->held->swept_cpu_ns;

	if (ticks % (idle ? IDLE_SWEEP_TICKS : SWEEP_TICKS))
		return false;
	pod->held->swept_cpu_ns = pod->cpu_ns;
	return true;
}

void limits_tick(struct limits *limits)
{
	struct node_pod *pod;

	if (!limits->agent->kubepods.path[QOS_GUARANTEED])
		return;
	update_rules(limits);
	limits->ticks++;
	limits->counts.failing_pods = 0;
	MAP_EACH (pod, &limits->agent->pods.by_uid) {
		const struct held_pod *held = pod->held;

		if (!held)
			continue;
		limits->counts.failing_pods += held->complaint.hash != 0;
		if (held->unwatched || held->complaint.hash || sweep_is_due(limits, pod))
			require(limits, pod, NEED_ALL);
		else if (pod->over_limit || (held->hold.capped && cap_is_due(limits, pod)))
			require(limits, pod, NEED_VALUES);
	}
}

void limits_pod_changed(struct limits *limits, struct node_pod *pod)
{
	if (!limits)
		return;
	if (!pod->held) {
		pod->held = xcalloc(1, sizeof(*pod->held));
		pod->held->sweep_slot = limits->pods_seen++;
	}
	require(limits, pod, NEED_ALL);
}

void limits_pod_gone(struct limits *limits, struct node_pod *pod)
{
	if (!limits || !pod->held)
		return;
	isolator_remove_pod(limits->agent->isolator, pod);
	cgroup_watch_clear(limits->watcher, &pod->held->watches);
	hold_clear(&pod->held->hold);
	free(TAKE(pod->held));
	pod->over_limit = false;
}

void limits_set_share(struct limits *limits, struct node_pod *pod, int64_t share_mcpu)
{
	if (pod->share_mcpu == share_mcpu)
		return;
	pod->share_mcpu = share_mcpu;
	if (pod->held)
		run_pass(limits, pod, NEED_VALUES);
}

void limits_set_ceiling(struct limits *limits, int64_t ceiling_mcpu)
{
	int64_t lower_mcpu = MIN(ceiling_mcpu, limits->rules.ceiling_mcpu);
	struct node_pod *pod;

	if (ceiling_mcpu == limits->rules.ceiling_mcpu || limits->agent->cgroupfs.mode == CGROUP_V2)
		return;
	limits->rules.ceiling_mcpu = ceiling_mcpu;
	MAP_EACH (pod, &limits->agent->pods.by_uid)
		if (pod->held && pod->qos == QOS_BEST_EFFORT &&
		    (!pod->held->hold.noted || pod->held->hold.note.limit_mcpu > lower_mcpu))
			run_pass(limits, pod, NEED_VALUES);
}

struct limits_counts limits_counts(const struct limits *limits)
{
	return limits->counts;
}

int64_t limits_request_mcpu(const struct node_pod *pod)
{
	if (pod->spec)
		return pod->spec->demand.batch_request[AMOUNT_CPU];
	return pod->held ? pod->held->hold.note.request_mcpu : 0;
}

int64_t limits_limit_mcpu(const struct node_pod *pod)
{
	return pod->held && pod->held->hold.noted ? pod->held->hold.note.limit_mcpu : NO_LIMIT;
}

int limits_new(struct agent *agent, struct limits **out, struct err *err)
{
	AUTO_FREE struct limits *limits = xcalloc(1, sizeof(*limits));
	int r = cgroup_watcher_new(agent->base, on_change, limits, &limits->watcher, err);

	if (r < 0)
		return r;
	limits->agent = agent;
	limits->rules.ceiling_mcpu = NO_LIMIT;
	limits->due = evtimer_new(agent->base, on_due, limits);
	limits->retry = evtimer_new(agent->base, on_due, limits);
	*out = TAKE(limits);
	return 0;
}

void limits_free(struct limits *limits)
{
	if (!limits)
		return;
	event_free(limits->due);
	event_free(limits->retry);
	cgroup_watcher_free(limits->watcher);
	free(limits);
}
