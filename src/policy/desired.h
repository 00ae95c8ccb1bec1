/*
 * The desired state of a pod: one rule for each control, from plain facts about the pod and one of its
 * cgroups. enforce/control.c pairs each rule with the code that reads and writes its value.
 */
#pragma once

#include "model/pod.h"
#include "model/scheduling.h"
#include "policy/disk_settings.h"
#include "policy/grant.h"
#include "policy/memory.h"

/* What holds for every batch pod on the node. CONTROL_SETTINGS_OFF asks for the kubelet's own values. */
struct control_settings {
	bool cpu_idle;
	enum thread_class threads;
	bool batch_limits;    /* quota, weight and memory limit come from the batch resources */
	bool oom_first;       /* the kernel's OOM killer takes batch containers first */
	int64_t cap_pct;      /* for pods with no memory limit; see memory_cap_bytes */
	int64_t ceiling_mcpu; /* the quota on the best-effort cgroup, or NO_LIMIT */
	struct disk_settings disk;
	int64_t pids_max;     /* of each, or 0 */
	double normalization; /* batch-cpu limits are divided by this, if it is above 1 */
};

#define CONTROL_SETTINGS_OFF ((struct control_settings){ .ceiling_mcpu = NO_LIMIT })

struct pod_facts {
	const struct pod
		*spec; /* NULL while the API server has not named it, or its resources are unreadable */
	enum kube_qos qos;
	bool cgroup_v2;
	int64_t limit_mcpu; /* its batch-cpu limit, which a cgroup note keeps through an outage; or NO_LIMIT
	                     */
	int64_t share_mcpu; /* its part of the CPU budget, or NO_LIMIT */
	bool starved;       /* it is being given its floor of CPU */
	bool killed;        /* its processes need CPU to exit and give their memory back */
	bool set_up;        /* the kubelet has finished writing the pod's cgroup */
	bool threads_released; /* they have been given the normal class, which the pod may now change */
	int outside;           /* how many of its containers are outside its cgroup */
	bool populated;        /* it has a container or a sandbox, so the kubelet is done with its cgroup */
	const struct grant *grant; /* NULL while it is not known */
};

enum cgroup_role {
	ROLE_POD,
	ROLE_CHILD,   /* directly below the pod's: a container, or the sandbox */
	ROLE_OUTSIDE, /* a container that the runtime has put elsewhere, where the pod's limits do not reach
	               */
};

struct cgroup_facts {
	enum cgroup_role role;
	const struct demand *demand; /* NULL for the sandbox, and for what is not known yet */
	bool started; /* a container that the pod's status names: the runtime is done with it */
	struct memory_cap_input cap;       /* needed only where needs_memory_cap() */
	const struct container *container; /* or NULL */
	int64_t raised_mcpu; /* by how much CPU burst has raised its quota; of a pod, its containers' */
};

/* Any value from `least` to `most` is right. One outside is moved to the nearer end. */
struct desired {
	const char *reason; /* a literal. NULL says to leave the value alone, and then nothing else counts. */
	int64_t least, most;
	bool lift_if_above; /* a value above `most` is removed instead of lowered */
	bool undo;          /* nothing is asked for: this only takes back what an earlier sync has set */
	const char *text;   /* the value, where that is no number */
};

#define LEAVE ((struct desired){ 0 })
#define UNDO ((struct desired){ "nothing asks for it", UNSET, UNSET, .undo = true })

static inline struct desired desired_exactly(int64_t value, const char *reason)
{
	return (struct desired){ reason, value, value };
}

typedef struct desired control_rule(const struct control_settings *settings, const struct pod_facts *pod,
                                    const struct cgroup_facts *cgroup);

control_rule desired_memory_limit; /* bytes */
control_rule desired_cpu_idle;     /* 0 or 1 */
control_rule desired_cpu_weight;   /* in this cgroup version's unit */
control_rule desired_cpu_quota;    /* millicores */
control_rule desired_thread_class; /* an enum thread_class */
control_rule desired_oom_score;    /* OOM_FIRST, or UNSET for the score that the runtime gave */

/* Whether nothing but our cap bounds this cgroup's memory. */
bool needs_memory_cap(const struct control_settings *settings, const struct pod_facts *pod,
                      const struct cgroup_facts *cgroup);
