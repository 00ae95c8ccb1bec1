/* What every part of the agent may use. A part that needs another is given it when it is made. */
#pragma once

#include "agent/events.h"
#include "agent/journal.h"
#include "agent/observe/view.h"
#include "agent/options.h"
#include "agent/writer.h"

struct predictor;

struct context {
	const struct agent_options *options;
	const struct config *config; /* in force; it changes in place */
	const struct node_view *view;
	const struct writer *writer;
	struct event_base *base;
	struct kube_client *client;
	struct worker *worker;
	struct journal *journal;
	struct events *events;
	const struct predictor *predictor; /* NULL in `reset` */
};

/* Whether the settings in force are the node's own: the file is good, and any pool and NodeSLO are known. */
static inline bool context_has_settings(const struct context *context)
{
	return !context->config->unknown && context->view->nodeslo_known;
}
