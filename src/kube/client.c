/* A call's life: credentials, attempts, deadlines, and its end. Every change of state happens in on_step,
 * which runs from the loop and never inside libcurl, so callbacks are free to start and cancel calls. */
#include "kube/client.h"

#include <event2/event.h>
#include <sys/queue.h>

#include "base/clock.h"
#include "kube/auth.h"
#include "kube/pool.h"
#include "kube/status.h"
#include "kube/transfer.h"

#define DEFAULT_TIMEOUT_MS 30000
#define DEFAULT_MAX_BODY_BYTES ((size_t)4 << 20)
#define MAX_REFUSAL_BYTES ((size_t)64 << 10)

struct kube_client {
	struct event_base *base;
	struct kube_endpoint endpoint;
	struct kube_auth auth;
	struct kube_pool *pool; /* for new calls; NULL until one needs it */
	LIST_HEAD(, kube_call) calls;
	bool read_only;
};

struct kube_call {
	LIST_ENTRY(kube_call) link;
	struct kube_client *client;
	struct kube_request request;
	VEC(char *) strings; /* that the request points to */
	struct event *step;
	int64_t deadline_ns, not_before_ns;
	bool cancelled, reauthenticated, withheld;

	/* The current attempt. */
	struct kube_transfer transfer;
	struct kube_pool *pool; /* NULL between attempts */
	int64_t auth_generation, began_ns, heard_ns;
	bool ended;
	CURLcode result;
	int status;
	struct buf body;
	struct err failure; /* why we broke it off */
};

static bool succeeded(int status)
{
	return status >= 200 && status < 300;
}

static void wake(struct kube_call *call)
{
	event_active(call->step, EV_TIMEOUT, 0);
}

static size_t on_header(const char *line, size_t size, size_t count, void *arg)
{
	struct kube_call *call = arg;
	long status = 0;

	call->heard_ns = clock_mono_ns();
	if (call->request.warnings && !call->cancelled && count > 8 && strncasecmp(line, "warning:", 8) == 0)
		buf_add(call->request.warnings, line + 8, count - 8);
	if (count > 2 || (count > 0 && *line != '\r' && *line != '\n') || call->status)
		return size * count;
	curl_easy_getinfo(call->transfer.curl, CURLINFO_RESPONSE_CODE, &status);
	call->status = status >= 200 ? (int)status : 0;
	if (succeeded(call->status) && call->request.on_open && !call->cancelled)
		call->request.on_open(call->request.ctx);
	return size * count;
}

static void take_body(struct kube_call *call, const char *data, size_t len)
{
	if (!succeeded(call->status))
		buf_add(&call->body, data, MIN(len, MAX_REFUSAL_BYTES - call->body.len));
	else if (call->request.on_data) {
		struct err err = { 0 };
		int rc = call->request.on_data(call->request.ctx, data, len, &err);
		if (rc < 0)
			err_set(&call->failure, -rc, "%s", err.text);
	} else if (len > call->request.max_body_bytes - call->body.len)
		err_set(&call->failure, EFBIG, "the answer is over the limit of %zu bytes",
		        call->request.max_body_bytes);
	else
		buf_add(&call->body, data, len);
}

/* Never refuses data: libcurl would close the connection, under the other calls that share it. */
static size_t on_body(const char *data, size_t size, size_t count, void *arg)
{
	struct kube_call *call = arg;

	call->heard_ns = clock_mono_ns();
	if (!call->cancelled && !call->failure.code)
		take_body(call, data, size * count);
	if (call->failure.code)
		wake(call);
	return size * count;
}

static void on_transfer_done(void *private, CURLcode result)
{
	struct kube_call *call = private;

	call->ended = true;
	call->result = result;
	wake(call);
}

static void begin_attempt(struct kube_call *call)
{
	struct kube_client *client = call->client;

	kube_transfer_open(&call->transfer, &client->endpoint, &call->request);
	CURL *curl = call->transfer.curl;
	curl_easy_setopt(curl, CURLOPT_PRIVATE, call);
	curl_easy_setopt(curl, CURLOPT_HEADERFUNCTION, on_header);
	curl_easy_setopt(curl, CURLOPT_HEADERDATA, call);
	curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_body);
	curl_easy_setopt(curl, CURLOPT_WRITEDATA, call);
	call->auth_generation = client->auth.generation;
	call->began_ns = call->heard_ns = clock_mono_ns();

	/* Another host is asked seldom, so its connection is not kept. */
	bool shared = !call->request.server && !call->request.bulk;
	call->pool = shared && client->pool ? client->pool : kube_pool_new(client->base, on_transfer_done);
	kube_pool_add(call->pool, curl);
	if (shared)
		client->pool = call->pool;
	else
		kube_pool_release(call->pool);
}

static void end_attempt(struct kube_call *call)
{
	if (call->pool)
		kube_pool_remove(TAKE(call->pool), call->transfer.curl);
	kube_transfer_close(&call->transfer);
	buf_free(&call->body);
	call->ended = false;
	call->status = 0;
}

/* Later calls get a new connection. The old one closes when its last call has ended. */
static void distrust_connection(struct kube_call *call)
{
	if (call->pool == call->client->pool)
		kube_pool_release(TAKE(call->client->pool));
}

static void call_free(struct kube_call *call)
{
	end_attempt(call);
	LIST_REMOVE(call, link);
	event_free(call->step);
	VEC_EACH (string, &call->strings)
		free(*string);
	free(call->strings.at);
	free(call);
}

static void finish(struct kube_call *call, struct kube_status *outcome)
{
	static const char padding[JV_PADDING];
	struct kube_response response = { .error = -outcome->err.code,
		                          .status = call->status,
		                          .reason = outcome->reason,
		                          .message = outcome->err.text,
		                          .retry_after_s = outcome->retry_after_s,
		                          .body_len = call->body.len };

	str_defuse(outcome->err.text);
	buf_add(&call->body, padding, sizeof(padding));
	response.body = call->body.at;
	if (call->request.on_done)
		call->request.on_done(call->request.ctx, &response);
	call_free(call);
}

static bool should_retry(struct kube_call *call, const struct kube_status *outcome)
{
	if (call->status == 401 && !call->request.server) {
		/* A connection keeps the certificate that it began with. */
		distrust_connection(call);
		if (call->reauthenticated)
			return false;
		call->reauthenticated = true;
		return kube_auth_refused(&call->client->auth, call->auth_generation);
	}
	call->not_before_ns = clock_mono_ns() + outcome->retry_after_s * NS_PER_S;
	return (call->status == 429 || call->status >= 500) && outcome->retry_after_s > 0 &&
	       call->not_before_ns < call->deadline_ns && call->request.retries-- > 0;
}

static void conclude_attempt(struct kube_call *call)
{
	struct kube_status outcome = { .err = call->failure };
	curl_off_t retry_after_s = 0;

	if (call->status && !succeeded(call->status)) {
		kube_status_parse(call->status, buf_str(&call->body), &outcome);
		curl_easy_getinfo(call->transfer.curl, CURLINFO_RETRY_AFTER, &retry_after_s);
		if (retry_after_s > 0)
			outcome.retry_after_s = (int)MIN(retry_after_s, KUBE_MAX_RETRY_AFTER_S);
		if (should_retry(call, &outcome)) {
			end_attempt(call);
			wake(call);
			return;
		}
	} else if (!outcome.err.code && (call->result != CURLE_OK || !call->status)) {
		kube_transfer_failure(&call->transfer,
		                      call->result != CURLE_OK ? call->result : CURLE_GOT_NOTHING,
		                      &outcome.err);
		distrust_connection(call);
	}
	finish(call, &outcome);
}

static int64_t expiry_ns(const struct kube_call *call)
{
	if (!call->pool || call->request.idle_timeout_ms == 0)
		return call->deadline_ns;
	return MIN(call->deadline_ns, call->heard_ns + call->request.idle_timeout_ms * NS_PER_MS);
}

/* If a connection has said nothing to anyone while this call waited, the watches on it are deaf too. They
 * must not pass for current while the next call gets through on a new one. */
static void abandon_if_silent(const struct kube_call *call)
{
	struct kube_call *other;

	if (!call->pool || call->heard_ns != call->began_ns)
		return;
	LIST_FOREACH(other, &call->client->calls, link)
	if (other->pool == call->pool && other->status && other->heard_ns > call->began_ns)
		return;
	LIST_FOREACH(other, &call->client->calls, link)
	{
		if (other != call && other->pool == call->pool && other->status && !other->ended) {
			err_set(&other->failure, ETIMEDOUT, "the connection has gone silent");
			wake(other);
		}
	}
}

static void time_out(struct kube_call *call, int64_t now_ns)
{
	struct kube_status outcome = { 0 };

	if (now_ns < call->deadline_ns)
		err_set(&outcome.err, ETIMEDOUT, "the server was silent for %g s",
		        (double)call->request.idle_timeout_ms / 1000);
	else
		err_set(&outcome.err, ETIMEDOUT, "no %s within %g s",
		        !call->pool && call->client->auth.running ? "credentials from the plugin"
		        : call->status                            ? "whole answer"
		                                                  : "answer",
		        (double)call->request.timeout_ms / 1000);
	abandon_if_silent(call);
	distrust_connection(call);
	finish(call, &outcome);
}

static void on_step(evutil_socket_t fd, short what, void *arg)
{
	struct kube_call *call = arg;
	struct kube_status outcome = { 0 };
	int64_t now_ns = clock_mono_ns();

	(void)fd, (void)what;
	if (call->cancelled) {
		call_free(call);
		return;
	}
	if (call->withheld) {
		finish(call, &outcome);
		return;
	}
	if (call->ended || call->failure.code) {
		conclude_attempt(call);
		return;
	}
	if (now_ns >= expiry_ns(call)) {
		time_out(call, now_ns);
		return;
	}
	if (!call->pool && now_ns >= call->not_before_ns) {
		int rc = kube_auth_refresh(&call->client->auth, &outcome.err);
		if (rc == 0) {
			begin_attempt(call);
		} else if (rc != -EINPROGRESS) {
			finish(call, &outcome);
			return;
		} else if (call->client->auth.queued || kube_plugin_prompts(&call->client->endpoint.exec)) {
			/* A person may be logging in, or other plugins come first; the clock starts again
			 * afterwards. */
			call->deadline_ns = INT64_MAX;
		}
	}
	int64_t next_ns = now_ns < call->not_before_ns ? call->not_before_ns : expiry_ns(call);
	if (next_ns != INT64_MAX)
		event_add(call->step, DELAY(next_ns - now_ns));
}

static void on_auth_settled(void *ctx)
{
	struct kube_client *client = ctx;

	for (struct kube_call *call = LIST_FIRST(&client->calls); call; call = LIST_NEXT(call, link)) {
		if (call->deadline_ns == INT64_MAX)
			call->deadline_ns = clock_mono_ns() + call->request.timeout_ms * NS_PER_MS;
		wake(call);
	}
}

static void keep(struct kube_call *call, const char **text, size_t len)
{
	if (*text)
		*text = *VEC_PUSH(&call->strings) = str_dup((struct str){ *text, len ?: strlen(*text) });
}

void kube_client_set_read_only(struct kube_client *client, bool read_only)
{
	client->read_only = read_only;
}

struct kube_call *kube_send(struct kube_client *client, const struct kube_request *request)
{
	struct kube_call *call = xcalloc(1, sizeof(*call));
	struct kube_request *own = &call->request;

	*own = *request;
	own->body_len = own->body ? own->body_len ?: strlen(own->body) : 0;
	own->timeout_ms = own->timeout_ms ?: DEFAULT_TIMEOUT_MS;
	own->max_body_bytes = own->max_body_bytes ?: DEFAULT_MAX_BODY_BYTES;
	keep(call, &own->method, 0);
	keep(call, &own->path, 0);
	keep(call, &own->body, own->body_len);
	keep(call, &own->content_type, 0);
	keep(call, &own->accept, 0);
	keep(call, &own->server, 0);
	keep(call, &own->server_pinned_key, 0);
	call->client = client;
	call->withheld = client->read_only && own->method && strcmp(own->method, "GET") != 0;
	call->body = BUF(MAX(own->max_body_bytes, MAX_REFUSAL_BYTES) + JV_PADDING);
	call->deadline_ns = clock_mono_ns() + own->timeout_ms * NS_PER_MS;
	call->step = evtimer_new(client->base, on_step, call);
	LIST_INSERT_HEAD(&client->calls, call, link);
	wake(call);
	return call;
}

void kube_cancel(struct kube_call *call)
{
	if (!call)
		return;
	call->cancelled = true;
	wake(call);
}

int kube_client_new(struct event_base *base, const struct kubeconfig *config, const char *context,
                    struct kube_client **out, struct err *err)
{
	AUTO_FREE struct kube_client *client = xcalloc(1, sizeof(*client));
	int rc = kube_endpoint_resolve(config, context, &client->endpoint, err);

	if (rc < 0)
		return rc;
	if (curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK) {
		kube_endpoint_clear(&client->endpoint);
		return err_set(err, EIO, "libcurl failed to start");
	}
	client->base = base;
	client->auth = (struct kube_auth){ base, &client->endpoint, on_auth_settled, client };
	*out = TAKE(client);
	return 0;
}

int kube_client_open(struct event_base *base, const char *path, struct kube_client **out, struct err *err)
{
	struct kubeconfig *config = NULL;
	int rc = kubeconfig_load(path, &config, err);

	if (rc == 0)
		rc = kube_client_new(base, config, NULL, out, err);
	kubeconfig_free(config);
	return rc;
}

void kube_client_free(struct kube_client *client)
{
	if (!client)
		return;
	for (struct kube_call *call = LIST_FIRST(&client->calls), *next; call; call = next) {
		next = LIST_NEXT(call, link);
		call->cancelled = true;
		call_free(call);
	}
	kube_pool_release(client->pool);
	kube_auth_clear(&client->auth);
	kube_endpoint_clear(&client->endpoint);
	free(client);
}

struct event_base *kube_client_base(const struct kube_client *client)
{
	return client->base;
}

const char *kube_client_server(const struct kube_client *client)
{
	return client->endpoint.server;
}

const char *kube_client_namespace(const struct kube_client *client)
{
	return client->endpoint.namespace;
}
