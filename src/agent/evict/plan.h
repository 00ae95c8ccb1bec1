/* Running the eviction rules: from what they find to the evictions sent. */
#pragma once

#include "agent/evict/api.h"
#include "agent/evict/gauges.h"
#include "agent/evict/lag.h"

enum rule_state {
	RULE_OFF,
	RULE_UNKNOWN,  /* it lacks a reading */
	RULE_WATCHING, /* nothing need go */
	RULE_COOLING,
	RULE_WAITING, /* for pods that are leaving */
	RULE_EVICTING,
	RULE_BLOCKED, /* more must go than can be evicted */
};

const char *rule_state_name(enum rule_state state);

/* Fill in `api` and zero the rest. */
struct evict_plan {
	struct evict_api api;
	struct evict_gauges gauges;
	struct {
		int64_t evicted_ns; /* when the cooldown began */
		bool open;          /* the last round left work, which need not wait for the cooldown */
	} rounds[AMOUNTS];
	struct exit_lag lag;
	int64_t judged_pct; /* the node's memory use when its rules last ran, or 0 if that was unknown */
	struct rule_report {
		enum rule_state state;
		char text[EVICT_WHY_SIZE];
		int64_t warned_ns;
	} reports[EVICT_RULES];
};

/* Runs the rules of one resource in order. What one evicts is credit for the next. */
void evict_plan_run(struct evict_plan *plan, enum amount resource, int64_t now_ns);

/* Evicts the pods that passed their batch-memory limit before it could be set. */
void evict_plan_over_limit(struct evict_plan *plan, int64_t now_ns);
