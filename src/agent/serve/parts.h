/* The parts of the agent that status and metrics describe. */
#pragma once

#include "agent/budget/starvation.h"
#include "agent/config/store.h"
#include "agent/enforce/boost.h"
#include "agent/evict/evictor.h"
#include "agent/koordinator/reports.h"
#include "agent/ledger/ledger.h"
#include "agent/node_controls.h"
#include "agent/nri/nri.h"
#include "agent/predict/predictor.h"

struct parts {
	const struct context *context;
	const struct node_view *view;
	int64_t started_unix_s;
	const struct config_store *config_store;
	const struct observer *observer;
	const struct enforcer *enforcer;
	const struct isolator *isolator;
	const struct boost *boost;
	const struct starvation *starvation;
	const struct budget_view *budget;
	const struct publisher *publisher;
	const struct offer_view *offer;
	const struct evictor *evictor;
	const struct reports *reports;
	const struct ledger *ledger;
	const struct node_controls *node_controls;
	const struct nri *nri;
};
