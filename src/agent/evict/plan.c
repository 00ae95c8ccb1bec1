#include "agent/evict/plan.h"

#include "agent/evict/candidates.h"
#include "base/timestamp.h"

#define WARN_EVERY_NS (300 * NS_PER_S)

const char *rule_state_name(enum rule_state state)
{
	static const char *const names[] = { "off",     "unknown",  "watching", "cooling",
		                             "waiting", "evicting", "blocked" };

	return names[state];
}

bool evicts_by_memory_usage(const struct config *config)
{
	return evict_rule_armed(config, EVICT_BE_MEMORY) || evict_rule_armed(config, EVICT_MEMORY_USED);
}

/* One run over one resource's rules. */
struct round {
	struct evict_plan *plan;
	const struct context *context;
	enum amount resource;
	int64_t now_ns;
	bool cooling, read_afresh, in_need;
	struct memory_scopes memory; /* the view's, less the node's exit lag */
};

static void judge_memory(struct round *round)
{
	struct band band = round->context->config->threshold.used[AMOUNT_MEMORY];
	struct evict_plan *plan = round->plan;
	int64_t highest_pct = 0;

	round->memory = round->context->view->memory;
	if (round->resource != AMOUNT_MEMORY)
		return;
	for (size_t i = 0; i < round->memory.len; i++) {
		const struct memory_scope *scope = &round->memory.at[i];

		plan->judged_pct[i] =
			mul_saturating(MAX(scope->used_bytes, 0), 100) / MAX(scope->capacity_bytes, 1);
		if (!scope->classes || scope->classes >> QOS_BEST_EFFORT & 1)
			highest_pct = MAX(highest_pct, plan->judged_pct[i]);
	}
	if (round->memory.at->used_bytes == UNSET)
		return;
	plan->memory_pressure =
		evicts_by_memory_usage(round->context->config) &&
		highest_pct >= (plan->memory_pressure ? band_lower_pct(band) + 1 : band.upper_pct);
	if (plan->judged_pct[0] < band_lower_pct(band))
		plan->lag = (struct exit_lag){ 0 }; /* that shortage is over */
	else if (plan->judged_pct[0] >= band.upper_pct && !round->cooling)
		round->memory.at->used_bytes -=
			exit_lag_bytes(&plan->lag, &round->context->view->proc, round->now_ns);
}

/* With no room on the Node, the scheduler puts a victim's replacement elsewhere or leaves it Pending. */
static void update_offer(const struct evict_plan *plan, int64_t now_ns)
{
	const char *why =
		eviction_backoff_lasts(&plan->backoff, now_ns) ? "a pod has just been evicted" : NULL;

	publisher_close(plan->publisher, plan->memory_pressure ? "memory is short" : why);
}

static void expect_exit(struct round *round)
{
	if (round->resource == AMOUNT_MEMORY)
		exit_lag_expect(&round->plan->lag, &round->context->view->proc, round->now_ns);
}

static bool judges_memory_usage(enum evict_rule rule)
{
	return rule == EVICT_BE_MEMORY || rule == EVICT_MEMORY_USED;
}

/* Returns whether it has spared any. */
static bool spare_replacements(const struct round *round, enum evict_rule rule,
                               const struct memory_scope *scope, struct candidates *candidates)
{
	int64_t threshold_pct = round->context->config->threshold.used[AMOUNT_MEMORY].upper_pct;
	bool spared = false;

	VEC_EACH (candidate, &candidates->pods) {
		const struct node_pod *pod = candidate->owner;

		if (candidate->leaving ||
		    !eviction_backoff_spares(&round->plan->backoff, arrival_of(pod), round->now_ns) ||
		    (judges_memory_usage(rule) &&
		     eviction_cannot_wait(threshold_pct, scope->capacity_bytes, scope->used_bytes,
		                          pod->unreclaimable_bytes)))
			continue;
		candidate->passed_over = spared = true;
	}
	return spared;
}

/* RULE_BLOCKED if all that may go falls short of the need. */
static enum rule_state evict_victims(struct round *round, const struct finding *finding,
                                     const struct candidates *candidates, int64_t credit)
{
	struct evict_plan *plan = round->plan;
	struct evict_need need = finding->need;
	AUTO_FREE struct evict_pod **victims =
		(struct evict_pod **)xcalloc(candidates->pods.len + 1, sizeof(struct evict_pod *));

	need.amount -= credit;
	size_t count = victims_choose(&need, candidates->pods.at, candidates->pods.len, victims);
	size_t at_once = victims_at_once(&need, credit, victims, count);
	for (size_t i = 0; i < at_once; i++) {
		int64_t worth = victim_worth(&need, victims[i]);

		if (!evict_api_ready(&plan->api, round->now_ns)) {
			plan->rounds[round->resource].open = true;
			return RULE_EVICTING;
		}
		AUTO_FREE char *why = xasprintf("%s; %s must go, and the pod holds %s", finding->text,
		                                AMOUNT_TEXT(round->resource, need.amount),
		                                AMOUNT_TEXT(round->resource, worth));
		evict_api_send(&plan->api, victims[i]->owner, (int)need.rule, why);
		expect_exit(round);
		need.amount -= worth;
	}
	for (size_t i = at_once; i < count; i++)
		need.amount -= victim_worth(&need, victims[i]);
	if (need.amount > 0)
		return RULE_BLOCKED;
	return at_once ? RULE_EVICTING : RULE_WAITING;
}

enum rule_state evict_plan_blocked(struct evict_plan *plan, const struct finding *finding,
                                   const char *obstacle, int64_t now_ns)
{
	struct rule_report *report = &plan->reports[finding->need.rule];

	if (!report->warned_ns || now_ns - report->warned_ns >= WARN_EVERY_NS) {
		report->warned_ns = now_ns;
		journal_add(plan->api.context->journal, LEVEL_WARN, "evict", "%s is blocked: %s, but %s",
		            evict_rule_name(finding->need.rule), finding->text, obstacle);
	}
	return RULE_BLOCKED;
}

static enum rule_state meet_need(struct round *round, const struct finding *finding,
                                 const struct memory_scope *scope)
{
	struct evict_api *api = &round->plan->api;
	AUTO_CANDIDATES struct candidates candidates = candidates_list(api, scope, round->now_ns);
	int64_t credit = victims_credit(&finding->need, candidates.pods.at, candidates.pods.len);

	/* A full node with nothing evictable on it is not our concern. */
	if (!candidates.pods.len)
		return RULE_WATCHING;
	if (credit == UNSET)
		return RULE_UNKNOWN;
	if (credit > 0)
		expect_exit(round);
	if (credit >= finding->need.amount)
		return RULE_WAITING;
	if (!round->context->view->pods_live || round->now_ns < api->paused_until_ns)
		return evict_plan_blocked(round->plan, finding, "the API server cannot be reached",
		                          round->now_ns);
	bool spared = spare_replacements(round, finding->need.rule, scope, &candidates);
	enum rule_state state = evict_victims(round, finding, &candidates, credit);
	if (state != RULE_BLOCKED)
		return state;
	return spared ? RULE_COOLING
	              : evict_plan_blocked(round->plan, finding, "too few pods may be evicted",
	                                   round->now_ns);
}

static enum rule_state run_rule(struct round *round, enum evict_rule rule, enum tier tier, size_t scope,
                                struct finding *finding)
{
	struct evict_plan *plan = round->plan;

	*finding = evict_gauges_read(&plan->gauges, round->context, rule, tier, &round->memory.at[scope]);
	round->in_need |= finding->need.amount > 0;
	if (finding->need.amount > 0 && round->cooling)
		return RULE_COOLING;
	/*
	 * A second-old sample of a growing pod would undercount it, and more pods would go than need to. Pods
	 * first, then the node: a pod that exits in between is then credited, not missed.
	 */
	if (finding->need.amount > 0 && round->resource == AMOUNT_MEMORY && !round->read_afresh) {
		round->read_afresh = true;
		observer_read_pod_memory(plan->observer);
		observer_read_memory(plan->observer);
		judge_memory(round);
		*finding = evict_gauges_read(&plan->gauges, round->context, rule, tier,
		                             &round->memory.at[scope]);
	}
	if (!finding->known)
		return RULE_UNKNOWN;
	return finding->need.amount > 0 ? meet_need(round, finding, &round->memory.at[scope]) : RULE_WATCHING;
}

static void run_and_report(struct round *round, enum evict_rule rule)
{
	struct rule_report *report = &round->plan->reports[rule];
	bool has_tiers = rule == EVICT_CPU_ALLOCATABLE || rule == EVICT_MEMORY_ALLOCATABLE;
	size_t scopes = judges_memory_usage(rule) ? round->memory.len : 1;

	report->state = RULE_OFF;
	report->text[0] = '\0';
	if (!evict_rule_armed(round->context->config, rule))
		return;
	/* Until we know whether the node has a NodeSLO, we do not know which thresholds apply. */
	if (!round->context->view->nodeslo_known) {
		report->state = RULE_UNKNOWN;
		return;
	}
	for (enum tier tier = 0; tier < (has_tiers ? TIERS : 1); tier++) {
		for (size_t scope = 0; scope < scopes; scope++) {
			struct finding finding;
			enum rule_state state = run_rule(round, rule, tier, scope, &finding);

			if (state > report->state) {
				report->state = state;
				str_copy(report->text, sizeof(report->text), str_of(finding.text));
			}
		}
	}
}

void evict_plan_run(struct evict_plan *plan, enum amount resource, int64_t now_ns)
{
	const struct context *context = plan->api.context;
	int64_t cooldown_ns = context->config->gleaner.cooldown_s[resource] * NS_PER_S;
	int64_t evicted_ns = plan->rounds[resource].evicted_ns;
	struct round round = { plan, context, resource, now_ns,
		               .cooling = evicted_ns && now_ns - evicted_ns < cooldown_ns &&
		                          !plan->rounds[resource].open };

	plan->rounds[resource].open = false;
	judge_memory(&round);
	update_offer(plan, now_ns);
	for (enum evict_rule rule = 0; rule < EVICT_RULES; rule++)
		if (evict_rule_resource(rule) == resource)
			run_and_report(&round, rule);
	plan->rounds[resource].in_need = round.in_need;
	if (!plan->rounds[AMOUNT_CPU].in_need && !plan->rounds[AMOUNT_MEMORY].in_need)
		eviction_backoff_note_relief(&plan->backoff);
}

void evict_plan_over_limit(struct evict_plan *plan, const struct enforcer *enforcer, int64_t now_ns)
{
	const struct context *context = plan->api.context;
	const struct node_pod *pod;

	if (!context->view->nodeslo_known || !context->config->threshold.enable)
		return;
	/* One pod's excess says nothing of another's, so only its owner's next pod is spared. */
	eviction_backoff_note_relief(&plan->over_limit_backoff);
	MAP_EACH (pod, &context->view->pods.by_uid) {
		if (!pod->batch || !pod_is_live(pod) || !enforcer_pod(enforcer, pod).over_limit ||
		    pod->critical || !evict_api_ready(&plan->api, now_ns))
			continue;
		struct eviction_state state = evict_api_state(&plan->api, pod, now_ns);
		if (state.leaving || state.passed_over || pod->used[AMOUNT_MEMORY] == UNSET ||
		    eviction_backoff_spares(&plan->over_limit_backoff, arrival_of(pod), now_ns))
			continue;
		AUTO_FREE char *why =
			xasprintf("it uses %s, and passed a batch-memory limit before that could be set",
		                  AMOUNT_TEXT(AMOUNT_MEMORY, pod->unreclaimable_bytes));
		evict_api_send(&plan->api, pod, CAUSE_OVER_LIMIT, why);
	}
}
