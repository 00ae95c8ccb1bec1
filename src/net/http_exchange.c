/* One request and its answer. */
#include <event2/event.h>
#include <jansson.h>

#include "base/clock.h"
#include "base/mem.h"
#include "net/http_connection.h"

#define MAX_RESPONSE_BYTES ((size_t)64 << 20)
#define PLAIN_TEXT "text/plain; charset=utf-8"
/* Many clients read no answer until they have sent everything, so a body that is up to this many times too
 * large is read, and refused afterwards. */
#define SWALLOWED_BODIES 16

void http_enter(struct http_connection *connection, enum http_stage stage)
{
	struct http_server *server = connection->server;
	int wait_ms = stage == HTTP_IDLE && connection->used ? server->options.keep_alive_ms : 0;

	connection->stage = stage;
	connection->since_ns = clock_mono_ns();
	connection->deadline_ns = connection->since_ns + (wait_ms ?: server->options.timeout_ms) * NS_PER_MS;
	TAILQ_REMOVE(&server->connections, connection, link);
	TAILQ_INSERT_TAIL(&server->connections, connection, link);
}

/* --- Answers. --- */

void http_add_header(struct http_response *response, const char *name, const char *value)
{
	buf_printf(&response->connection->headers, "%s%c%s%c", name, 0, value, 0);
}

void http_refuse(struct http_response *response, int status, const char *cause)
{
	AUTO_FREE char *line = xstrdup(cause);

	str_defuse(line);
	response->status = status;
	response->content_type = PLAIN_TEXT;
	buf_clear(&response->body);
	if (status == MHD_HTTP_TOO_MANY_REQUESTS)
		http_add_header(response, MHD_HTTP_HEADER_RETRY_AFTER, "1");
	if (response->connection->server->options.json_errors) {
		json_auto_t *error = json_pack("{si so}", "status", status, "error",
		                               json_string(line) ?: json_string("the request is not UTF-8"));

		free(line);
		line = json_dumps(error, JSON_COMPACT);
		response->content_type = "application/json";
	}
	buf_printf(&response->body, "%s\n", line);
}

static enum MHD_Result queue_response(struct http_connection *connection)
{
	struct http_response *response = &connection->response;

	if (response->body.overflowed)
		http_refuse(response, MHD_HTTP_INTERNAL_SERVER_ERROR, "the answer is too large");
	struct MHD_Response *raw = MHD_create_response_from_buffer(response->body.len, response->body.at,
	                                                           MHD_RESPMEM_PERSISTENT);
	if (!raw)
		return MHD_NO;
	http_add_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, response->content_type);
	http_add_header(response, "X-Content-Type-Options", "nosniff");
	/* When the server is full, that makes room for a client that waits. */
	if (connection->server->closing ||
	    connection->server->connection_count >= connection->server->options.max_connections)
		http_add_header(response, MHD_HTTP_HEADER_CONNECTION, "close");
	for (const char *name = connection->headers.at, *value;
	     name < connection->headers.at + connection->headers.len; name = value + strlen(value) + 1) {
		value = name + strlen(name) + 1;
		MHD_add_response_header(raw, name, value);
	}
	http_enter(connection, HTTP_ANSWERED);
	connection->unsent_bytes = response->body.len;

	enum MHD_Result result = MHD_queue_response(connection->raw, (unsigned)response->status, raw);
	MHD_destroy_response(raw);
	return result;
}

void http_defer(struct http_response *response, void (*on_gone)(void *ctx), void *ctx)
{
	struct http_connection *connection = response->connection;

	connection->on_gone = on_gone;
	connection->gone_ctx = ctx;
	http_enter(connection, HTTP_DEFERRED);
	MHD_suspend_connection(connection->raw);
}

/* libmicrohttpd then calls http_on_request once more. */
void http_send(struct http_response *response)
{
	struct http_connection *connection = response->connection;

	http_enter(connection, HTTP_ANSWERED);
	MHD_resume_connection(connection->raw);
	event_add(connection->server->again, DELAY(0));
}

void http_abandon(struct http_connection *connection, const char *cause)
{
	connection->on_gone(connection->gone_ctx);
	http_refuse(&connection->response, MHD_HTTP_SERVICE_UNAVAILABLE, cause);
	http_send(&connection->response);
}

/* libmicrohttpd can answer only a whole request, so this one is written by hand. */
void http_drop(struct http_connection *connection, int status, const char *cause)
{
	if (status && connection->stage != HTTP_ANSWERED && !connection->credentials) {
		struct http_response response = { .body = BUF(MAX_RESPONSE_BYTES), .connection = connection };

		http_refuse(&response, status, cause);
		AUTO_FREE char *text = xasprintf("HTTP/1.1 %d %s\r\nConnection: close\r\nContent-Type: "
		                                 "%s\r\nContent-Length: %zu\r\n\r\n%s",
		                                 status, MHD_get_reason_phrase_for((unsigned)status),
		                                 response.content_type, response.body.len, response.body.at);
		send(connection->fd, text, strlen(text), MSG_DONTWAIT | MSG_NOSIGNAL);
		buf_free(&response.body);
	}
	connection->dropped = true;
	shutdown(connection->fd, SHUT_RDWR);
}

/* --- Requests. --- */

const char *http_query(const struct http_request *request, const char *name)
{
	for (size_t i = 0; i < request->parameter_count; i++)
		if (strcmp(request->parameters[i].name, name) == 0)
			return request->parameters[i].value;
	return NULL;
}

struct query {
	struct http_parameter parameters[HTTP_MAX_PARAMETERS];
	size_t count;
	const char *fault;
};

static enum MHD_Result add_parameter(void *ctx, enum MHD_ValueKind kind, const char *name, size_t name_len,
                                     const char *value, size_t value_len)
{
	struct query *query = ctx;

	(void)kind;
	value = value ?: "";
	if (name_len == 0 || strlen(name) != name_len || strlen(value) != value_len)
		query->fault = "the query must be NAME=VALUE pairs joined by &";
	else if (query->count == HTTP_MAX_PARAMETERS)
		query->fault = "the query has too many parameters";
	else
		query->parameters[query->count++] = (struct http_parameter){ name, value };
	return query->fault ? MHD_NO : MHD_YES;
}

static const char *header(const struct http_connection *connection, const char *name)
{
	return MHD_lookup_connection_value(connection->raw, MHD_HEADER_KIND, name);
}

static void dispatch(struct http_connection *connection, const char *path, const char *method)
{
	const struct http_server_options *options = &connection->server->options;
	const struct http_route *route = options->routes, *end = route + options->route_count;
	struct http_response *response = &connection->response;
	struct query query = { .count = 0 };

	while (route < end && strcmp(route->path, path) != 0)
		route++;
	MHD_get_connection_values_n(connection->raw, MHD_GET_ARGUMENT_KIND, add_parameter, &query);
	if (route == end) {
		http_refuse(response, MHD_HTTP_NOT_FOUND, "not found");
	} else if (strcmp(route->method, strcmp(method, "HEAD") == 0 ? "GET" : method) != 0) {
		http_add_header(response, MHD_HTTP_HEADER_ALLOW, route->method);
		http_refuse(response, MHD_HTTP_METHOD_NOT_ALLOWED, "method not allowed");
	} else if (query.fault) {
		http_refuse(response, MHD_HTTP_BAD_REQUEST, query.fault);
	} else {
		const struct http_request request = { route->path,          buf_cstr(&connection->body),
			                              connection->body.len, query.parameters,
			                              query.count,          header(connection, "Accept") };

		route->handle(options->ctx, &request, response);
	}
}

static void release_body(struct http_connection *connection)
{
	connection->server->buffered_bytes -= connection->body.len;
	buf_free(&connection->body);
}

static enum MHD_Result refuse_size(struct http_connection *connection)
{
	AUTO_FREE char *cause = xasprintf("the body is over the limit of %zu bytes",
	                                  connection->server->options.max_body_bytes);

	http_refuse(&connection->response, MHD_HTTP_CONTENT_TOO_LARGE, cause);
	return queue_response(connection);
}

static enum MHD_Result begin_request(struct http_connection *connection)
{
	size_t limit_bytes = connection->server->options.max_body_bytes;
	int64_t announced_bytes = 0;

	http_enter(connection, HTTP_RECEIVING);
	connection->body = BUF(limit_bytes);
	connection->received_bytes = 0;
	connection->crowded_out = false;
	connection->response =
		(struct http_response){ MHD_HTTP_OK, PLAIN_TEXT, BUF(MAX_RESPONSE_BYTES), connection };
	connection->headers = BUF(HTTP_MAX_HEADER_BYTES);

	if (MHD_get_connection_info(connection->raw, MHD_CONNECTION_INFO_REQUEST_HEADER_SIZE)->header_size >
	    HTTP_MAX_HEADER_BYTES) {
		http_refuse(&connection->response, MHD_HTTP_REQUEST_HEADER_FIELDS_TOO_LARGE,
		            "the headers are over the limit of 16 KiB");
		return queue_response(connection);
	}
	str_to_int(str_of(header(connection, MHD_HTTP_HEADER_CONTENT_LENGTH)), &announced_bytes);
	if ((size_t)announced_bytes >
	    limit_bytes * (header(connection, MHD_HTTP_HEADER_EXPECT) ? 1 : SWALLOWED_BODIES))
		return refuse_size(connection);
	if (limit_bytes == 0 && header(connection, MHD_HTTP_HEADER_TRANSFER_ENCODING))
		return refuse_size(connection);
	return MHD_YES;
}

static void receive(struct http_connection *connection, const char *data, size_t len)
{
	struct http_server *server = connection->server;
	size_t limit_bytes = server->options.max_body_bytes;

	connection->received_bytes += len;
	connection->crowded_out |= server->buffered_bytes + len > HTTP_BUFFERED_BODIES * limit_bytes;
	if (!connection->crowded_out && connection->received_bytes <= limit_bytes &&
	    buf_add(&connection->body, data, len))
		server->buffered_bytes += len;
	else
		release_body(connection);
	if (connection->received_bytes > SWALLOWED_BODIES * limit_bytes)
		http_drop(connection, MHD_HTTP_CONTENT_TOO_LARGE, "the body is too large");
}

static enum MHD_Result end_request(struct http_connection *connection, const char *path, const char *method)
{
	if (connection->received_bytes > connection->server->options.max_body_bytes)
		return refuse_size(connection);
	if (connection->crowded_out)
		http_refuse(&connection->response, MHD_HTTP_TOO_MANY_REQUESTS,
		            "too many bytes of requests are arriving at once");
	else
		dispatch(connection, path, method);
	release_body(connection);
	return connection->stage == HTTP_RECEIVING ? queue_response(connection) : MHD_YES;
}

static struct http_connection *connection_of(struct MHD_Connection *raw)
{
	return MHD_get_connection_info(raw, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
}

enum MHD_Result http_on_request(void *ctx, struct MHD_Connection *raw, const char *path, const char *method,
                                const char *version, const char *data, size_t *data_len, void **request_ctx)
{
	struct http_connection *connection = connection_of(raw);

	(void)ctx, (void)version, (void)request_ctx;
	if (connection->dropped)
		return MHD_NO;
	if (connection->stage == HTTP_IDLE)
		return begin_request(connection);
	if (connection->stage == HTTP_ANSWERED)
		return queue_response(connection);
	if (*data_len == 0)
		return end_request(connection, path, method);
	receive(connection, data, *data_len);
	*data_len = 0;
	return MHD_YES;
}

void http_on_completed(void *ctx, struct MHD_Connection *raw, void **request_ctx,
                       enum MHD_RequestTerminationCode why)
{
	struct http_connection *connection = connection_of(raw);

	(void)ctx, (void)request_ctx, (void)why;
	release_body(connection);
	buf_free(&connection->response.body);
	buf_free(&connection->headers);
	connection->unsent_bytes = 0;
	connection->used = true;
	http_enter(connection, HTTP_IDLE);
}
