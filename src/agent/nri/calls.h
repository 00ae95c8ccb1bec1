/* What the agent does when the runtime calls about a container. */
#pragma once

#include "agent/enforce/enforcer.h"
#include "agent/nri/grants.h"
#include "agent/nri/messages.h"

/* Does it, and fills in what the runtime is to change. False: writes are under way, and it may be called
 * again. */
bool call_handle(struct enforcer *enforcer, struct device_grants *grants, const struct nri_call *call,
                 struct nri_adjustment *out);

/* Whether the call is about a pod that the agent's watches are about to deliver. */
bool call_is_early(const struct node_view *view, const struct nri_call *call);
