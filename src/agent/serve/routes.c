#include "agent/serve/routes.h"

#include "agent/collect/audit.h"
#include "agent/serve/metrics.h"
#include "agent/serve/parts.h"
#include "agent/serve/readiness.h"
#include "agent/serve/status.h"
#include "base/json_text.h"
#include "base/prom.h"

static void serve_metrics(void *ctx, const struct http_request *request, struct http_response *response)
{
	response->content_type = PROM_CONTENT_TYPE;
	if (strcmp(request->path, "/internal-metrics") != 0)
		metrics_external(ctx, &response->body);
	if (strcmp(request->path, "/external-metrics") != 0)
		metrics_internal(ctx, &response->body);
}

/* It is served from the loop, so any answer shows that the loop turns. */
static void serve_health(void *ctx, const struct http_request *request, struct http_response *response)
{
	(void)ctx, (void)request;
	buf_puts(&response->body, "ok\n");
}

static void serve_readiness(void *ctx, const struct http_request *request, struct http_response *response)
{
	json_t *missing = parts_missing(ctx);
	size_t index;
	json_t *line;

	json_array_foreach (missing, index, line)
		buf_printf(&response->body, "%s\n", json_string_value(line));
	if (json_array_size(missing))
		response->status = 503;
	else
		serve_health(ctx, request, response);
	json_decref(missing);
}

static void serve_status(void *ctx, const struct http_request *request, struct http_response *response)
{
	json_auto_t *status = status_json(ctx);

	(void)request;
	response->content_type = "application/json";
	if (json_print(&response->body, status, JSON_COMPACT | JSON_REAL_PRECISION(15)))
		buf_putc(&response->body, '\n');
	else
		http_refuse(response, 500, "the status cannot be written as JSON");
}

static void serve_events(void *ctx, const struct http_request *request, struct http_response *response)
{
	const struct parts *parts = ctx;

	audit_serve(parts->context, parts->started_unix_s, request, response);
}

int routes_start(const struct parts *parts, struct http_server **out, struct err *err)
{
	static const struct http_route routes[] = {
		{ "GET", "/metrics", serve_metrics },
		{ "GET", "/external-metrics", serve_metrics },
		{ "GET", "/internal-metrics", serve_metrics },
		{ "GET", "/healthz", serve_health },
		{ "GET", "/readyz", serve_readiness },
		{ "GET", "/status", serve_status },
		{ "GET", "/events", serve_events },
	};
	struct http_server_options options = { parts->context->options->listen, routes, ARRAY_LEN(routes),
		                               (void *)parts };

	return http_server_start(parts->context->base, &options, out, err);
}
