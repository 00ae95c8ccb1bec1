/* Running the eviction rules: from what they find to the evictions sent. */
#pragma once

#include "agent/enforce/enforcer.h"
#include "agent/evict/api.h"
#include "agent/evict/gauges.h"
#include "agent/evict/lag.h"
#include "agent/observe/observer.h"
#include "agent/offer/publisher.h"
#include "policy/eviction_backoff.h"

enum rule_state {
	RULE_OFF,
	RULE_UNKNOWN,  /* it lacks a reading */
	RULE_WATCHING, /* nothing need go */
	RULE_COOLING,  /* after an eviction: the cooldown, or the backoff that spares replacements */
	RULE_WAITING,  /* for pods that are leaving */
	RULE_EVICTING,
	RULE_BLOCKED, /* more must go than can be evicted */
};

const char *rule_state_name(enum rule_state state);

/* Fill in the first four members and zero the rest. */
struct evict_plan {
	struct evict_api api;
	struct evict_gauges gauges;
	struct observer *observer;
	struct publisher *publisher;

	struct {
		int64_t evicted_ns; /* when the cooldown began */
		bool open;          /* the last round left work, which need not wait for the cooldown */
		bool in_need;       /* in the last round, some rule needed something to go */
	} rounds[AMOUNTS];
	struct eviction_backoff backoff, over_limit_backoff;
	struct exit_lag lag;
	int64_t judged_pct[MEMORY_SCOPES_MAX]; /* each scope's use when the rules last ran; 0 if unknown */
	bool memory_pressure;                  /* from the top of the threshold's band until below it again */
	struct rule_report {
		enum rule_state state;
		char text[EVICT_WHY_SIZE];
		int64_t warned_ns;
	} reports[EVICT_RULES];
};

/* Whether a rule judges how full the memory scopes are. */
bool evicts_by_memory_usage(const struct config *config);

/* Runs the rules of one resource in order. What one evicts is credit for the next. */
void evict_plan_run(struct evict_plan *plan, enum amount resource, int64_t now_ns);

/* Warns now and then that a rule cannot meet its need. Returns RULE_BLOCKED. */
enum rule_state evict_plan_blocked(struct evict_plan *plan, const struct finding *finding,
                                   const char *obstacle, int64_t now_ns);

/* Evicts the pods that passed their batch-memory limit before it could be set. */
void evict_plan_over_limit(struct evict_plan *plan, const struct enforcer *enforcer, int64_t now_ns);
