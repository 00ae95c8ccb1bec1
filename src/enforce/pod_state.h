/* A pod's cgroups, and what the last sync found and left in each. */
#pragma once

#include "enforce/control.h"
#include "host/batch_note.h"
#include "host/container_cgroups.h"
#include "policy/burst.h"

/* For this long after a cgroup appears, what it lacks is expected at any moment. */
#define SETTING_UP_NS (2 * NS_PER_S)

struct control_state {
	const char *reason;     /* of the desired value; NULL while the control is left alone */
	int64_t desired;        /* in the rule's unit */
	int64_t settled;        /* in the kernel's unit. Having to write it again is a repair. */
	int64_t overwritten_ns; /* when another value was found in its place, or 0 */
	int64_t original;       /* of an optional control, while the file has the settled value */
	bool is_settled;
	bool over_limit;
};

struct cgroup_state {
	char *path;
	enum cgroup_role role;
	char id[CONTAINER_ID_SIZE]; /* of its container, or "" */
	char *container_name;       /* as its mounts say, until the pod's status does; or NULL */
	int64_t seen_ns;
	bool created; /* the runtime has said that it is done with it */
	struct burst burst;
	int64_t cpu_ns, throttled_ns, counted_ns; /* the counters that `burst` last went by, and when */
	bool capped;                              /* its memory limit is our cap */
	struct control_state controls[CONTROLS];
};

/* All zeros is the start. */
struct pod_state {
	VEC(struct cgroup_state) cgroups; /* the pod's own, then the others by path */
	struct batch_note note;           /* stands in while the pod has no spec */
	bool noted, newly_noted;
	bool set_up, threads_released; /* as in struct pod_facts */
	int64_t unseen_cpu_ns;         /* its CPU counter when we last found no thread */
	int unseen_runs;               /* how often that has advanced since we found one */
	int64_t changing_syncs;        /* in a row that had to change a thread's class */
	/* A bit for each control. */
	unsigned held;           /* optional ones that have been set, and not undone */
	unsigned wanted, failed; /* in its last sync */
	bool held_known;
};

/* Brings state->cgroups up to date. A sync works on those alone. `outside` may be NULL. */
void pod_state_list(struct pod_state *state, struct cgroup pod, const container_cgroups *outside,
                    int64_t now_ns);
struct cgroup_state *pod_state_find(const struct pod_state *state, const char *path);
void pod_state_clear(struct pod_state *state);

/* Reads the note once. Under Koordinator, a pod's containers may also have koordlet's cpusets to undo. */
unsigned pod_state_held(struct pod_state *state, struct cgroup pod, bool after_koordlet);

/* NULL for the pod's own cgroup, the sandbox, and a container that is not known yet. */
const struct container *cgroup_container(const struct cgroup_state *cgroup, const struct pod *spec);
/* The runtime has said which container has this ID. */
void pod_state_name_container(struct pod_state *state, const char *id, const char *name);
/* Names the containers that the pod's status does not name yet. Returns whether to try again soon. */
bool pod_state_name_containers(struct pod_state *state, const struct cgroupfs *fs, const struct procfs *proc,
                               const struct pod *spec, int64_t now_ns);

/* It had passed its batch-memory limit before that could be set, and was stopped at its size. */
bool pod_state_over_limit(const struct pod_state *state);
