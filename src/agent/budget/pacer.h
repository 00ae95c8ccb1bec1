/* The `adaptive` policy's fast loop. It runs only while the node has batch pods, and fills agent->budget. */
#pragma once

#include <stdint.h>

#include "agent/budget/shares.h"
#include "agent/budget/view.h"

struct pacer;

struct pacer *pacer_new(const struct context *context, struct shares *shares, struct budget_view *budget);
/* The shares stay as they are. */
void pacer_free(struct pacer *pacer);
/* After each sample that has the node's CPU usage, with the bounds of the budget. */
void pacer_tick(struct pacer *pacer, int64_t floor_mcpu, int64_t ceiling_mcpu);
