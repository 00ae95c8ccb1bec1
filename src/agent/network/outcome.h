/* What shaping has come to, for status, metrics and Events. */
#pragma once

#include "agent/network/shaping.h"
#include "agent/node_control.h"

struct direction_outcome {
	struct bandwidth_bounds bounds;
	int64_t budget_bps, services_bps; /* or UNSET */
};

/* A copy that the event loop can read while the next call runs. All zeros is none. */
struct network_outcome {
	bool known;
	struct err sync_trouble, step_trouble; /* with a code of 0 if there is none */
	char uplink[IF_NAMESIZE];
	struct direction_outcome of[DIRECTIONS];
	shaped_pods pods;
};

void outcome_copy_rates(struct network_outcome *outcome, const struct shaping *shaping);
/* Takes `pods` over, and tells of each that has newly turned out impossible to shape. */
void outcome_take_pods(struct network_outcome *outcome, const struct context *context, shaped_pods *pods);
void outcome_clear(struct network_outcome *outcome);

void outcome_report(const struct network_outcome *outcome, const struct writer *writer,
                    struct control_report *report);
void outcome_metrics(const struct network_outcome *outcome, const char *node, struct buf *out);
/* NULL if there is nothing to tell. */
json_t *outcome_details(const struct network_outcome *outcome);
