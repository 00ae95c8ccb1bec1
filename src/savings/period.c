#include "savings/period.h"

#include <math.h>

#include "base/mem.h"
#include "base/timestamp.h"
#include "savings/promql.h"

#define DAY_S INT64_C(86400)
#define LENGTH_MAX_DAYS 400
/* Prometheus' own, and longer than any usual scrape interval. */
#define LOOKBACK_S 300
/* Between two days of a period, a gap in the scrapes this long still loses nothing. */
#define BETWEEN_DAYS_LOOKBACK_S 7200
#define WARN_BELOW 0.95

static int ask(struct prometheus *prometheus, char *query, const struct promql_span *span,
               struct sheet *sheet, struct jv *samples, struct err *err)
{
	struct prometheus_answer answer;
	struct jv warning;
	int r = prometheus_query(prometheus, query, span->end_unix_s, &answer, err);

	free(query);
	if (r < 0)
		return r;
	JV_EACH (warning, answer.warnings) {
		sheet_warn(sheet, "Prometheus warns: %s", jv_cstr(warning));
		sheet->incomplete = true;
	}
	*samples = answer.samples;
	return 0;
}

/* Frees the query, as ask does. No sample is 0. */
static int ask_number(struct prometheus *prometheus, char *query, const struct promql_span *span,
                      struct sheet *sheet, double *number, struct err *err)
{
	struct jv samples = { 0 }, sample;
	int r = ask(prometheus, query, span, sheet, &samples, err);

	*number = 0;
	JV_EACH (sample, samples)
		*number = fmax(prometheus_value(sample), 0);
	return r;
}

static int read_span(struct prometheus *prometheus, const struct promql_span *span, struct sheet *sheet,
                     struct err *err)
{
	static const char *const series[] = { SERIES_SECONDS, SERIES_CPU, SERIES_MEMORY, SERIES_EVICTIONS };
	double seconds;

	if (ask_number(prometheus, promql_counted_seconds(span), span, sheet, &seconds, err) < 0)
		return -err->code;
	sheet->seconds += seconds;
	for (size_t i = 0; seconds > 0 && i < ARRAY_LEN(series); i++) {
		struct jv samples = { 0 }, sample;

		if (ask(prometheus, promql_growth(span, series[i]), span, sheet, &samples, err) < 0)
			return -err->code;
		JV_EACH (sample, samples) {
			struct jv labels = jv_get(sample, "metric");
			struct growth growth = {
				.series = series[i],
				.pool = jv_cstr(jv_get(labels, span->pool_label ? "value" : "node_pool")),
				.namespace = jv_cstr(jv_get(labels, "pod_namespace")),
				.kind = jv_cstr(jv_get(labels, "kind")),
				.dry_run = str_is(jv_str(jv_get(labels, "dry_run")), "true"),
				.amount = prometheus_value(sample),
			};

			sheet_add(sheet, &growth);
		}
	}
	return 0;
}

static void warn_of_gaps(struct sheet *sheet)
{
	double share = sheet->seconds / (double)(sheet->end_unix_s - sheet->start_unix_s);

	if (share < WARN_BELOW)
		sheet_warn(sheet,
		           "there is data for only %.3g%% of the period; the averages are over that time",
		           share * 100);
	if (sheet->coverage < WARN_BELOW)
		sheet_warn(sheet,
		           "agents counted only %.0f%% of their nodes' time; nothing is added for the rest",
		           floor(sheet->coverage * 100));
}

int period_read(struct prometheus *prometheus, const struct period *period, struct sheet *sheet,
                struct err *err)
{
	const struct promql_span whole = { period->start_unix_s, period->end_unix_s, LOOKBACK_S,
		                           period->matchers, period->pool_label };
	char start[TIMESTAMP_SIZE], end[TIMESTAMP_SIZE];
	double node_seconds;

	sheet->start_unix_s = period->start_unix_s;
	sheet->end_unix_s = period->end_unix_s;
	if (ask_number(prometheus, promql_node_seconds(&whole), &whole, sheet, &node_seconds, err) < 0)
		return -err->code;
	/* A day at a time, so that no query of a large cluster runs into Prometheus' timeout. */
	for (struct promql_span day = whole; day.start_unix_s < whole.end_unix_s; day.start_unix_s += DAY_S) {
		day.end_unix_s = MIN(day.start_unix_s + DAY_S, whole.end_unix_s);
		if (read_span(prometheus, &day, sheet, err) < 0)
			return -err->code;
		day.lookback_s = BETWEEN_DAYS_LOOKBACK_S;
	}
	double counted = sheet_total(sheet).node_seconds;
	if (counted <= 0)
		return err_set(err, ENODATA,
		               "%s has no " SERIES_SECONDS "%s from %s to %s: does it scrape the agents?",
		               prometheus_name(prometheus), period->matchers[0] ? " with those labels" : "",
		               timestamp_format(whole.start_unix_s, start),
		               timestamp_format(whole.end_unix_s, end));
	sheet->coverage = counted / fmax(node_seconds, counted);
	warn_of_gaps(sheet);
	return 0;
}

/* Takes a number and `unit` off the front, if they are there. */
static double take_days(struct str *text, char unit)
{
	size_t len = strspn(text->at, "0123456789.");
	double count;

	if (text->at[len] != unit || !str_to_double((struct str){ text->at, len }, &count))
		return 0;
	*text = str_of(text->at + len + 1);
	return unit == 'w' ? count * 7 : count;
}

int period_parse_length(const char *text, int64_t *seconds, struct err *err)
{
	struct str rest = str_of(text);
	double days = take_days(&rest, 'w');
	int64_t rest_ns = 0;

	days += take_days(&rest, 'd');
	if (!text[0] || (rest.len && !duration_parse(rest, &rest_ns)))
		return err_set(err, EINVAL, "\"%s\" is not a length of time such as 12h, 7d or 4w", text);
	double total_s = days * DAY_S + (double)rest_ns / NS_PER_S;
	if (total_s < 1 || total_s > LENGTH_MAX_DAYS * DAY_S)
		return err_set(err, ERANGE, "\"%s\" is not from 1s to %dd", text, LENGTH_MAX_DAYS);
	*seconds = llround(total_s);
	return 0;
}

int period_parse_time(const char *text, int64_t *unix_s, struct err *err)
{
	AUTO_FREE char *midnight = xasprintf("%sT00:00:00Z", text);

	if (timestamp_parse(str_of(text), unix_s) || timestamp_parse(str_of(midnight), unix_s))
		return 0;
	return err_set(err, EINVAL, "\"%s\" is not a date or time such as 2026-03-01 or 2026-03-01T09:00:00Z",
	               text);
}
