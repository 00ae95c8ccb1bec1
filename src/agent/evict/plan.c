#include "agent/evict/plan.h"

#include <stdio.h>

#include "agent/agent.h"
#include "agent/evict/roster.h"
#include "base/timestamp.h"
#include "model/amount.h"

#define WARN_EVERY_NS (300 * NS_PER_S)

const char *rule_state_name(enum rule_state state)
{
	static const char *const names[] = { "off",     "unknown",  "watching", "cooling",
		                             "waiting", "evicting", "blocked" };

	return names[state];
}

/* One run over one resource's rules. */
struct round {
	struct evict_plan *plan;
	enum amount resource;
	int64_t now_ns;
	bool cooling;
	bool has_memory, has_roster;
	struct host_memory memory;
	struct roster roster;
};

static void read_memory(struct round *round)
{
	struct evict_plan *plan = round->plan;
	const struct agent *agent = plan->api.agent;
	struct host_memory *memory = &round->memory;
	struct err err;

	if (round->resource != AMOUNT_MEMORY)
		return;
	round->has_memory = proc_memory(&agent->proc, memory, &err) == 0;
	plan->judged_pct =
		round->has_memory ? mul_saturating(memory->used_bytes, 100) / MAX(memory->total_bytes, 1) : 0;
	if (!round->has_memory)
		return;
	if (plan->judged_pct < band_lower_pct(agent->config->threshold.used[AMOUNT_MEMORY]))
		plan->lag = (struct exit_lag){ 0 }; /* that shortage is over */
	else if (plan->judged_pct >= agent->config->threshold.used[AMOUNT_MEMORY].upper_pct &&
	         !round->cooling)
		memory->used_bytes -= exit_lag_bytes(&plan->lag, &agent->proc, round->now_ns);
}

static struct finding find(const struct round *round, enum evict_rule rule, enum tier tier)
{
	const struct evict_plan *plan = round->plan;

	return evict_gauges_read(&plan->gauges, plan->api.agent, rule, tier,
	                         round->has_memory ? &round->memory : NULL);
}

static void expect_exit(struct round *round)
{
	if (round->resource == AMOUNT_MEMORY)
		exit_lag_expect(&round->plan->lag, &round->plan->api.agent->proc, round->now_ns);
}

/* RULE_BLOCKED if all that may go falls short of the need. */
static enum rule_state evict_victims(struct round *round, const struct finding *finding, int64_t credit)
{
	struct evict_plan *plan = round->plan;
	struct evict_need need = finding->need;
	AUTO_FREE struct evict_pod **victims =
		(struct evict_pod **)xcalloc(round->roster.pods.len + 1, sizeof(struct evict_pod *));

	need.amount -= credit;
	size_t count = victims_choose(&need, round->roster.pods.at, round->roster.pods.len, victims);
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
		victims[i]->leaving = true;
		need.amount -= worth;
	}
	for (size_t i = at_once; i < count; i++)
		need.amount -= victim_worth(&need, victims[i]);
	if (need.amount > 0)
		return RULE_BLOCKED;
	return at_once ? RULE_EVICTING : RULE_WAITING;
}

static enum rule_state blocked(struct round *round, const struct finding *finding, const char *obstacle)
{
	struct rule_report *report = &round->plan->reports[finding->need.rule];

	/* A full node with nothing evictable on it is not our concern. */
	if (round->roster.pods.len == 0)
		return RULE_WATCHING;
	if (!report->warned_ns || round->now_ns - report->warned_ns >= WARN_EVERY_NS) {
		report->warned_ns = round->now_ns;
		journal_add(&round->plan->api.agent->journal, LEVEL_WARN, "evict",
		            "%s is blocked: %s, but %s", evict_rule_name(finding->need.rule), finding->text,
		            obstacle);
	}
	return RULE_BLOCKED;
}

static enum rule_state meet_need(struct round *round, const struct finding *finding)
{
	struct evict_api *api = &round->plan->api;
	int64_t credit = victims_credit(&finding->need, round->roster.pods.at, round->roster.pods.len);

	if (credit == UNSET)
		return RULE_UNKNOWN;
	if (credit > 0)
		expect_exit(round);
	if (credit >= finding->need.amount)
		return RULE_WAITING;
	if (!api->agent->pods_live || round->now_ns < api->paused_until_ns)
		return blocked(round, finding, "the API server cannot be reached");

	enum rule_state state = evict_victims(round, finding, credit);
	return state == RULE_BLOCKED ? blocked(round, finding, "too few pods may be evicted") : state;
}

static enum rule_state run_rule(struct round *round, enum evict_rule rule, enum tier tier,
                                struct finding *finding)
{
	*finding = find(round, rule, tier);
	if (finding->need.amount > 0 && round->cooling)
		return RULE_COOLING;
	if (finding->need.amount > 0 && !round->has_roster) {
		/* Pods first, then the node: a pod that exits in between is then credited, not missed. */
		round->roster =
			roster_take(&round->plan->api, round->resource == AMOUNT_MEMORY, round->now_ns);
		round->has_roster = true;
		read_memory(round);
		*finding = find(round, rule, tier);
	}
	if (!finding->known)
		return RULE_UNKNOWN;
	return finding->need.amount > 0 ? meet_need(round, finding) : RULE_WATCHING;
}

static void run_and_report(struct round *round, enum evict_rule rule)
{
	struct rule_report *report = &round->plan->reports[rule];
	const struct agent *agent = round->plan->api.agent;
	bool has_tiers = rule == EVICT_CPU_ALLOCATABLE || rule == EVICT_MEMORY_ALLOCATABLE;

	report->state = RULE_OFF;
	report->text[0] = '\0';
	if (!evict_rule_armed(agent, rule))
		return;
	/* Until we know whether the node has a NodeSLO, we do not know which thresholds apply. */
	if (!agent->nodeslo_known) {
		report->state = RULE_UNKNOWN;
		return;
	}
	for (enum tier tier = 0; tier < (has_tiers ? TIERS : 1); tier++) {
		struct finding finding;
		enum rule_state state = run_rule(round, rule, tier, &finding);

		if (state > report->state) {
			report->state = state;
			str_copy(report->text, sizeof(report->text), str_of(finding.text));
		}
	}
}

void evict_plan_run(struct evict_plan *plan, enum amount resource, int64_t now_ns)
{
	int64_t cooldown_ns = plan->api.agent->config->gleaner.cooldown_s[resource] * NS_PER_S;
	int64_t evicted_ns = plan->rounds[resource].evicted_ns;
	struct round round = { plan, resource, now_ns,
		               .cooling = evicted_ns && now_ns - evicted_ns < cooldown_ns &&
		                          !plan->rounds[resource].open };

	plan->rounds[resource].open = false;
	read_memory(&round);
	for (enum evict_rule rule = 0; rule < EVICT_RULES; rule++)
		if (evict_rule_resource(rule) == resource)
			run_and_report(&round, rule);
	roster_free(&round.roster);
}

void evict_plan_over_limit(struct evict_plan *plan, int64_t now_ns)
{
	struct agent *agent = plan->api.agent;
	struct node_pod *pod;

	if (!agent->nodeslo_known || !agent->config->threshold.enable)
		return;
	MAP_EACH (pod, &agent->pods.by_uid) {
		if (!pod->over_limit || !pod_is_live(pod) || pod->spec->critical ||
		    !evict_api_ready(&plan->api, now_ns))
			continue;
		struct standing standing = evict_api_standing(&plan->api, pod, now_ns);

		if (standing.leaving || standing.passed_over || pod->used[AMOUNT_MEMORY] == UNSET)
			continue;
		AUTO_FREE char *why =
			xasprintf("it uses %s, and passed a batch-memory limit before that could be set",
		                  AMOUNT_TEXT(AMOUNT_MEMORY, pod->used[AMOUNT_MEMORY]));
		evict_api_send(&plan->api, pod, CAUSE_OVER_LIMIT, why);
	}
}
