#include "agent/disk/disk_io.h"

static void sync_node(void *state, const struct context *context, const struct config *config,
                      struct control_report *report)
{
	(void)state, (void)context, (void)config;
	control_report_set(report, STANDING_OFF, "not built");
}

const struct node_control disk_io_control = { "diskIO", .sync = sync_node };
