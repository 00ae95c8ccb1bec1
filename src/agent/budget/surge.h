/* Notices between two samples that services use much more CPU than they did in the last. */
#pragma once

#include "agent/context.h"

struct surge;

/* `on_change` is called from the event loop when surge_mcpu() has changed. */
struct surge *surge_new(const struct context *context, void (*on_change)(void *arg), void *arg);
/* Takes NULL. */
void surge_free(struct surge *surge);

/* After each sample. It looks ten times a second until the next, if BestEffort pods have CPU to give up. */
void surge_tick(struct surge *surge);

/* How much more they use now; 0 if that is little or unknown. Takes NULL. */
int64_t surge_mcpu(const struct surge *surge);
