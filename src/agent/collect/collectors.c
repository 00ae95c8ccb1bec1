#include "agent/collect/collectors.h"

static void sync_node(void *state, const struct context *context, const struct config *config,
                      struct control_report *report)
{
	(void)state, (void)context, (void)config;
	control_report_set(report, STANDING_OFF, "not built");
}

const struct node_control collectors_control = { "collectors", .sync = sync_node };
