/* Keeps batch pods held: decides when each needs a pass of hold_apply, and says what came of it. */
#pragma once

#include <stdint.h>

#include "base/err.h"

struct agent;
struct limits;
struct node_pod;

struct limits_counts {
	int64_t writes, repairs, failures;
	int64_t failing_pods; /* now */
};

int limits_new(struct agent *agent, struct limits **out, struct err *err);
/* After the pods have gone. Nothing is undone: batch pods stay held while no agent runs. */
void limits_free(struct limits *limits);
void limits_tick(struct limits *limits);

/* Brings every batch pod in line with agent->isolation before it returns. */
void limits_apply_rules(struct limits *limits);

/* For a batch pod that has a cgroup. The pass runs from the loop, at once. These two take a NULL `limits`. */
void limits_pod_changed(struct limits *limits, struct node_pod *pod);
void limits_pod_gone(struct limits *limits, struct node_pod *pod);

/* These two write before they return. */
void limits_set_share(struct limits *limits, struct node_pod *pod, int64_t share_mcpu);
/* The quota of the best-effort cgroup. On v1, call it before lowering that and after raising it. */
void limits_set_ceiling(struct limits *limits, int64_t ceiling_mcpu);

struct limits_counts limits_counts(const struct limits *limits);
/* A batch pod's batch-cpu request and limit, also while the API server has not named it. */
int64_t limits_request_mcpu(const struct node_pod *pod);
int64_t limits_limit_mcpu(const struct node_pod *pod);
