/*
 * rate() and increase() would miss what a series had counted by its first sample, which for a short Job is
 * everything. The agents' series are never reset, so these queries subtract instead.
 */
#include "savings/promql.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/mem.h"
#include "savings/series.h"

/* The agent's own labels. Series that differ only in others are copies, from replicas or two scrape jobs. */
#define IDENTITY "node, node_pool, pod_namespace, since, kind, dry_run"
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789"

enum {
	QUERY_MAX_BYTES = 1 << 30,
	SUBQUERY_STEPS = 1000,
};

static void add_string(struct buf *out, struct str text)
{
	buf_putc(out, '"');
	for (size_t i = 0; i < text.len; i++) {
		unsigned char c = (unsigned char)text.at[i];

		if (c < ' ' || c == '"' || c == '\\')
			buf_printf(out, "\\x%02x", c);
		else
			buf_putc(out, (char)c);
	}
	buf_putc(out, '"');
}

int promql_add_matcher(struct buf *matchers, const char *typed, struct err *err)
{
	size_t name_len = strspn(typed, NAME_CHARACTERS);

	if (!name_len || typed[name_len] != '=' || typed[name_len + 1] == '~' ||
	    (*typed >= '0' && *typed <= '9'))
		return err_set(err, EINVAL, "\"%s\" is not LABEL=VALUE, such as cluster=prod", typed);
	struct str value = str_of(typed + name_len + 1);
	/* As it would be typed in PromQL. */
	if (value.len >= 2 && str_starts(value, "\"") && str_ends(value, "\""))
		value = (struct str){ value.at + 1, value.len - 2 };
	buf_add(matchers, typed, name_len + 1);
	add_string(matchers, value);
	buf_putc(matchers, ',');
	return matchers->overflowed ? err_set(err, E2BIG, "it is too long") : 0;
}

/* PromQL cannot compare a label with a number. A larger one shares some digits and then has a larger digit.
 */
void promql_at_least(struct buf *out, int64_t least)
{
	char digits[24];

	snprintf(digits, sizeof(digits), "%" PRId64, CLAMP(least, INT64_C(1000000000), INT64_C(9999999999)));
	buf_puts(out, digits);
	for (int shared = 0; digits[shared]; shared++)
		if (digits[shared] < '9')
			buf_printf(out, "|%.*s[%c-9].*", shared, digits, digits[shared] + 1);
}

static int64_t length_s(const struct promql_span *span)
{
	return span->end_unix_s - span->start_unix_s;
}

/*
 * Each series' last value, less the first of these that exists: its last value before the span; if it is
 * older but was not being scraped, its first value in the span; zero.
 */
static char *each_growth(const struct promql_span *span, const char *series)
{
	AUTO_FREE char *open = xasprintf("%s{%s", series, span->matchers);
	AUTO_BUF struct buf young = BUF(QUERY_MAX_BYTES);
	int64_t range_s = length_s(span);

	promql_at_least(&young, span->start_unix_s - span->lookback_s);
	return xasprintf("(max by (" IDENTITY ") (max_over_time(%s}[%" PRId64 "s])) - ("
	                 "max by (" IDENTITY ") (max_over_time(%s}[%" PRId64 "s] offset %" PRId64 "s))"
	                 " or min by (" IDENTITY ") (min_over_time(%ssince!~\"%s\"}[%" PRId64 "s]))"
	                 " or 0 * max by (" IDENTITY ") (max_over_time(%ssince=~\"%s\"}[%" PRId64 "s]))))",
	                 open, range_s, open, span->lookback_s, range_s, open, buf_cstr(&young), range_s,
	                 open, buf_cstr(&young), range_s);
}

char *promql_growth(const struct promql_span *span, const char *series)
{
	AUTO_FREE char *growth = each_growth(span, series);
	AUTO_BUF struct buf key = BUF(QUERY_MAX_BYTES);

	if (!span->pool_label)
		return xasprintf("sum by (node_pool, pod_namespace, kind, dry_run) (%s)", growth);
	/* A node whose label changed goes by the value that it had longest. One without the label has no
	 * value. */
	add_string(&key, str_of(span->pool_label));
	return xasprintf(
		"sum by (value, pod_namespace, kind, dry_run) (%s * on (node) group_left (value) ("
		"group by (node, value) (topk by (node) (1, count_over_time(" SERIES_NODE_LABEL
		"{%skey=%s}[%" PRId64 "s])))"
		" or on (node) group by (node) (count_over_time(" SERIES_SECONDS "{%s}[%" PRId64 "s]))))",
		growth, span->matchers, buf_cstr(&key), length_s(span), span->matchers, length_s(span));
}

static int64_t step_s(const struct promql_span *span)
{
	return MAX(length_s(span) / SUBQUERY_STEPS, 1);
}

/* The node that was counted longest says it exactly. If no node lasted, the moments with any sample do. */
char *promql_counted_seconds(const struct promql_span *span)
{
	AUTO_FREE char *growth = each_growth(span, SERIES_SECONDS);

	return xasprintf("max(sum by (node) (%s) or (count_over_time(group(" SERIES_SECONDS "{%s})[%" PRId64
	                 "s:%" PRId64 "s]) - 1) * %" PRId64 ")",
	                 growth, span->matchers, length_s(span), step_s(span), step_s(span));
}

char *promql_node_seconds(const struct promql_span *span)
{
	AUTO_FREE char *times =
		xasprintf("max by (node) (timestamp(" SERIES_SECONDS "{%s}))[%" PRId64 "s:%" PRId64 "s]",
	                  span->matchers, length_s(span), step_s(span));

	return xasprintf("sum(max_over_time(%s) - min_over_time(%s))", times, times);
}
