/* What `gleaner agent` and `gleaner reset` both need: the host, the API client and the claim on the node. */
#pragma once

#include "agent/agent.h"

/* Sends nothing yet, and changes nothing. */
int agent_open(const struct agent_options *options, struct agent **out, struct err *err);
/* Its other parts must be gone, but for agent->limits. */
void agent_close(struct agent *agent);

/*
 * Sets agent->acting if no other agent, and no `gleaner reset`, works on the kubelet's cgroups. The lock is
 * on their top directory, so it holds across containers and dies with its process. -EWOULDBLOCK if one does.
 */
int agent_claim(struct agent *agent, struct err *err);
