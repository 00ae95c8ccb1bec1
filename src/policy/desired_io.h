/* The desired I/O priority of a batch pod's threads. */
#pragma once

#include "policy/desired.h"

control_rule desired_io_priority; /* an enum disk_priority */
