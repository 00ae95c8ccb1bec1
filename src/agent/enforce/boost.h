/*
 * Gives the Burstable cgroup the largest weight, so that the scheduler owes batch work next to nothing.
 *
 * That is done only while every service is in that cgroup. Their shares among themselves then stay the same,
 * as do the pods' against the host's daemons. A Guaranteed or plain BestEffort pod cannot be raised along
 * with them, since the kubelet reads a pod's weight back as its request.
 *
 * The kubelet's own weight is kept on the cgroup as user.gleaner.weight. The kubelet also writes it again
 * about once a minute, which undoes ours after kill -9.
 */
#pragma once

#include "agent/context.h"
#include "host/isolation.h"

/* All zeros is the start. */
struct boost {
	bool boosted;
	struct complaint complaint;
};

/* `starved` says that some batch pod is being given its floor of CPU. */
void boost_tick(struct boost *state, const struct context *context, struct isolation isolation, bool starved);
int boost_undo(const struct node_view *view, struct err *err);
