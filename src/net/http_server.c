/* libmicrohttpd bounds the connections and the memory of each. Its timeout is one of silence, which a trickle
 * of bytes renews, and it lets idle connections keep newcomers waiting, so a sweep sees to both. */
#include <event2/event.h>
#include <poll.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/mem.h"
#include "net/http_connection.h"
#include "net/https.h"
#include "net/tls.h"

#define DEFAULT_MAX_CONNECTIONS 32
#define DEFAULT_TIMEOUT_MS 10000
#define SWEEP_NS (100 * NS_PER_MS)
/* How long a client may stall before it loses its place to another, when room is short. */
#define PATIENCE_NS (100 * NS_PER_MS)
#define LAST_CALL_NS NS_PER_S
/* Of answers that their clients have not read, beyond what the kernel holds. */
#define MAX_UNSENT_BYTES ((size_t)2 << 20)

/* --- The sweep. --- */

static bool has_hung_up(const struct http_connection *connection)
{
	struct pollfd watched = { connection->fd, POLLRDHUP };

	return poll(&watched, 1, 0) > 0;
}

static bool has_sent_more(const struct http_connection *connection)
{
	return recv(connection->fd, &(char){ 0 }, 1, MSG_PEEK | MSG_DONTWAIT) > 0;
}

static void check_client(struct http_connection *connection, int64_t now_ns)
{
	bool between_requests = connection->stage == HTTP_IDLE && connection->used;

	if (connection->stage == HTTP_DEFERRED) {
		/* A client may close its own side and still wait for a quick answer. */
		if (now_ns - connection->since_ns >= PATIENCE_NS && has_hung_up(connection))
			http_abandon(connection, "the client has closed the connection");
	} else if (now_ns >= connection->deadline_ns) {
		http_drop(connection, between_requests ? 0 : MHD_HTTP_REQUEST_TIMEOUT,
		          "the request did not arrive in time");
	}
}

static bool is_stalled(const struct http_connection *connection, int64_t now_ns)
{
	return !connection->dropped && connection->stage != HTTP_DEFERRED &&
	       now_ns - connection->since_ns >= PATIENCE_NS;
}

static bool newcomer_waits(const struct http_server *server)
{
	struct pollfd listener = { MHD_get_daemon_info(server->daemon, MHD_DAEMON_INFO_LISTEN_FD)->listen_fd,
		                   POLLIN };

	return server->connection_count >= server->options.max_connections && poll(&listener, 1, 0) > 0;
}

/* Frees a quarter of the places, from those who have stalled longest. */
static void make_room(struct http_server *server, int64_t now_ns)
{
	int wanted = MAX(server->options.max_connections / 4, 1);
	struct http_connection *connection;

	for (connection = TAILQ_FIRST(&server->connections); connection;
	     connection = TAILQ_NEXT(connection, link)) {
		if (wanted > 0 && is_stalled(connection, now_ns) && !has_sent_more(connection)) {
			http_drop(connection, MHD_HTTP_SERVICE_UNAVAILABLE, "too many connections");
			wanted--;
		}
	}
}

/* The newest answer stays, however large it is. */
static void drop_unread_answers(struct http_server *server, int64_t now_ns)
{
	size_t limit_bytes = MAX_UNSENT_BYTES + HTTP_BUFFERED_BODIES * server->options.max_body_bytes;
	size_t total_bytes = 0, newest_bytes = 0;
	struct http_connection *connection;

	for (connection = TAILQ_FIRST(&server->connections); connection;
	     connection = TAILQ_NEXT(connection, link)) {
		total_bytes += connection->unsent_bytes;
		newest_bytes = connection->unsent_bytes ?: newest_bytes;
	}
	for (connection = TAILQ_FIRST(&server->connections); connection;
	     connection = TAILQ_NEXT(connection, link)) {
		if (connection->unsent_bytes && total_bytes - newest_bytes > limit_bytes &&
		    is_stalled(connection, now_ns)) {
			total_bytes -= connection->unsent_bytes;
			http_drop(connection, 0, NULL);
		}
	}
}

static void on_sweep(evutil_socket_t fd, short what, void *ctx)
{
	struct http_server *server = ctx;
	int64_t now_ns = clock_mono_ns();

	(void)fd, (void)what;
	/* One that is abandoned moves to the end, and so is seen twice. */
	for (struct http_connection *at = TAILQ_FIRST(&server->connections), *next; at; at = next) {
		next = TAILQ_NEXT(at, link);
		if (!at->dropped)
			check_client(at, now_ns);
	}
	if (newcomer_waits(server))
		make_room(server, now_ns);
	drop_unread_answers(server, now_ns);
	if (server->connection_count > 0)
		event_add(server->sweep, DELAY(SWEEP_NS));
}

/* --- The daemon. --- */

static struct http_connection *connection_new(struct http_server *server, struct MHD_Connection *raw)
{
	struct http_connection *connection = xcalloc(1, sizeof(*connection));

	connection->server = server;
	connection->raw = raw;
	connection->fd = MHD_get_connection_info(raw, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
	if (server->options.tls)
		connection->credentials = https_attach(
			tls_https_credentials(server->options.tls),
			MHD_get_connection_info(raw, MHD_CONNECTION_INFO_GNUTLS_SESSION)->tls_session);
	TAILQ_INSERT_TAIL(&server->connections, connection, link);
	http_enter(connection, HTTP_IDLE);
	if (server->connection_count++ == 0)
		event_add(server->sweep, DELAY(SWEEP_NS));
	return connection;
}

static void on_connection(void *ctx, struct MHD_Connection *raw, void **socket_ctx,
                          enum MHD_ConnectionNotificationCode change)
{
	struct http_server *server = ctx;
	struct http_connection *connection = *socket_ctx;

	if (change == MHD_CONNECTION_NOTIFY_STARTED) {
		*socket_ctx = connection_new(server, raw);
		return;
	}
	TAILQ_REMOVE(&server->connections, connection, link);
	server->connection_count--;
	https_release(connection->credentials);
	free(connection);
	event_add(server->again, DELAY(0)); /* a daemon that was full listens again from its next run */
}

static void run_daemon(evutil_socket_t fd, short what, void *ctx)
{
	struct http_server *server = ctx;
	MHD_UNSIGNED_LONG_LONG wait_ms;

	(void)fd, (void)what;
	MHD_run(server->daemon);
	if (MHD_get_timeout(server->daemon, &wait_ms) == MHD_YES)
		event_add(server->again, DELAY((int64_t)wait_ms * NS_PER_MS));
}

static struct MHD_Daemon *start_daemon(struct http_server *server, int listener)
{
	struct MHD_OptionItem secured[] = {
		{ MHD_OPTION_HTTPS_PRIORITIES, 0, HTTPS_PRIORITIES },
		{ MHD_OPTION_HTTPS_CERT_CALLBACK, 0, https_no_certificate },
		{ MHD_OPTION_END },
	};
	bool tls = server->options.tls;

	/* clang-format off */
	return MHD_start_daemon(MHD_USE_EPOLL | MHD_ALLOW_SUSPEND_RESUME | (tls ? MHD_USE_TLS : 0), 0,
	                        NULL, NULL, http_on_request, NULL,
	                        MHD_OPTION_LISTEN_SOCKET, listener,
	                        MHD_OPTION_CONNECTION_LIMIT, (unsigned)server->options.max_connections,
	                        MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)2 * HTTP_MAX_HEADER_BYTES,
	                        MHD_OPTION_NOTIFY_CONNECTION, on_connection, server,
	                        MHD_OPTION_NOTIFY_COMPLETED, http_on_completed, NULL,
	                        MHD_OPTION_ARRAY, tls ? secured : &secured[ARRAY_LEN(secured) - 1],
	                        MHD_OPTION_END);
	/* clang-format on */
}

int http_server_start(struct event_base *base, const struct http_server_options *options,
                      struct http_server **out, struct err *err)
{
	AUTO_FREE struct http_server *server = xcalloc(1, sizeof(*server));
	int listener = listen_open(options->address, server->address, err);

	if (listener < 0)
		return listener;
	server->options = *options;
	server->options.max_connections = options->max_connections ?: DEFAULT_MAX_CONNECTIONS;
	server->options.timeout_ms = options->timeout_ms ?: DEFAULT_TIMEOUT_MS;
	TAILQ_INIT(&server->connections);
	server->daemon = start_daemon(server, listener);
	if (!server->daemon)
		return err_sys(err, "start libmicrohttpd on %s", server->address);

	int epoll = MHD_get_daemon_info(server->daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd;
	server->ready = event_new(base, epoll, EV_READ | EV_PERSIST, run_daemon, server);
	server->again = evtimer_new(base, run_daemon, server);
	server->sweep = evtimer_new(base, on_sweep, server);
	event_add(server->ready, NULL);
	event_add(server->again, DELAY(0));
	*out = TAKE(server);
	return 0;
}

const char *http_server_address(const struct http_server *server)
{
	return server->address;
}

/* --- Shutting down. --- */

void http_server_end_keep_alive(struct http_server *server)
{
	server->closing = true;
}

void http_server_drain(struct http_server *server)
{
	AUTO_FD int listener = MHD_quiesce_daemon(server->daemon);
	struct sockaddr_storage peer;
	socklen_t len = sizeof(peer);
	struct http_connection *connection;

	server->closing = true;
	/* Closing the listener would reset those that the kernel has accepted for us. */
	for (int fd; (fd = accept4(listener, (struct sockaddr *)&peer, &len, SOCK_CLOEXEC)) >= 0;
	     len = sizeof(peer))
		MHD_add_connection(server->daemon, fd, (struct sockaddr *)&peer, len);
	for (connection = TAILQ_FIRST(&server->connections); connection;
	     connection = TAILQ_NEXT(connection, link))
		if (connection->stage == HTTP_IDLE)
			connection->deadline_ns =
				MIN(connection->deadline_ns, clock_mono_ns() + LAST_CALL_NS);
}

bool http_server_drained(const struct http_server *server)
{
	return server->connection_count == 0;
}

void http_server_free(struct http_server *server)
{
	if (!server)
		return;
	for (struct http_connection *at = TAILQ_FIRST(&server->connections), *next; at; at = next) {
		next = TAILQ_NEXT(at, link);
		if (at->stage == HTTP_DEFERRED)
			http_abandon(at, "the server is shutting down");
	}
	event_free(server->ready);
	MHD_stop_daemon(server->daemon);
	event_free(server->again);
	event_free(server->sweep);
	free(server);
}
