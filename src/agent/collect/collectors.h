/* The rows of the table of node controls that only watch and tell. Each is off unless its gate is on. */
#pragma once

#include "agent/node_control.h"

extern const struct node_control cpi_collector, resctrl_collector, audit_log, pod_resources_proxy;

#define NODE_COLLECTORS &cpi_collector, &resctrl_collector, &audit_log, &pod_resources_proxy
