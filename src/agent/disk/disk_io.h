/* The node control of disks' weights and limits. Threads' I/O priority is a row of enforce/control.c. */
#pragma once

#include "agent/node_control.h"

extern const struct node_control disk_io_control;
