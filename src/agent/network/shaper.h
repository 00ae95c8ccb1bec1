#pragma once

#include "agent/node_control.h"

extern const struct node_control network_control;
