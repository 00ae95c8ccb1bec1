/* libevent speaks HTTP. What it lacks is here: a cap on connections, deadlines that a trickle of bytes does
 * not renew, and bounds on what one connection may buffer. */
#include "net/http_server.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/bufferevent_ssl.h>
#include <event2/event.h>
#include <event2/http.h>
#include <event2/keyvalq_struct.h>
#include <event2/listener.h>
#include <sys/queue.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/mem.h"
#include "net/listen.h"
#include "net/tls.h"

#define DEFAULT_MAX_CONNECTIONS 32
#define DEFAULT_TIMEOUT_MS 10000
#define MAX_RESPONSE_BYTES ((size_t)64 << 20)
/* Of earlier answers that their clients have not read, beyond what the kernel holds. */
#define MAX_UNSENT_BYTES ((size_t)2 << 20)
#define PLAIN_TEXT "text/plain; charset=utf-8"

struct connection {
	TAILQ_ENTRY(connection) link;
	struct http_server *server;
	struct bufferevent *socket;
	struct evhttp_connection *http;
	struct evbuffer_cb_entry *input_watch;
	int64_t deadline_ns;
};

struct http_server {
	struct http_server_options options;
	char address[LISTEN_ADDRESS_SIZE];
	struct evhttp *http;
	struct evconnlistener *listener;
	struct event *sweep, *adopt;
	struct bufferevent *accepted;         /* until it is adopted */
	TAILQ_HEAD(, connection) connections; /* the longest without progress first */
	int connection_count;
};

const char *http_query(const struct http_request *request, const char *name)
{
	return evhttp_find_header(request->query, name);
}

void http_add_header(struct http_response *response, const char *name, const char *value)
{
	evhttp_add_header(response->headers, name, value);
}

static void on_close(struct evhttp_connection *http, void *arg)
{
	struct connection *connection = arg;

	(void)http;
	evbuffer_remove_cb_entry(bufferevent_get_input(connection->socket), connection->input_watch);
	TAILQ_REMOVE(&connection->server->connections, connection, link);
	connection->server->connection_count--;
	free(connection);
}

static void renew(struct connection *connection, int for_ms)
{
	struct http_server *server = connection->server;

	connection->deadline_ns = clock_mono_ns() + for_ms * NS_PER_MS;
	TAILQ_REMOVE(&server->connections, connection, link);
	TAILQ_INSERT_TAIL(&server->connections, connection, link);
}

static void on_sweep(evutil_socket_t fd, short what, void *arg)
{
	struct http_server *server = arg;
	int64_t now_ns = clock_mono_ns();

	(void)fd, (void)what;
	for (struct connection *at = TAILQ_FIRST(&server->connections), *next; at; at = next) {
		next = TAILQ_NEXT(at, link);
		if (at->deadline_ns <= now_ns)
			evhttp_connection_free(at->http);
	}
	if (!server->accepted)
		evconnlistener_enable(server->listener);
}

/* libevent keeps reading while it writes an answer, and while it looks for the end of a chunk's size. */
static void on_input(struct evbuffer *input, const struct evbuffer_cb_info *change, void *arg)
{
	struct connection *connection = arg;
	struct http_server *server = connection->server;

	/* The first byte of a request ends the wait between requests. */
	if (change->n_added)
		connection->deadline_ns = MIN(connection->deadline_ns,
		                              clock_mono_ns() + server->options.timeout_ms * NS_PER_MS);
	if (change->n_added &&
	    evbuffer_get_length(input) > server->options.max_body_bytes + (size_t)2 * HTTP_MAX_HEADER_BYTES) {
		connection->deadline_ns = 0;
		event_active(server->sweep, EV_TIMEOUT, 0);
	}
}

static struct bufferevent *new_socket(struct event_base *base, struct tls_server *tls)
{
	if (!tls)
		return bufferevent_socket_new(base, -1, BEV_OPT_CLOSE_ON_FREE);
	SSL *ssl = tls_accept(tls, -1);
	return ssl ? bufferevent_openssl_socket_new(base, -1, ssl, BUFFEREVENT_SSL_ACCEPTING,
	                                            BEV_OPT_CLOSE_ON_FREE)
	           : NULL;
}

/* libevent has no hook for a new connection, except this one from before it exists. Accepting pauses until
 * on_adopt has run, so a flood of connections gets one a turn of the loop. */
static struct bufferevent *on_accept(struct event_base *base, void *arg)
{
	struct http_server *server = arg;

	server->accepted = new_socket(base, server->options.tls);
	if (!server->accepted)
		abort();
	bufferevent_incref(server->accepted);
	evconnlistener_disable(server->listener);
	event_active(server->adopt, EV_TIMEOUT, 0);
	return server->accepted;
}

static void track(struct http_server *server, struct bufferevent *socket, struct evhttp_connection *http)
{
	struct connection *connection = xcalloc(1, sizeof(*connection));

	if (server->connection_count == server->options.max_connections)
		evhttp_connection_free(TAILQ_FIRST(&server->connections)->http);
	*connection = (struct connection){ .server = server, .socket = socket, .http = http };
	connection->input_watch = evbuffer_add_cb(bufferevent_get_input(socket), on_input, connection);
	evhttp_connection_set_closecb(http, on_close, connection);
	TAILQ_INSERT_TAIL(&server->connections, connection, link);
	server->connection_count++;
	renew(connection, server->options.timeout_ms);
}

static void on_adopt(evutil_socket_t fd, short what, void *arg)
{
	struct http_server *server = arg;
	struct bufferevent *socket = TAKE(server->accepted);
	void *http = NULL;

	(void)fd, (void)what;
	bufferevent_getcb(socket, NULL, NULL, NULL, &http);
	if (http)
		track(server, socket, http);
	bufferevent_decref(socket);
	evconnlistener_enable(server->listener);
}

/* Out of descriptors, most likely. Rather than spin on the waiting connection, rest until the next sweep. */
static void on_accept_error(struct evconnlistener *listener, void *arg)
{
	(void)arg;
	evconnlistener_disable(listener);
}

static size_t unsent_bytes(const struct connection *connection)
{
	return evbuffer_get_length(bufferevent_get_output(connection->socket));
}

/* Renews the connection that asked, and drops those that have left the most stale answers unread. */
static void make_room(struct http_server *server, const struct evhttp_connection *asking)
{
	/* A server that takes bodies has bigger answers, too. */
	size_t limit_bytes = MAX_UNSENT_BYTES + 16 * server->options.max_body_bytes;
	size_t total_bytes = 0;
	struct connection *at, *next, *own = NULL;

	for (at = TAILQ_FIRST(&server->connections); at; at = TAILQ_NEXT(at, link)) {
		if (at->http == asking)
			own = at;
		else
			total_bytes += unsent_bytes(at);
	}
	for (at = TAILQ_FIRST(&server->connections); at && total_bytes > limit_bytes; at = next) {
		next = TAILQ_NEXT(at, link);
		if (at != own && unsent_bytes(at) > 0) {
			total_bytes -= unsent_bytes(at);
			evhttp_connection_free(at->http);
		}
	}
	if (own && own->deadline_ns)
		renew(own, server->options.keep_alive_ms ?: server->options.timeout_ms);
}

static void refuse(struct http_response *response, int status, const char *text)
{
	response->status = status;
	response->content_type = PLAIN_TEXT;
	buf_clear(&response->body);
	buf_puts(&response->body, text);
}

static void serve(const struct http_server *server, const struct http_route *route,
                  struct evhttp_request *raw, struct http_response *response)
{
	const char *query_text = evhttp_uri_get_query(evhttp_request_get_evhttp_uri(raw));
	struct evbuffer *body = evhttp_request_get_input_buffer(raw);
	struct evkeyvalq query;

	if (evhttp_parse_query_str(query_text ? query_text : "", &query) < 0) {
		refuse(response, HTTP_BADREQUEST, "the query must be NAME=VALUE pairs joined by &\n");
		return;
	}
	struct http_request request = { .path = route->path,
		                        .body_len = evbuffer_get_length(body),
		                        .query = &query,
		                        .accept = evhttp_find_header(evhttp_request_get_input_headers(raw),
		                                                     "Accept") };
	evbuffer_add(body, "", 1);
	request.body = (const char *)evbuffer_pullup(body, -1);
	route->handle(server->options.ctx, &request, response);
	evhttp_clear_headers(&query);
	if (response->body.overflowed)
		refuse(response, HTTP_INTERNAL, "the answer is too large\n");
}

static void dispatch(const struct http_server *server, struct evhttp_request *raw,
                     struct http_response *response)
{
	enum evhttp_cmd_type command = evhttp_request_get_command(raw);
	const char *method = command == EVHTTP_REQ_POST                     ? "POST"
	                     : command & (EVHTTP_REQ_GET | EVHTTP_REQ_HEAD) ? "GET"
	                                                                    : "";
	const char *path = evhttp_uri_get_path(evhttp_request_get_evhttp_uri(raw));
	struct evkeyvalq *headers = evhttp_request_get_output_headers(raw);

	for (size_t i = 0; path && i < server->options.route_count; i++) {
		const struct http_route *route = &server->options.routes[i];
		if (strcmp(route->path, path) != 0)
			continue;
		if (strcmp(route->method, method) == 0) {
			evhttp_clear_headers(headers);
			serve(server, route, raw, response);
			return;
		}
		evhttp_add_header(headers, "Allow", route->method);
	}
	if (evhttp_find_header(headers, "Allow"))
		refuse(response, HTTP_BADMETHOD, "method not allowed\n");
	else
		refuse(response, HTTP_NOTFOUND, "not found\n");
}

static void free_sent(const void *data, size_t len, void *arg)
{
	(void)data, (void)len;
	free(arg);
}

static void on_request(struct evhttp_request *raw, void *arg)
{
	struct http_server *server = arg;
	struct evkeyvalq *headers = evhttp_request_get_output_headers(raw);
	struct http_response response = { HTTP_OK, PLAIN_TEXT, BUF(MAX_RESPONSE_BYTES), headers };
	struct bufferevent *socket = evhttp_connection_get_bufferevent(evhttp_request_get_connection(raw));

	make_room(server, evhttp_request_get_connection(raw));
	dispatch(server, raw, &response);
	evhttp_add_header(headers, "Content-Type", response.content_type);
	evhttp_add_header(headers, "X-Content-Type-Options", "nosniff");
	if (evhttp_request_get_command(raw) == EVHTTP_REQ_HEAD || response.body.len == 0 ||
	    evbuffer_add_reference(evhttp_request_get_output_buffer(raw), response.body.at, response.body.len,
	                           free_sent, response.body.at) < 0)
		buf_free(&response.body);
	evhttp_send_reply(raw, response.status, NULL, NULL);
	/* Or the headers and the body would each be a TLS record and a packet. Writing has yet to begin. */
	if (server->options.tls)
		evbuffer_pullup(bufferevent_get_output(socket), -1);
}

int http_server_start(struct event_base *base, const struct http_server_options *options,
                      struct http_server **out, struct err *err)
{
	AUTO_FREE struct http_server *server = xcalloc(1, sizeof(*server));
	int fd = listen_open(options->address, server->address, err);

	if (fd < 0)
		return fd;
	server->options = *options;
	server->options.max_connections = options->max_connections ?: DEFAULT_MAX_CONNECTIONS;
	server->options.timeout_ms = options->timeout_ms ?: DEFAULT_TIMEOUT_MS;
	TAILQ_INIT(&server->connections);
	server->http = evhttp_new(base);
	server->listener =
		evconnlistener_new(base, NULL, NULL, LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC, 0, fd);
	server->sweep = event_new(base, -1, EV_PERSIST, on_sweep, server);
	server->adopt = event_new(base, -1, 0, on_adopt, server);
	if (!server->http || !server->listener || !server->sweep || !server->adopt ||
	    !evhttp_bind_listener(server->http, server->listener))
		abort();
	evconnlistener_set_error_cb(server->listener, on_accept_error);
	evhttp_set_max_headers_size(server->http, HTTP_MAX_HEADER_BYTES);
	evhttp_set_max_body_size(server->http, (ev_ssize_t)options->max_body_bytes);
	evhttp_set_bevcb(server->http, on_accept, server);
	evhttp_set_gencb(server->http, on_request, server);
	event_add(server->sweep, DELAY(server->options.timeout_ms * NS_PER_MS / 4));
	*out = TAKE(server);
	return 0;
}

const char *http_server_address(const struct http_server *server)
{
	return server->address;
}

void http_server_free(struct http_server *server)
{
	if (!server)
		return;
	evhttp_free(server->http);
	if (server->accepted)
		bufferevent_decref(server->accepted);
	event_free(server->sweep);
	event_free(server->adopt);
	free(server);
}
