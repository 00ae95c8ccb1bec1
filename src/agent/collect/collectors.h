#pragma once

#include "agent/node_control.h"

extern const struct node_control collectors_control;

#define NODE_COLLECTORS &collectors_control
