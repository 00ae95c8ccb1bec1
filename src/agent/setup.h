/* Opens what both the agent and `gleaner reset` stand on, and makes the context of it. */
#pragma once

#include "agent/config/store.h"
#include "agent/context.h"
#include "agent/observe/observer.h"

struct setup {
	struct context context;
	struct config_store *config_store;
	struct event_base *base;
	struct kube_client *client;
	struct observer *observer;
	struct writer writer;
	struct journal journal;
};

int setup_open(const struct agent_options *options, struct setup **out, struct err *err);
void setup_close(struct setup *setup);
