/* What the log and Events say of a pod's limits. */
#pragma once

#include "agent/context.h"
#include "host/isolation.h"
#include "policy/desired.h"

/* Its limits are in force. Only a pod that no agent has limited before gets an Event. */
void announce_limited(const struct context *context, const struct node_pod *pod,
                      const struct control_settings *settings, struct isolation isolation, bool first_time);

/* They are not, and `why` says so. */
void announce_failure(const struct context *context, const struct node_pod *pod, const char *why);

/* One of its annotations counts for nothing, or less than it asks. */
void announce_refusal(const struct context *context, const struct node_pod *pod, const char *text);
