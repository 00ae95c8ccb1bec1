/* The node's own part of resourceQOSStrategy, systemStrategy and hostApplications. Each has its file here. */
#pragma once

#include "agent/node_control.h"

extern const struct node_control class_memory_control, resctrl_control, system_strategy_control,
	host_apps_control;
