/* What each row of the table of controls is doing on this node, for status and metrics. */
#pragma once

#include "agent/enforce/enforcer.h"

struct control_use {
	bool supported;
	int64_t pods, failing_pods; /* that it is set on */
	int64_t writes;
	const char *problem; /* of one of the failing pods, or NULL */
};

struct control_use enforcer_control_use(const struct enforcer *enforcer, enum control_id id);

/* koordlet's series of each container's burst and OOM score. */
void enforcer_metrics(const struct enforcer *enforcer, struct buf *out);
