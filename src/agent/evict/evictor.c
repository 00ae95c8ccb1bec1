/* When the eviction rules run: each second, after a refusal, and as soon as memory crosses a line. */
#include "agent/evict/evictor.h"

#include <event2/event.h>

#include "agent/agent.h"
#include "agent/evict/kill.h"
#include "agent/evict/plan.h"
#include "agent/evict/roster.h"
#include "base/clock.h"
#include "base/prom.h"
#include "policy/memory.h"

struct evictor {
	struct agent *agent;
	struct evict_record record;
	struct evict_plan plan;
	struct event *look, *resume;
	int64_t next_kill_ns;
};

/* While another agent holds the node, it alone decides. */
static bool in_charge(const struct agent *agent)
{
	return agent->acting || agent->options->dry_run;
}

/* The usage at which the memory rules would decide something new, or UNSET. They judge whole percents. */
static int64_t evict_line_bytes(const struct evictor *evictor, int64_t total_bytes)
{
	const struct agent *agent = evictor->agent;

	if (!evict_rule_armed(agent, EVICT_BE_MEMORY) && !evict_rule_armed(agent, EVICT_MEMORY_USED))
		return UNSET;
	return memory_threshold_bytes(total_bytes, MAX(agent->config->threshold.used[AMOUNT_MEMORY].upper_pct,
	                                               evictor->plan.judged_pct + 1));
}

/* Kills if it has come to that, and sets the next look by the nearer of the two lines. */
static void watch_memory(struct evictor *evictor, const struct host_memory *memory, int64_t now_ns)
{
	int64_t kill_bytes = evict_kill_line_bytes(evictor->agent, memory->total_bytes);
	int64_t line_bytes = evict_line_bytes(evictor, memory->total_bytes);

	if (kill_bytes != UNSET) {
		if (memory->used_bytes >= kill_bytes && now_ns >= evictor->next_kill_ns)
			evictor->next_kill_ns = now_ns + evict_kill_largest(evictor->agent, &evictor->record,
			                                                    &evictor->plan.lag, now_ns);
		line_bytes = line_bytes == UNSET ? kill_bytes : MIN(line_bytes, kill_bytes);
	}
	if (line_bytes == UNSET)
		return;
	int64_t delay_ns = memory_look_again_ms(line_bytes - memory->used_bytes) * NS_PER_MS;
	if (delay_ns < NS_PER_S)
		evtimer_add(evictor->look, DELAY(delay_ns));
}

static void on_look(evutil_socket_t fd, short events, void *arg)
{
	struct evictor *evictor = arg;
	int64_t now_ns = clock_mono_ns();
	struct host_memory memory;
	struct err err;

	(void)fd;
	(void)events;
	if (!in_charge(evictor->agent) || proc_memory(&evictor->agent->proc, &memory, &err) < 0)
		return;
	int64_t line_bytes = evict_line_bytes(evictor, memory.total_bytes);
	if (line_bytes != UNSET && memory.used_bytes >= line_bytes)
		evict_plan_run(&evictor->plan, AMOUNT_MEMORY, now_ns);
	watch_memory(evictor, &memory, now_ns);
}

static void on_resume(evutil_socket_t fd, short events, void *arg)
{
	struct evictor *evictor = arg;

	(void)fd;
	(void)events;
	for (enum amount resource = 0; resource < AMOUNTS; resource++)
		if (evictor->plan.rounds[resource].open && in_charge(evictor->agent))
			evict_plan_run(&evictor->plan, resource, clock_mono_ns());
}

static void on_answered(void *arg, int cause, bool leaving)
{
	struct evictor *evictor = arg;

	if (cause < EVICT_RULES) {
		enum amount resource = evict_rule_resource((enum evict_rule)cause);

		if (leaving)
			evictor->plan.rounds[resource].evicted_ns = clock_mono_ns();
		else
			evictor->plan.rounds[resource].open = true;
	}
	event_active(evictor->resume, EV_TIMEOUT, 0);
}

struct evictor *evictor_new(struct agent *agent)
{
	struct evictor *evictor = xcalloc(1, sizeof(*evictor));

	evictor->agent = agent;
	evictor->plan.api = (struct evict_api){ agent, &evictor->record, on_answered, evictor };
	/* CPU readings straight after a start show the agent finding its feet. Memory cannot wait. */
	evictor->plan.rounds[AMOUNT_CPU].evicted_ns = clock_mono_ns();
	evictor->look = evtimer_new(agent->base, on_look, evictor);
	evictor->resume = evtimer_new(agent->base, on_resume, evictor);
	return evictor;
}

void evictor_free(struct evictor *evictor)
{
	if (!evictor)
		return;
	event_free(evictor->look);
	event_free(evictor->resume);
	evict_api_clear(&evictor->plan.api);
	evict_record_clear(&evictor->record);
	cpu_window_clear(&evictor->plan.gauges.window);
	free(evictor);
}

static bool has_candidates(const struct agent *agent)
{
	const struct node_pod *pod;

	MAP_EACH (pod, &agent->pods.by_uid)
		if (roster_lists(pod) && pod_is_live(pod))
			return true;
	return false;
}

void evictor_tick(struct evictor *evictor)
{
	struct agent *agent = evictor->agent;
	struct host_memory memory = { agent->sample.capacity[AMOUNT_MEMORY],
		                      agent->sample.used[AMOUNT_MEMORY] };
	int64_t now_ns = clock_mono_ns();

	evtimer_del(evictor->look);
	evict_api_sweep(&evictor->plan.api);
	evict_gauges_update(&evictor->plan.gauges, agent);
	if (!in_charge(agent))
		return;
	evict_plan_over_limit(&evictor->plan, now_ns);
	evict_plan_run(&evictor->plan, AMOUNT_CPU, now_ns);
	evict_plan_run(&evictor->plan, AMOUNT_MEMORY, now_ns);
	if (memory.used_bytes != UNSET && has_candidates(agent))
		watch_memory(evictor, &memory, now_ns);
}

void evictor_metrics(const struct evictor *evictor, struct buf *out)
{
	const char *node_name = evictor->agent->options->node_name;

	evict_record_metrics(&evictor->record, node_name, out);
	prom_family(out, "gleaner_eviction_blocked", PROM_GAUGE,
	            "1 while a rule needs more to go than it can evict.");
	for (enum evict_rule rule = 0; rule < EVICT_RULES; rule++)
		if (evictor->plan.reports[rule].state != RULE_OFF)
			prom_int(out, "gleaner_eviction_blocked",
			         PROM_LABELS("node", node_name, "rule", evict_rule_name(rule)),
			         evictor->plan.reports[rule].state == RULE_BLOCKED);
}

json_t *evictor_json(const struct evictor *evictor)
{
	json_t *rules = json_array();

	for (enum evict_rule rule = 0; rule < EVICT_RULES; rule++) {
		const struct rule_report *report = &evictor->plan.reports[rule];

		json_array_append_new(
			rules, json_pack("{s:s, s:s, s:s, s:I}", "rule", evict_rule_name(rule), "state",
		                         rule_state_name(report->state), "reading", report->text, "evicted",
		                         (json_int_t)evictor->record.counts[rule][RESULT_EVICTED]));
	}
	return rules;
}
