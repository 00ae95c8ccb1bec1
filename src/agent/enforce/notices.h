/* Events about what a batch pod's own spec and status show: a slip in its units, and OOM kills. */
#pragma once

#include "agent/context.h"

/* Set `context` and zero the rest. */
struct notices {
	const struct context *context;
	struct map by_uid; /* what each pod has been told */
	bool acting;
};

void notices_pod_changed(struct notices *notices, const struct node_pod *pod);

/* Catches up when the agent takes the node over. */
void notices_tick(struct notices *notices);

void notices_clear(struct notices *notices);
