/* gleaner savings: what batch work has harvested and what that is worth, over a period or now. */
#include <event2/event.h>
#include <math.h>

#include "base/clock.h"
#include "cli/commands.h"
#include "cli/flags.h"
#include "cli/output.h"
#include "cli/savings_view.h"
#include "kube/client.h"
#include "kube/kubeconfig.h"
#include "savings/csv.h"
#include "savings/live.h"
#include "savings/period.h"
#include "savings/promql.h"
#include "savings/report.h"

#define WEEK_S (INT64_C(7) * 86400)
/* Agents count once a second, so a shorter reading may see no change. */
#define LIVE_MIN_S 2
#define LIVE_DEFAULT_S 5
#define LIVE_MAX_S 300
#define PRICE_MAX 1e9
#define MATCHERS_MAX_BYTES 512

struct request {
	struct prometheus_options prometheus;
	flag_list headers;
	struct buf matchers;
	int64_t length_s, end_unix_s; /* UNSET unless given */

	const char *kubeconfig, *context, *namespace;
	int64_t timeout_ns;

	const char *pool_label;
	struct prices prices;
	enum output_format format;
	bool csv;
};

static int parse_length(const char *value, void *seconds, struct err *err)
{
	return period_parse_length(value, seconds, err);
}

static int parse_end(const char *value, void *unix_s, struct err *err)
{
	return period_parse_time(value, unix_s, err);
}

static int parse_match(const char *value, void *matchers, struct err *err)
{
	return promql_add_matcher(matchers, value, err);
}

static int parse_price(const char *value, void *target, struct err *err)
{
	double *price = target;

	if (!str_to_double(str_trim(str_of(value)), price) || *price < 0 || *price > PRICE_MAX)
		return err_set(err, EINVAL,
		               "\"%s\" is not a price such as 0.03, with no currency sign or comma", value);
	return 0;
}

static int parse_format(const char *value, void *target, struct err *err)
{
	struct request *request = target;

	request->csv = strcmp(value, "csv") == 0;
	if (request->csv || output_format_parse(value, &request->format, err) == 0)
		return 0;
	return err_set(err, EINVAL, "\"%s\" is not table, json, yaml or csv", value);
}

static int read_period(struct request *request, struct sheet *sheet, struct err *err)
{
	AUTO_PROMETHEUS struct prometheus *prometheus = NULL;
	int64_t end_unix_s = request->end_unix_s == UNSET ? clock_wall_ns() / NS_PER_S : request->end_unix_s;
	const struct period period = { end_unix_s - (request->length_s == UNSET ? WEEK_S : request->length_s),
		                       end_unix_s, buf_cstr(&request->matchers), request->pool_label };

	if (request->kubeconfig || request->context || request->namespace)
		return err_set(err, EINVAL,
		               "--kubeconfig, --context and --agent-namespace do not go with --prometheus; "
		               "--match picks one of its clusters");
	request->prometheus.headers = request->headers.at;
	request->prometheus.header_count = request->headers.len;
	request->prometheus.timeout_ns = request->timeout_ns ?: 120 * NS_PER_S;
	int r = prometheus_open(&request->prometheus, &prometheus, err);
	return r < 0 ? r : period_read(prometheus, &period, sheet, err);
}

static int read_live(const struct request *request, struct sheet *sheet, struct err *err)
{
	int64_t length_s = request->length_s == UNSET ? LIVE_DEFAULT_S : request->length_s;
	const struct live_options options = { request->namespace, request->pool_label, length_s * NS_PER_S,
		                              request->timeout_ns ?: 30 * NS_PER_S };
	struct kubeconfig *config = NULL;
	struct kube_client *client = NULL;

	if (request->end_unix_s != UNSET || request->matchers.len || request->headers.len ||
	    request->prometheus.token_file || request->prometheus.ca_file)
		return err_set(err, EINVAL,
		               "--end, --match and the --prometheus- flags need --prometheus URL");
	if (length_s < LIVE_MIN_S || length_s > LIVE_MAX_S)
		return err_set(err, EINVAL,
		               "without --prometheus URL, --period is how long to watch: from %ds to %dm",
		               LIVE_MIN_S, LIVE_MAX_S / 60);
	if (kubeconfig_load(request->kubeconfig, &config, err) < 0)
		return -err->code;
	struct event_base *base = event_base_new();
	int r = kube_client_new(base, config, request->context, &client, err);
	if (r == 0) {
		r = live_read(client, &options, sheet, err);
		kube_client_free(client);
	}
	event_base_free(base);
	kubeconfig_free(config);
	return r;
}

static void warn_of_request(const struct request *request, struct sheet *sheet)
{
	const double *prices = request->prices.per_hour;
	const struct sheet_line *line;
	bool has_pool = false;

	MAP_EACH (line, &sheet->lines)
		has_pool |= line->pool[0] != '\0';
	if (request->pool_label && !has_pool)
		sheet_warn(sheet, "no agent reports the node label \"%s\"", request->pool_label);
	if (isnan(prices[AMOUNT_CPU]) != isnan(prices[AMOUNT_MEMORY]))
		sheet_warn(sheet, "the money leaves out %s",
		           isnan(prices[AMOUNT_CPU]) ? "CPU: there is no --cpu-price"
		                                     : "memory: there is no --memory-price");
}

static int report_savings(struct request *request)
{
	AUTO_SHEET struct sheet sheet = { 0 };
	struct err err;
	size_t index;
	json_t *warning;
	int r = request->prometheus.url ? read_period(request, &sheet, &err)
	                                : read_live(request, &sheet, &err);

	if (r < 0) {
		output_error("%s", err.text);
		return r == -ENODATA ? EXIT_UNDETERMINED : EXIT_ERROR;
	}
	warn_of_request(request, &sheet);
	json_auto_t *report = savings_report(&sheet, &request->prices);
	if (request->csv)
		savings_csv(report, stdout);
	else if (request->format == OUTPUT_TABLE)
		savings_draw(report);
	else if (output_document(request->format, report, &err) < 0)
		return output_error("%s", err.text);
	fflush(stdout);
	json_array_foreach (sheet.warnings, index, warning)
		output_note("%s", json_string_value(warning));
	return sheet.incomplete ? EXIT_UNDETERMINED : EXIT_YES;
}

int cmd_savings(int argc, char **argv)
{
	struct request request = { .matchers = BUF(MATCHERS_MAX_BYTES),
		                   .length_s = UNSET,
		                   .end_unix_s = UNSET,
		                   .prices = { { NAN, NAN } } };
	const struct flag flags[] = {
		{ "prometheus", 0, "URL", "Read a period from this Prometheus, and not the live cluster",
		  .text = &request.prometheus.url },
		{ "period", 0, "TIME", "How long a period, such as 12h or 4w (default 7d; live, 5s)",
		  .parse = parse_length, .target = &request.length_s },
		{ "end", 0, "DATE", "When it ends: a date or an RFC 3339 time (default: now)",
		  .parse = parse_end, .target = &request.end_unix_s },
		{ "cpu-price", 0, "PRICE", "What a core costs for an hour", .parse = parse_price,
		  .target = &request.prices.per_hour[AMOUNT_CPU] },
		{ "memory-price", 0, "PRICE", "What a GiB costs for an hour", .parse = parse_price,
		  .target = &request.prices.per_hour[AMOUNT_MEMORY] },
		{ "pool-label", 0, "KEY", "Group nodes by this label (default: by the pools of the config)",
		  .text = &request.pool_label },
		{ "output", 'o', "FORMAT", "table (default), json, yaml or csv", .parse = parse_format,
		  .target = &request },
		{ "match", 0, "LABEL=VALUE",
		  "Only series with this label, such as cluster=prod; may be repeated", .parse = parse_match,
		  .target = &request.matchers },
		{ "prometheus-token-file", 0, "FILE", "A bearer token for Prometheus",
		  .text = &request.prometheus.token_file },
		{ "prometheus-ca-file", 0, "FILE", "The CA of its certificate (default: the system's)",
		  .text = &request.prometheus.ca_file },
		{ "prometheus-header", 0, "HEADER", "Such as \"X-Scope-OrgID: team\"; may be repeated",
		  .list = &request.headers },
		{ "context", 0, "NAME", "The live cluster (default: the current one)",
		  .text = &request.context },
		{ "kubeconfig", 0, "FILE", "Instead of $KUBECONFIG or ~/.kube/config",
		  .text = &request.kubeconfig },
		{ "agent-namespace", 0, "NAME", "Where the agents' pods are (default: anywhere)",
		  .text = &request.namespace },
		{ "request-timeout", 0, "TIME", "How long to wait for each answer (default 2m; live, 30s)",
		  .duration_ns = &request.timeout_ns },
		{ 0 },
	};
	const struct usage usage = {
		.synopsis = "gleaner savings [flags]",
		.description = "Show the CPU and memory that were requested, used, offered, harvested and\n"
			       "lost to evictions, by node pool and namespace, and what they are worth.\n"
			       "After a dry run it shows which Jobs could move to idle capacity.",
		.examples = "  gleaner savings --cpu-price 0.03 --memory-price 0.004\n"
			    "  gleaner savings --prometheus http://localhost:9090 --period 30d -o csv",
		.flags = { flags },
	};
	int parsed = flags_parse(&usage, argc, argv);
	int status = parsed <= 0 ? flags_exit(parsed) : report_savings(&request);

	free((void *)request.headers.at);
	buf_free(&request.matchers);
	return status;
}
