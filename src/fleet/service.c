#include "fleet/service.h"

#include "base/clock.h"
#include "capacity/fit_report.h"
#include "capacity/summary.h"
#include "cluster/manifest.h"
#include "net/http_server.h"

/* How long readiness waits for a cluster that has sent nothing at all. */
#define FIRST_WORD_NS (2 * NS_PER_S)

static int add_text(const char *text, size_t len, void *body)
{
	return buf_add(body, text, len) ? 0 : -1;
}

/* Takes `document` over. */
static void reply_json(struct http_response *response, json_t *document)
{
	response->content_type = "application/json";
	json_dump_callback(document, add_text, &response->body, JSON_COMPACT | JSON_REAL_PRECISION(10));
	buf_putc(&response->body, '\n');
	json_decref(document);
}

static void refuse(struct http_response *response, struct err *err)
{
	response->status = err->code == ENOENT ? 404 : err->code == E2BIG ? 413 : 400;
	str_defuse(err->text);
	buf_printf(&response->body, "%s\n", err->text);
}

/* The clusters that a request is about: all, or the one that ?cluster= names. */
struct span {
	size_t first, end;
};

static int choose_clusters(const struct sources *sources, const struct http_request *request,
                           struct span *ret, struct err *err)
{
	const char *name = http_query(request, "cluster");

	*ret = (struct span){ 0, sources->count };
	if (!name)
		return 0;
	while (ret->first < sources->count && strcmp(sources->items[ret->first]->name, name) != 0)
		ret->first++;
	if (ret->first == sources->count)
		return err_set(err, ENOENT, "?cluster= names no cluster that is served here");
	ret->end = ret->first + 1;
	return 0;
}

static void get_model(void *ctx, const struct http_request *request, struct http_response *response)
{
	const struct service *service = ctx;
	struct span span;
	struct err err;

	if (choose_clusters(service->sources, request, &span, &err) < 0) {
		refuse(response, &err);
		return;
	}
	json_t *clusters = json_array();
	for (size_t i = span.first; i < span.end; i++) {
		struct source *source = service->sources->items[i];
		const char *why;
		const struct cluster *cluster = source_cluster(source, &why);

		json_array_append_new(clusters, summary_report_json(source->name, cluster, why,
		                                                    service_grades(service, i)));
	}
	reply_json(response, json_pack("{so}", "clusters", clusters));
}

static json_t *fit_everywhere(const struct sources *sources, struct span span,
                              const struct workload *workload)
{
	json_t *report = fit_workload_json(workload);

	for (size_t i = span.first; i < span.end; i++) {
		const char *why;
		const struct cluster *cluster = source_cluster(sources->items[i], &why);
		AUTO_FIT struct fit fit = { 0 };

		if (cluster)
			fit_count(cluster, workload, &fit);
		else
			fit_unknown(why, &fit);
		json_array_append_new(json_object_get(report, "clusters"),
		                      fit_cluster_json(sources->items[i]->name, &fit));
	}
	return report;
}

static int fit_manifest(const struct sources *sources, const struct http_request *request, json_t *reports,
                        struct err *err)
{
	const char *namespace = http_query(request, "namespace") ?: "default";
	AUTO_MANIFEST struct manifest manifest = { 0 };
	struct span span;

	if (!namespace[0] || namespace[strspn(namespace, "abcdefghijklmnopqrstuvwxyz0123456789-")])
		return err_set(err, EINVAL, "?namespace= is not the name of a namespace");
	if (choose_clusters(sources, request, &span, err) < 0 ||
	    manifest_parse(&manifest, "request", request->body, request->body_len, err) < 0 ||
	    manifest_check(&manifest, namespace, err) < 0)
		return -err->code;
	if (manifest.workload_count > SERVICE_MAX_WORKLOADS)
		return err_set(err, E2BIG, "more than %d workloads in one request", SERVICE_MAX_WORKLOADS);
	for (size_t i = 0; i < manifest.count; i++) {
		AUTO_WORKLOAD struct workload workload = { 0 };

		if (!manifest.objects[i].is_workload)
			continue;
		if (manifest_to_workload(&manifest.objects[i], namespace, &workload, err) < 0)
			return -err->code;
		json_array_append_new(reports, fit_everywhere(sources, span, &workload));
	}
	return 0;
}

static void post_fit(void *ctx, const struct http_request *request, struct http_response *response)
{
	struct service *service = ctx;
	int64_t started_ns = clock_mono_ns();
	json_auto_t *reports = json_array();
	struct err err;

	if (fit_manifest(service->sources, request, reports, &err) < 0)
		refuse(response, &err);
	else
		reply_json(response, json_pack("{sO}", "workloads", reports));
	prom_observe(&service->fit_seconds, (double)(clock_mono_ns() - started_ns) / NS_PER_S);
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
	return report;
}

static void get_clusters(void *ctx, const struct http_request *request, struct http_response *response)
{
	const struct sources *sources = ((const struct service *)ctx)->sources;
	json_t *clusters = json_array();

	(void)request;
	for (size_t i = 0; i < sources->count; i++)
		json_array_append_new(clusters, source_json(sources->items[i]));
	reply_json(response, json_pack("{so}", "clusters", clusters));
}

static void get_metrics(void *ctx, const struct http_request *request, struct http_response *response)
{
	(void)request;
	response->content_type = PROM_CONTENT_TYPE;
	service_metrics(ctx, &response->body);
}

static void get_health(void *ctx, const struct http_request *request, struct http_response *response)
{
	(void)ctx, (void)request;
	buf_puts(&response->body, "ok\n");
}

/* A new replica should not get calls that the old one still answers better, but one cluster that is down or
 * slow must not keep the rest out of service. */
static bool worth_waiting_for(const struct service *service, const struct source *source)
{
	struct live_status status = source_status(source);
	int64_t patience_ns = status.objects > 0 ? service->sources->max_age_ns : FIRST_WORD_NS;

	return !status.finished && clock_mono_ns() - service->started_ns < patience_ns;
}

static void get_readiness(void *ctx, const struct http_request *request, struct http_response *response)
{
	const struct service *service = ctx;
	bool any_known = false, waiting = false;

	(void)request;
	for (size_t i = 0; i < service->sources->count; i++) {
		struct source *source = service->sources->items[i];
		const char *why;

		any_known |= source_cluster(source, &why) != NULL;
		waiting |= worth_waiting_for(service, source);
		buf_printf(&response->body, "%s: %s\n", source->name, why ?: "ok");
	}
	response->status = any_known && !waiting ? 200 : 503;
}

int service_start(struct service *service, const char *address, struct http_server **out, struct err *err)
{
	static const struct http_route routes[] = {
		{ "GET", "/model", get_model },       { "POST", "/fit", post_fit },
		{ "GET", "/clusters", get_clusters }, { "GET", "/metrics", get_metrics },
		{ "GET", "/healthz", get_health },    { "GET", "/readyz", get_readiness },
	};
	struct http_server_options options = {
		.address = address,
		.routes = routes,
		.route_count = ARRAY_LEN(routes),
		.ctx = service,
		.max_body_bytes = SERVICE_MAX_BODY_BYTES,
	};

	service->started_ns = clock_mono_ns();
	service->fit_seconds = answer_histogram();
	return http_server_start(service->sources->base, &options, out, err);
}
