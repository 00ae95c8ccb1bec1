/* The control that gives batch pods what services leave of the node's link. See docs/network.md. */
#pragma once

#include "agent/node_control.h"

extern const struct node_control network_control;
