#include "agent/network/shaper.h"

static void sync_node(void *state, const struct context *context, const struct config *config,
                      struct control_report *report)
{
	(void)state, (void)context, (void)config;
	control_report_set(report, STANDING_OFF, "not built");
}

const struct node_control network_control = { "network", .sync = sync_node };
