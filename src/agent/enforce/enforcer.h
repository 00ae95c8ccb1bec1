/* Keeps pods in their desired state: decides when each needs a sync, and remembers what came of it. */
#pragma once

#include "agent/enforce/counts.h"
#include "agent/enforce/isolator.h"
#include "enforce/pod_sync.h"

struct enforcer;

int enforcer_new(const struct context *context, struct enforcer **out, struct err *err);

/* Nothing is undone: batch pods stay limited while no agent runs. Takes NULL. */
void enforcer_free(struct enforcer *enforcer);

void enforcer_tick(struct enforcer *enforcer);

/* For any pod. The sync runs from the event loop, at once. */
void enforcer_pod_changed(struct enforcer *enforcer, const struct node_pod *pod);

/* What the other parts ask for a batch pod. These write before they return. */
void enforcer_set_share(struct enforcer *enforcer, const struct node_pod *pod, int64_t share_mcpu);
void enforcer_set_starved(struct enforcer *enforcer, const struct node_pod *pod, bool starved);
void enforcer_set_killed(struct enforcer *enforcer, const struct node_pod *pod, bool killed);

/* The quota of the best-effort cgroup. On v1, call it before lowering that and after raising it. */
void enforcer_set_ceiling(struct enforcer *enforcer, int64_t ceiling_mcpu);

/* The cpuset for one of pod->spec's containers that is about to be created, or NULL. The caller frees it. */
char *enforcer_cpus_for(struct enforcer *enforcer, const struct node_pod *pod,
                        const struct container *container);

/*
 * Syncs a pod now. `id` and `name` are of a container that is about to start, or NULL. Returns false while
 * the worker has writes of the pod's to finish.
 */
bool enforcer_sync_now(struct enforcer *enforcer, const struct node_pod *pod, const char *id,
                       const char *name);

struct pod_enforcement {
	bool in_force;       /* its last sync succeeded, and reached all its containers */
	const char *problem; /* why not, or NULL */
	bool over_limit;     /* see pod_state_over_limit */
	bool starved;
	int64_t share_mcpu;            /* its part of the CPU budget, or NO_LIMIT */
	const struct pod_state *state; /* NULL unless it is batch work with a cgroup */
};

struct pod_enforcement enforcer_pod(const struct enforcer *enforcer, const struct node_pod *pod);

struct enforcer_counts enforcer_counts(const struct enforcer *enforcer);
const struct isolator *enforcer_isolator(const struct enforcer *enforcer);
