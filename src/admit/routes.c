/* Reviews over HTTPS; metrics and probes over plain HTTP, on a port of their own. */
#include "admit/outbox.h"
#include "admit/webhook.h"
#include "base/clock.h"
#include "base/log.h"
#include "kube/client.h"
#include "net/http_server.h"

#define MAX_REVIEW_BYTES (1 << 20)
/* The API server opens one for each review that is in flight. */
#define MAX_CONNECTIONS 512
#define REQUEST_TIMEOUT_MS 2000
/* Longer than the API server keeps an idle connection, so that we never close one that it is about to use. */
#define KEEP_ALIVE_MS 120000

static const double review_bounds_s[] = { 0.0001, 0.00025, 0.0005, 0.001, 0.002, 0.005, 0.01, 0.05, 0.25, 1 };

static void answer(struct webhook *webhook, enum review_scope scope, const struct http_request *request,
                   struct http_response *response)
{
	struct review review = { &webhook->reviewer, scope, webhook_why_unknown(webhook), moment_now() };
	struct err err;

	if (review_answer(&review, (struct str){ request->body, request->body_len }, &response->body, &err) <
	    0) {
		webhook->malformed++;
		response->status = 400;
		buf_printf(&response->body, "%s\n", err.text);
		return;
	}
	response->content_type = "application/json";
	prom_observe(&webhook->review_seconds, (double)(clock_mono_ns() - review.now.mono_ns) / NS_PER_S);
}

static void serve_namespace(void *ctx, const struct http_request *request, struct http_response *response)
{
	answer(ctx, SCOPE_NAMESPACE, request, response);
}

static void serve_workload(void *ctx, const struct http_request *request, struct http_response *response)
{
	answer(ctx, SCOPE_WORKLOAD, request, response);
}

static void serve_warn(void *ctx, const struct http_request *request, struct http_response *response)
{
	answer(ctx, SCOPE_WARN, request, response);
}

static void serve_health(void *ctx, const struct http_request *request, struct http_response *response)
{
	(void)ctx, (void)request;
	buf_puts(&response->body, "ok\n");
}

static void serve_readiness(void *ctx, const struct http_request *request, struct http_response *response)
{
	const char *why = webhook_why_unknown(ctx);

	(void)request;
	response->status = why ? 503 : 200;
	buf_printf(&response->body, "%s\n", why ?: "ok");
}

static int64_t waiting_pods(const struct census *census)
{
	const struct batch_pod *pod;
	int64_t count = 0;

	TAILQ_FOREACH(pod, &census->waiting, link)
	count += pod->waiter != NULL;
	return count;
}

static void serve_metrics(void *ctx, const struct http_request *request, struct http_response *response)
{
	struct webhook *webhook = ctx;
	struct outbox_counts sent = outbox_counts(webhook->outbox);
	struct buf *out = &response->body;
	const struct {
		const char *name;
		enum prom_type type;
		const char *help;
		int64_t value;
	} plain[] = {
		{ "gleaner_admit_ready", PROM_GAUGE, "1 while the view of the cluster is current.",
		  !webhook_why_unknown(webhook) },
		{ "gleaner_admit_malformed_requests_total", PROM_COUNTER,
		  "Requests that were not an AdmissionReview.", webhook->malformed },
		{ "gleaner_admit_waiting_pods", PROM_GAUGE, "Converted pods that no node has room for.",
		  waiting_pods(&webhook->census) },
		{ "gleaner_admit_replaced_pods_total", PROM_COUNTER,
		  "Pods that this replica evicted for waiting too long.", sent.evictions },
		{ "gleaner_admit_api_failures_total", PROM_COUNTER,
		  "Events and evictions that the API server did not take.", sent.failures },
		{ "gleaner_admit_dropped_events_total", PROM_COUNTER,
		  "Events that were not sent, as too many were waiting.", sent.dropped },
		{ "gleaner_admit_ledger_entries", PROM_GAUGE, "Evictions and waits that are remembered.",
		  (int64_t)webhook->census.ledger.entries.len },
		{ "gleaner_admit_certificate_expiry_timestamp_seconds", PROM_GAUGE,
		  "When the serving certificate expires.", tls_expiry_unix_s(webhook->tls) },
	};

	(void)request;
	response->content_type = PROM_CONTENT_TYPE;
	for (size_t i = 0; i < ARRAY_LEN(plain); i++) {
		prom_family(out, plain[i].name, plain[i].type, plain[i].help);
		prom_int(out, plain[i].name, NULL, plain[i].value);
	}
	prom_family(out, "gleaner_admit_pod_reviews_total", PROM_COUNTER,
	            "Reviews of new pods, by what became of the pod.");
	for (enum pod_result result = 0; result < POD_RESULTS; result++)
		prom_int(out, "gleaner_admit_pod_reviews_total",
		         PROM_LABELS("result", pod_result_names[result]), webhook->reviewer.pods[result]);
	prom_family(out, "gleaner_admit_review_duration_seconds", PROM_HISTOGRAM,
	            "From a whole request to its answer.");
	prom_histogram(out, "gleaner_admit_review_duration_seconds", NULL, &webhook->review_seconds);
}

static const struct http_route review_routes[] = {
	{ "POST", "/mutate/namespace", serve_namespace },
	{ "POST", "/mutate/workload", serve_workload },
	{ "POST", "/warn", serve_warn },
};

static const struct http_route plain_routes[] = {
	{ "GET", "/healthz", serve_health },
	{ "GET", "/readyz", serve_readiness },
	{ "GET", "/metrics", serve_metrics },
};

int webhook_listen(struct webhook *webhook, struct err *err)
{
	struct event_base *base = kube_client_base(webhook->client);

	webhook->review_seconds = (struct prom_histogram){ review_bounds_s, ARRAY_LEN(review_bounds_s) };
	if (tls_server_new(&webhook->options.tls, TLS_HTTP1, &webhook->tls, err) < 0)
		return -err->code;

	const struct http_server_options plain = { webhook->options.http_listen, plain_routes,
		                                   ARRAY_LEN(plain_routes), webhook };
	const struct http_server_options reviews = {
		.address = webhook->options.listen,
		.routes = review_routes,
		.route_count = ARRAY_LEN(review_routes),
		.ctx = webhook,
		.max_body_bytes = MAX_REVIEW_BYTES,
		.max_connections = MAX_CONNECTIONS,
		.timeout_ms = REQUEST_TIMEOUT_MS,
		.keep_alive_ms = KEEP_ALIVE_MS,
		.tls = webhook->tls,
	};
	if (http_server_start(base, &reviews, &webhook->https, err) < 0 ||
	    http_server_start(base, &plain, &webhook->http, err) < 0)
		return -err->code;
	log_info("serving reviews on %s, and metrics on %s", http_server_address(webhook->https),
	         http_server_address(webhook->http));
	return 0;
}
