/* The queries behind a report. Each is evaluated at the end of its span; the caller frees it. */
#pragma once

#include "base/buf.h"
#include "base/err.h"

struct promql_span {
	int64_t start_unix_s, end_unix_s;
	int64_t lookback_s;     /* how far before the start to look for a series' last sample */
	const char *matchers;   /* from promql_add_matcher, or "" */
	const char *pool_label; /* the node label that names the pools, or NULL for the agents' own names */
};

/* Appends NAME=VALUE as a label matcher and a comma. */
int promql_add_matcher(struct buf *matchers, const char *typed, struct err *err);

/* Appends a regular expression for the ten-digit numbers that are at least `least`. */
void promql_at_least(struct buf *out, int64_t least);

/* The growth of a counter, by pod_namespace, kind, dry_run, and node_pool or, for a pool label, value. */
char *promql_growth(const struct promql_span *span, const char *series);

/* For how many seconds at least one agent was counting. */
char *promql_counted_seconds(const struct promql_span *span);

/* The time from each node's first sample to its last, summed: what agents could have counted. */
char *promql_node_seconds(const struct promql_span *span);
