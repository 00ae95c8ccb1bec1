/* The node agent: one event loop that observes, decides, enforces and reports. */
#pragma once

#include "agent/options.h"

/* Until SIGTERM or SIGINT. Fails only at the start. */
int agent_run(const struct agent_options *options, struct err *err);
