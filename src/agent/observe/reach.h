/* Works out which CPUs, and how much of them, batch pods could ever use. */
#pragma once

#include "agent/observe/view.h"

/* After each sample. */
struct cpu_reach cpu_reach_find(const struct node_view *view, const struct cpuset *isolated);
