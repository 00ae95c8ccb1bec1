#include "fleet/service.h"

#include "base/yaml.h"
#include "fleet/report.h"

/* openapi.yaml, which the build turns into an array. */
extern unsigned char fleet_openapi[];
extern unsigned fleet_openapi_len;

static void get_model(void *ctx, const struct http_request *request, struct http_response *response)
{
	struct str advise = str_of(http_query(request, "advise") ?: "false");

	if (advise.len && !str_is(advise, "true") && !str_is(advise, "false"))
		http_refuse(response, 400, "?advise= takes true or false");
	else
		report_start(ctx, str_is(advise, "false") ? &report_model : &report_model_advised,
		             http_query(request, "cluster"), request, response);
}

static void get_why(void *ctx, const struct http_request *request, struct http_response *response)
{
	report_start(ctx, &report_why, http_query(request, "cluster"), request, response);
}

static void post_fit(void *ctx, const struct http_request *request, struct http_response *response)
{
	report_start(ctx, &report_fit, http_query(request, "cluster"), request, response);
}

static json_t *source_json(struct source *source)
{
	int64_t age_ms = source_status(source).age_ns < 0 ? -1 : source_status(source).age_ns / NS_PER_MS;
	const char *why;
	bool known = source_cluster(source, &why) != NULL;
	json_t *report = json_pack("{ss ss sb so}", "name", source->name, "source",
	                           source->is_snapshot ? "snapshot" : "context", "known", known, "ageSeconds",
	                           age_ms < 0 ? json_null() : json_real((double)age_ms / 1000));

	if (!known)
		json_object_set_new(report, "error", json_string(why) ?: json_string("unreadable cause"));
	else if (!source_counted(source, &why))
		json_object_set_new(report, "warning", json_string(why));
	return report;
}

static void get_clusters(void *ctx, const struct http_request *request, struct http_response *response)
{
	const struct sources *sources = ((const struct service *)ctx)->sources;
	json_t *clusters = json_array();

	(void)request;
	for (size_t i = 0; i < sources->count; i++)
		json_array_append_new(clusters, source_json(sources->items[i]));
	response->content_type = "application/json";
	report_json(&response->body, json_pack("{so}", "clusters", clusters));
}

/* The counters are the loop's, so they are read here. The clusters are summed on a thread. */
static void get_metrics(void *ctx, const struct http_request *request, struct http_response *response)
{
	const char *fit_seconds = "gleaner_fleet_fit_duration_seconds";
	struct service *service = ctx;
	struct buf *out = &response->body;

	prom_family(out, fit_seconds, PROM_HISTOGRAM, "Time to answer a POST to /fit.");
	prom_histogram(out, fit_seconds, NULL, &service->fit_seconds);
	estimator_metrics(service->estimator, out);
	workers_metrics(service->workers, out);
	reload_metrics(service->reload, out);
	if (service->karmada)
		karmada_metrics(service->karmada, out);
	report_start(service, &report_metrics, NULL, request, response);
}

static void get_health(void *ctx, const struct http_request *request, struct http_response *response)
{
	(void)ctx, (void)request;
	buf_puts(&response->body, "ok\n");
}

static void get_readiness(void *ctx, const struct http_request *request, struct http_response *response)
{
	const struct service *service = ctx;

	(void)request;
	response->status = readiness_holds(service->readiness) ? 200 : 503;
	if (service->readiness->leaving)
		buf_puts(&response->body, "shutting down\n");
	for (size_t i = 0; i < service->sources->count; i++) {
		struct source *source = service->sources->items[i];
		const char *why;

		source_counted(source, &why);
		AUTO_FREE char *line = xasprintf("%s: %s", source->name, why ?: "ok");
		str_defuse(line);
		buf_printf(&response->body, "%s\n", line);
	}
}

static void get_openapi(void *ctx, const struct http_request *request, struct http_response *response)
{
	AUTO_YAML_DOCS struct yaml_docs docs = { 0 };
	struct err err;

	(void)ctx, (void)request;
	response->content_type = "application/json";
	if (yaml_parse((const char *)fleet_openapi, fleet_openapi_len, "openapi.yaml", &docs, &err) < 0)
		http_refuse(response, 500, err.text);
	else
		report_json(&response->body, json_incref(docs.docs[0].value));
}

int service_start(struct service *service, const char *address, struct http_server **out, struct err *err)
{
	static const struct http_route routes[] = {
		{ "GET", "/model", get_model },       { "POST", "/fit", post_fit },
		{ "GET", "/clusters", get_clusters }, { "GET", "/metrics", get_metrics },
		{ "GET", "/healthz", get_health },    { "GET", "/readyz", get_readiness },
		{ "GET", "/why", get_why },           { "GET", "/openapi.json", get_openapi },
	};
	struct http_server_options options = {
		.address = address,
		.routes = routes,
		.route_count = ARRAY_LEN(routes),
		.ctx = service,
		.max_body_bytes = SERVICE_MAX_BODY_BYTES,
		.max_connections = SERVICE_MAX_CONNECTIONS,
		.json_errors = true,
	};

	service->fit_seconds = answer_histogram();
	return http_server_start(service->sources->base, &options, out, err);
}
