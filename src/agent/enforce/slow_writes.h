/* Makes a control's write on the worker thread, since it could keep the event loop waiting. */
#pragma once

#include "agent/context.h"
#include "enforce/pod_sync.h"

struct slow_job;

/* `result` is what control_write returned. The job is gone afterwards. */
typedef void slow_job_done_fn(void *owner, const struct slow_write *write, int result, const struct err *err);

/* Copies `write`. Jobs end in the order in which they were started. */
struct slow_job *slow_job_start(const struct context *context, const struct slow_write *write,
                                slow_job_done_fn *done, void *owner);

/* The write may still be made, but `done` is not called. */
void slow_job_abandon(struct slow_job *job);
