/* Gives each batch pod its floor of CPU while services want all of it. policy/floor.h has the rule. */
#pragma once

#include "agent/agent.h"

/* After each sample. */
void starvation_tick(struct agent *agent);
/* Gives the best-effort cgroup the kubelet's weight again. */
int starvation_undo(struct agent *agent, struct err *err);
