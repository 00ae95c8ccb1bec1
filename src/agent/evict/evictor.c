/* When the eviction rules run: each second, after a refusal, and as soon as memory crosses a line. */
#include "agent/evict/evictor.h"

#include <event2/event.h>

#include "agent/evict/disk_rule.h"
#include "agent/evict/kill.h"
#include "agent/evict/loops.h"
#include "agent/evict/plan.h"
#include "base/clock.h"
#include "base/prom.h"
#include "policy/memory.h"

#define EXIT_LOOK_NS (50 * NS_PER_MS)

enum {
	WARNINGS_MAX_BYTES = 2048
};

struct evictor {
	const struct context *context;
	struct evict_record record;
	struct evict_plan plan;
	struct killer killer;
	struct disk_watch disk;
	struct event *look, *resume, *exits;
	struct complaint warnings;
};

/* The usage at which the memory rules would decide something new, or UNSET. They judge whole percents. */
static int64_t evict_line_bytes(const struct evictor *evictor, size_t index)
{
	const struct config *config = evictor->context->config;
	const struct memory_scope *scope = &evictor->context->view->memory.at[index];

	if (!evicts_by_memory_usage(config) || scope->used_bytes == UNSET)
		return UNSET;
	return memory_threshold_bytes(
		scope->capacity_bytes,
		MAX(config->threshold.used[AMOUNT_MEMORY].upper_pct, evictor->plan.judged_pct[index] + 1));
}

static int64_t headroom_bytes(const struct memory_scope *scope, int64_t line_bytes)
{
	return line_bytes == UNSET ? NO_LIMIT : line_bytes - scope->used_bytes;
}

/* Kills if it has come to that, and sets the next look by the nearest line. */
static void watch_memory(struct evictor *evictor, int64_t now_ns)
{
	const struct memory_scopes *scopes = &evictor->context->view->memory;
	int64_t least_bytes = NO_LIMIT;

	killer_look(&evictor->killer, now_ns);
	if (evictor->killer.exiting.len && !evtimer_pending(evictor->exits, NULL))
		evtimer_add(evictor->exits, DELAY(EXIT_LOOK_NS));
	for (size_t i = 0; i < scopes->len; i++) {
		const struct memory_scope *scope = &scopes->at[i];

		least_bytes = MIN(least_bytes, headroom_bytes(scope, evict_line_bytes(evictor, i)));
		least_bytes = MIN(least_bytes,
		                  headroom_bytes(scope, kill_line_bytes(evictor->context->config, scope)));
	}
	int64_t delay_ns = memory_look_again_ms(least_bytes) * NS_PER_MS;
	if (delay_ns < NS_PER_S)
		evtimer_add(evictor->look, DELAY(delay_ns));
}

static void on_look(evutil_socket_t fd, short events, void *arg)
{
	struct evictor *evictor = arg;
	const struct memory_scopes *scopes = &evictor->context->view->memory;
	int64_t now_ns = clock_mono_ns();
	bool crossed = false;

	(void)fd, (void)events;
	if (writer_stands_by(evictor->context->writer))
		return;
	observer_read_memory(evictor->plan.observer);
	for (size_t i = 0; i < scopes->len; i++)
		crossed |= headroom_bytes(&scopes->at[i], evict_line_bytes(evictor, i)) <= 0;
	if (crossed)
		evict_plan_run(&evictor->plan, AMOUNT_MEMORY, now_ns);
	watch_memory(evictor, now_ns);
}

static void on_exits(evutil_socket_t fd, short events, void *arg)
{
	struct evictor *evictor = arg;

	(void)fd, (void)events;
	if (killer_follow_exits(&evictor->killer))
		evtimer_add(evictor->exits, DELAY(EXIT_LOOK_NS));
}

static void on_resume(evutil_socket_t fd, short events, void *arg)
{
	struct evictor *evictor = arg;

	(void)fd, (void)events;
	for (enum amount resource = 0; resource < AMOUNTS; resource++)
		if (evictor->plan.rounds[resource].open && !writer_stands_by(evictor->context->writer))
			evict_plan_run(&evictor->plan, resource, clock_mono_ns());
}

static void on_answered(void *arg, const struct eviction_answer *answer)
{
	struct evictor *evictor = arg;
	struct evict_plan *plan = &evictor->plan;
	bool by_rule = answer->cause < EVICT_RULES;

	/* That rule runs each second, and a replacement starts with no files. */
	if (answer->cause == EVICT_BATCH_DISK)
		return;
	if (answer->leaving)
		eviction_backoff_note_eviction(by_rule ? &plan->backoff : &plan->over_limit_backoff,
		                               answer->victim, answer->asked_ns);
	if (by_rule) {
		enum amount resource = evict_rule_resource((enum evict_rule)answer->cause);

		if (answer->leaving)
			plan->rounds[resource].evicted_ns = clock_mono_ns();
		else
			plan->rounds[resource].open = true;
	}
	event_active(evictor->resume, EV_TIMEOUT, 0);
}

struct evictor *evictor_new(const struct context *context, struct evictor_peers peers)
{
	struct evictor *evictor = xcalloc(1, sizeof(*evictor));

	evictor->context = context;
	evictor->plan = (struct evict_plan){
		.api = { context, &evictor->record, on_answered, evictor },
		.gauges = { publisher_offer(peers.publisher), peers.budget },
		.observer = peers.observer,
		.publisher = peers.publisher,
	};
	evictor->killer = (struct killer){ context, peers.observer, peers.enforcer, &evictor->record,
		                           &evictor->plan.lag };
	disk_watch_init(&evictor->disk, context);
	/* CPU readings straight after a start show the agent's own start-up. Memory cannot wait. */
	evictor->plan.rounds[AMOUNT_CPU].evicted_ns = clock_mono_ns();
	evictor->look = evtimer_new(context->base, on_look, evictor);
	evictor->resume = evtimer_new(context->base, on_resume, evictor);
	evictor->exits = evtimer_new(context->base, on_exits, evictor);
	return evictor;
}

void evictor_free(struct evictor *evictor)
{
	if (!evictor)
		return;
	event_free(evictor->look);
	event_free(evictor->resume);
	event_free(evictor->exits);
	disk_watch_clear(&evictor->disk);
	killer_clear(&evictor->killer);
	evict_api_clear(&evictor->plan.api);
	evict_record_clear(&evictor->record);
	cpu_window_clear(&evictor->plan.gauges.window);
	free(evictor);
}

static bool has_candidates(const struct node_view *view)
{
	const struct node_pod *pod;

	MAP_EACH (pod, &view->pods.by_uid)
		if (pod_is_evictable(pod) && (pod_is_live(pod) || pod->cgroup_path))
			return true;
	return false;
}

json_t *evictor_warnings(const struct evictor *evictor)
{
	AUTO_BUF struct buf lines = BUF(WARNINGS_MAX_BYTES);
	json_t *list = json_array();

	eviction_loop_warnings(evictor->context->config, &lines);
	for (struct str rest = buf_str(&lines), line; rest.len && str_next(&rest, '\n', &line);)
		json_array_append_new(list, json_stringn(line.at, line.len));
	return list;
}

static void warn_of_loops(struct evictor *evictor)
{
	AUTO_BUF struct buf lines = BUF(WARNINGS_MAX_BYTES);

	eviction_loop_warnings(evictor->context->config, &lines);
	if (complaint_is_new(&evictor->warnings, lines.len ? buf_cstr(&lines) : NULL))
		for (struct str rest = buf_str(&lines), line; rest.len && str_next(&rest, '\n', &line);)
			journal_add(evictor->context->journal, LEVEL_WARN, "config", "%.*s", (int)line.len,
			            line.at);
}

void evictor_tick(struct evictor *evictor)
{
	const struct context *context = evictor->context;
	int64_t now_ns = clock_mono_ns();

	evtimer_del(evictor->look);
	evict_api_sweep(&evictor->plan.api);
	evict_gauges_update(&evictor->plan.gauges, context);
	if (context->view->nodeslo_known)
		warn_of_loops(evictor);
	if (writer_stands_by(context->writer))
		return;
	evict_plan_over_limit(&evictor->plan, evictor->killer.enforcer, now_ns);
	evict_plan_run(&evictor->plan, AMOUNT_CPU, now_ns);
	evict_plan_run(&evictor->plan, AMOUNT_MEMORY, now_ns);
	disk_rule_run(&evictor->plan, &evictor->disk, now_ns);
	if (has_candidates(context->view))
		watch_memory(evictor, now_ns);
}

bool evictor_next_victim(const struct evictor *evictor, int64_t *seen, struct evict_victim *out)
{
	const struct evict_record *record = &evictor->record;

	*seen = MAX(*seen, record->victim_count - EVICT_KEPT_VICTIMS);
	if (*seen == record->victim_count)
		return false;
	*out = record->victims[(*seen)++ % EVICT_KEPT_VICTIMS];
	return true;
}

bool evictor_awaits_answer(const struct evictor *evictor, const char *uid)
{
	return evict_api_awaits(&evictor->plan.api, uid);
}

void evictor_metrics(const struct evictor *evictor, struct buf *out)
{
	const char *node_name = evictor->context->options->node_name;

	evict_record_metrics(&evictor->record, node_name, out);
	disk_rule_metrics(&evictor->disk, node_name, out);
	prom_family(out, "gleaner_eviction_backoff_seconds", PROM_GAUGE,
	            "How much longer the replacements of evicted pods are spared.");
	prom_int(out, "gleaner_eviction_backoff_seconds", PROM_LABELS("node", node_name),
	         MAX(evictor->plan.backoff.until_ns - clock_mono_ns() + NS_PER_S - 1, 0) / NS_PER_S);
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
