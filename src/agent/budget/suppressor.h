/* Keeps batch work as a whole within a CPU budget, by the policy in force. */
#pragma once

#include "agent/budget/starvation.h"
#include "agent/budget/view.h"

struct suppressor;

struct suppressor *suppressor_new(const struct context *context, struct enforcer *enforcer,
                                  const struct starvation *starvation);

/* Undoes its writes. Takes NULL. */
void suppressor_free(struct suppressor *suppressor);

/* After each sample. */
void suppressor_tick(struct suppressor *suppressor);

/* It stays at the same address. */
const struct budget_view *suppressor_budget(const struct suppressor *suppressor);

/* Undoes what this run or an earlier one wrote to the QoS classes' cgroups and to cpusets. */
int suppress_undo(const struct node_view *view, bool cpusets_narrowed, struct err *err);
