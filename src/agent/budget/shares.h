/* Divides a CPU budget over batch pods, as a quota on each. */
#pragma once

#include "agent/budget/starvation.h"

struct shares {
	const struct context *context;
	struct enforcer *enforcer;
	const struct starvation *starvation;
	struct pod_records told;
};

struct shares shares_new(const struct context *context, struct enforcer *enforcer,
                         const struct starvation *starvation);
void shares_clear(struct shares *shares);

/*
 * Over all batch pods, or only those outside the best-effort cgroup; the others' shares are lifted. `why` is
 * the budget's reason, for Events.
 */
void shares_divide(struct shares *shares, int64_t budget_mcpu, const char *why, bool best_effort_too);
void shares_lift(const struct shares *shares);

/* What the batch pods outside the best-effort cgroup used in the newest sample. */
int64_t shares_used_outside_mcpu(const struct node_view *view);
