/* One pass over a batch pod's cgroups: compares each value with what is there, and writes what differs. */
#pragma once

#include "agent/hold/batch_note.h"
#include "agent/pods.h"
#include "host/isolation.h"
#include "policy/memory.h"

/* How batch pods are to be held. All zeros, with no ceiling, undoes everything. */
struct hold_rules {
	struct isolation isolation;
	bool batch_limits;    /* quota, weight and memory limit from the batch resources */
	bool oom_first;       /* first in line for the kernel's OOM killer */
	int64_t cap_pct;      /* for pods with no memory limit; see memory_cap_bytes */
	int64_t ceiling_mcpu; /* the quota on the best-effort cgroup, or NO_LIMIT */
};

/* What the last pass left in a cgroup; 0 before the first. Having to write it again is a repair. */
struct settled {
	int64_t quota_us, memory_bytes, weight, idle;
	int64_t weight_lost_ns; /* when it was found overwritten, or 0 */
};

struct held_child {
	char *cgroup_name;
	char *container_name; /* as its mounts say, until the pod's status does; or NULL */
	int64_t seen_ns;
	bool present;
	struct settled settled;
};

/* What one pass keeps for the next. All zeros is the start. */
struct hold {
	struct batch_note note; /* stands in while the pod has no spec */
	bool noted, newly_noted;
	struct settled settled;
	VEC(struct held_child) children;
	int64_t seen_ns;
	int64_t unseen_cpu_ns;   /* its CPU counter when we last found no thread */
	int unseen_runs;         /* how often that has advanced since we found one */
	int64_t changing_passes; /* in a row that had to change a thread's class */
	bool capped;             /* settled.memory_bytes is a cap of ours */
	bool threads_normal;     /* they have been put back, and are the pod's own business since */
};

struct hold_result {
	int writes, repairs;
	bool unfinished; /* the runtime is still setting something up: pass again in a moment */
	struct err err;  /* the first failure; its code is 0 if there was none */
};

/* Brings hold->children up to date. A pass works on those alone. */
void hold_list_children(struct agent *agent, const struct node_pod *pod, struct hold *hold);
/* Sets the cgroup values and pod->over_limit, and with `processes` the scheduling and OOM scores as well. */
struct hold_result hold_apply(struct agent *agent, struct node_pod *pod, struct hold *hold,
                              const struct hold_rules *rules, bool processes);
void hold_clear(struct hold *hold);

/* For memory_cap_bytes, from the newest sample. */
struct memory_cap_input hold_cap_input(const struct agent *agent, const struct node_pod *pod,
                                       const struct hold_rules *rules, int64_t current_bytes);
