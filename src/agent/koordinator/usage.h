/* The usage history as Koordinator's NodeMetric has it. */
#pragma once

#include "agent/koordinator/object.h"
#include "agent/koordinator/usage_history.h"

extern const struct report_kind node_metric_kind;

/* From a NodeMetric, or the defaults for NULL. What cannot be followed is appended to
 * `ignored`, as strings. */
struct usage_policy usage_policy_of(const json_t *node_metric, json_t *ignored);

/* Whether its status is old enough to replace, and the history long enough to replace it with. */
bool usage_report_due(const json_t *node_metric, const struct usage_history *history, int64_t unix_s);

/* Appends the status as JSON. False if the node's own usage is unknown, or `out` overflowed. */
bool usage_describe(struct buf *out, const struct usage_history *history, const struct context *context,
                    const struct gpu_set *gpus, int64_t unix_s);

/* koordlet_node_metric_*: the same means, for Prometheus. */
void usage_metrics(struct buf *out, const struct usage_history *history, const struct context *context);
