/* The node view while it is being written: what the files of agent/observe share. */
#pragma once

#include "agent/journal.h"
#include "agent/observe/view.h"
#include "agent/options.h"

/* Either function may be NULL. */
struct observer_hooks {
	/* Its spec, its cgroup or its containers have changed. If it has neither spec nor cgroup, it is freed
	 * next. */
	void (*pod_changed)(void *ctx, const struct node_pod *pod);
	/* The Node, or what its pods hold, may have changed. */
	void (*cluster_changed)(void *ctx);
	void *ctx;
};

struct observation {
	struct node_view view;
	const struct agent_options *options;
	struct journal *journal;
	struct observer_hooks hooks;
};
