/* Gives each batch pod its floor of CPU while services want all of it. policy/floor.h has the rule. */
#pragma once

#include "agent/enforce/enforcer.h"
#include "agent/observe/pod_records.h"

struct starvation {
	int64_t floor_mcpu; /* for each batch pod */
	int64_t pods;       /* that are being given it */
	int64_t weight;     /* of the best-effort cgroup; 0 before the first sample */

	const struct context *context;
	struct enforcer *enforcer;
	struct pod_records watched;
	struct complaint complaint;
};

struct starvation starvation_new(const struct context *context, struct enforcer *enforcer);
void starvation_clear(struct starvation *starvation);

/* After each sample. */
void starvation_tick(struct starvation *starvation);

/* Gives the best-effort cgroup the kubelet's weight again. */
int starvation_undo(const struct node_view *view, struct err *err);
