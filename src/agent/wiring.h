/* Makes the agent's parts, connects them, and runs one pass. No other file sees them all. */
#pragma once

#include "agent/budget/suppressor.h"
#include "agent/enforce/notices.h"
#include "agent/serve/parts.h"
#include "agent/setup.h"

struct agent {
	struct setup *setup;
	const struct context *context;
	struct enforcer *enforcer;
	struct notices notices;
	struct starvation starvation;
	struct boost boost;
	struct suppressor *suppressor;
	struct publisher *publisher;
	struct evictor *evictor;
	struct reports *reports;
	struct ledger *ledger;
	struct node_controls *node_controls;
	struct nri *nri;
	struct predictor *predictor;
	struct parts parts;

	uint64_t claimed_generation;
	struct complaint claim, topology;
};

/* `agent` must stay at its address. It does not follow the Node and its pods until observer_watch. */
int agent_open(struct agent *agent, const struct agent_options *options, struct err *err);

/* Undoes the CPU budget. Batch pods keep their own limits. */
void agent_close(struct agent *agent);

/* Once a second: observe, decide, enforce, report. */
void agent_tick(struct agent *agent);
