/* The oom_score_adj of a container's processes. The runtime's is kept on the cgroup as user.gleaner.oom. */
#pragma once

#include "host/cgroup.h"
#include "host/proc.h"

/* UNSET puts the runtime's score back. Returns whether any process changed, or a negative errno. */
int oom_score_set(struct cgroup cg, const struct procfs *proc, int64_t score, struct err *err);
