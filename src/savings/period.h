/* Fills a sheet from Prometheus, for a period of time. */
#pragma once

#include "savings/prometheus.h"
#include "savings/sheet.h"

struct period {
	int64_t start_unix_s, end_unix_s;
	const char *matchers;   /* from promql_add_matcher, or "" */
	const char *pool_label; /* or NULL */
};

/* -ENODATA if Prometheus has nothing from the agents for that time. */
int period_read(struct prometheus *prometheus, const struct period *period, struct sheet *sheet,
                struct err *err);

/* A length as Prometheus writes one, "1w" or "1d12h", from a second up to a limit. */
int period_parse_length(const char *text, int64_t *seconds, struct err *err);

/* RFC 3339, or a date, which is its first moment in UTC. */
int period_parse_time(const char *text, int64_t *unix_s, struct err *err);
