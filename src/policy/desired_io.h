#pragma once

#include "policy/desired.h"

control_rule desired_io_priority;
