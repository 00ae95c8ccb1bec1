#include "net/grpc_server.h"

#include <event2/event.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <sys/queue.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "base/mem.h"
#include "net/listen.h"

#define GREETING_NS (10 * NS_PER_S) /* for TLS and HTTP/2 to open */
#define ACCEPT_PAUSE_NS (100 * NS_PER_MS)
#define DRAIN_NOTICE_NS NS_PER_S /* for a client to confirm that it will start no more calls */
#define COMPLAINT_GAP_NS NS_PER_S

enum {
	READ_BYTES = 16 << 10, /* a whole TLS record, so that none stays behind where epoll cannot see it */
	OUT_BYTES = 64 << 10,
	KEEPALIVE_S = 15,
};

struct connection {
	TAILQ_ENTRY(connection) link;
	struct grpc_server *server;
	int fd;
	SSL *ssl;
	struct event *readable, *writable, *timer;
	bool blocked; /* until the client reads what we sent; meanwhile we read nothing either */
	struct grpc_session *session;
	struct buf out;
	size_t out_sent;
	int64_t accepted_ns;
	char peer[INET6_ADDRSTRLEN];
};

struct grpc_server {
	struct event_base *base;
	struct grpc_service *service;
	struct tls_server *tls;
	int fd;
	char address[LISTEN_ADDRESS_SIZE];
	struct event *listener, *pause, *notice;
	TAILQ_HEAD(, connection) connections; /* oldest first */
	size_t connection_count;
	int64_t quiet_until_ns;
};

/* Anyone who reaches the port can cause these, so they must not fill the log. */
static void complain(struct grpc_server *server, const char *peer, const char *cause)
{
	int64_t now_ns = clock_mono_ns();

	if (now_ns < server->quiet_until_ns)
		return;
	server->quiet_until_ns = now_ns + COMPLAINT_GAP_NS;
	log_warn("gRPC client %s dropped: %s", peer, cause);
}

static void connection_free(struct connection *c)
{
	TAILQ_REMOVE(&c->server->connections, c, link);
	c->server->connection_count--;
	event_free(c->readable);
	event_free(c->writable);
	event_free(c->timer);
	grpc_session_free(c->session);
	buf_free(&c->out);
	SSL_free(c->ssl);
	close(c->fd);
	free(c);
}

/* The bytes moved; 0 if the socket is not ready; -ECONNRESET if the client has simply gone. */
static int transferred(struct connection *c, ssize_t result, bool writing, struct err *err)
{
	if (result > 0)
		return (int)result;
	if (!c->ssl) {
		if (result == 0 || (errno != EAGAIN && errno != EINTR))
			return -ECONNRESET;
		c->blocked = writing;
		return 0;
	}
	int cause = SSL_get_error(c->ssl, (int)result);
	if (cause == SSL_ERROR_WANT_READ || cause == SSL_ERROR_WANT_WRITE) {
		c->blocked = cause == SSL_ERROR_WANT_WRITE;
		return 0;
	}
	if (cause != SSL_ERROR_SSL || ERR_GET_REASON(ERR_peek_error()) == SSL_R_UNEXPECTED_EOF_WHILE_READING)
		return -ECONNRESET;
	long verdict = SSL_get_verify_result(c->ssl);
	return err_set(err, EPROTO, "TLS: %s",
	               verdict == X509_V_OK ? tls_failure() : X509_verify_cert_error_string(verdict));
}

static int receive(struct connection *c, struct err *err)
{
	char bytes[READ_BYTES];
	ssize_t result = c->ssl ? SSL_read(c->ssl, bytes, sizeof(bytes)) : read(c->fd, bytes, sizeof(bytes));
	int len = transferred(c, result, false, err);

	return len <= 0 ? len : grpc_session_receive(c->session, (struct str){ bytes, len }, err);
}

static int flush(struct connection *c, struct err *err)
{
	for (;;) {
		if (c->out_sent == c->out.len) {
			buf_clear(&c->out);
			c->out_sent = 0;
			int r = grpc_session_send(c->session, &c->out, err);
			if (r < 0 || c->out.len == 0)
				return r;
		}
		const char *at = c->out.at + c->out_sent;
		int left = (int)(c->out.len - c->out_sent);
		int len = transferred(c, c->ssl ? SSL_write(c->ssl, at, left) : write(c->fd, at, left), true,
		                      err);

		if (len <= 0)
			return len;
		c->out_sent += len;
	}
}

static bool shaking_hands(const struct connection *c)
{
	return c->ssl && !SSL_is_init_finished(c->ssl);
}

/* Does all that is possible now, and says when to come back if the socket stays quiet. */
static int advance(struct connection *c, bool may_read, int64_t *wake_ns, struct err *err)
{
	int r = 0;

	if (c->ssl)
		ERR_clear_error(); /* libcurl shares the queue */
	c->blocked = false;
	if (shaking_hands(c))
		r = transferred(c, SSL_do_handshake(c->ssl), false, err);
	else if (may_read)
		r = receive(c, err);
	if (r < 0)
		return r;

	*wake_ns = grpc_session_serve(c->session);
	if (!shaking_hands(c) && (r = flush(c, err)) < 0)
		return r;
	if (!c->blocked && grpc_session_over(c->session))
		return -ECONNRESET;
	if (grpc_session_greeted(c->session))
		return 0;
	*wake_ns = c->accepted_ns + GREETING_NS;
	return clock_mono_ns() < *wake_ns ? 0 : err_set(err, ETIMEDOUT, "it did not open HTTP/2 in time");
}

static void on_ready(evutil_socket_t fd, short what, void *ctx)
{
	struct connection *c = ctx;
	bool was_blocked = c->blocked;
	int64_t wake_ns = INT64_MAX;
	struct err err;

	(void)fd;
	int r = advance(c, what & EV_READ, &wake_ns, &err);
	if (r < 0) {
		if (r != -ECONNRESET)
			complain(c->server, c->peer, err.text);
		connection_free(c);
		return;
	}
	if (c->blocked != was_blocked) {
		event_del(c->blocked ? c->readable : c->writable);
		event_add(c->blocked ? c->writable : c->readable, NULL);
	}
	if (wake_ns == INT64_MAX) {
		event_del(c->timer);
		return;
	}
	int64_t delay_ns = wake_ns - clock_mono_ns();
	event_add(c->timer, DELAY(MAX(delay_ns, 0)));
}

/* Karmada keeps idle connections for good, so only the kernel can tell which of them are dead. */
static void tune_socket(int fd)
{
	static const struct {
		int level, name, value;
	} options[] = {
		{ IPPROTO_TCP, TCP_NODELAY, 1 },
		{ SOL_SOCKET, SO_KEEPALIVE, 1 },
		{ IPPROTO_TCP, TCP_KEEPIDLE, KEEPALIVE_S },
		{ IPPROTO_TCP, TCP_KEEPINTVL, KEEPALIVE_S },
		{ IPPROTO_TCP, TCP_USER_TIMEOUT, 4 * KEEPALIVE_S * 1000 },
	};

	for (size_t i = 0; i < ARRAY_LEN(options); i++)
		setsockopt(fd, options[i].level, options[i].name, &options[i].value, sizeof(int));
}

/* Only a connection that has yet to prove itself gives way, so that strangers cannot push Karmada out. */
static bool make_room(struct grpc_server *server)
{
	for (struct connection *c = TAILQ_FIRST(&server->connections); c; c = TAILQ_NEXT(c, link)) {
		if (!grpc_session_greeted(c->session)) {
			connection_free(c);
			return true;
		}
	}
	return false;
}

static void wake(void *ctx)
{
	event_active(((struct connection *)ctx)->timer, EV_TIMEOUT, 0);
}

static void connection_new(struct grpc_server *server, int fd, SSL *ssl, const char *peer)
{
	struct connection *c = xcalloc(1, sizeof(*c));

	*c = (struct connection){
		.server = server,
		.fd = fd,
		.ssl = ssl,
		.readable = event_new(server->base, fd, EV_READ | EV_PERSIST, on_ready, c),
		.writable = event_new(server->base, fd, EV_WRITE | EV_PERSIST, on_ready, c),
		.timer = evtimer_new(server->base, on_ready, c),
		.session = grpc_session_new(server->service),
		.out = BUF(OUT_BYTES),
		.accepted_ns = clock_mono_ns(),
	};
	str_copy(c->peer, sizeof(c->peer), str_of(peer));
	TAILQ_INSERT_TAIL(&server->connections, c, link);
	server->connection_count++;
	tune_socket(fd);
	grpc_session_on_wake(c->session, wake, c);
	event_add(c->readable, NULL);
	wake(c);
}

static bool accept_one(struct grpc_server *server)
{
	struct sockaddr_storage from;
	socklen_t from_len = sizeof(from);
	char peer[INET6_ADDRSTRLEN] = "";
	SSL *ssl = NULL;

	AUTO_FD int fd =
		accept4(server->fd, (struct sockaddr *)&from, &from_len, SOCK_NONBLOCK | SOCK_CLOEXEC);
	if (fd < 0) {
		/* Out of descriptors, the listener would stay readable and spin the loop. */
		if (errno != EAGAIN && errno != ECONNABORTED && !make_room(server)) {
			event_del(server->listener);
			event_add(server->pause, DELAY(ACCEPT_PAUSE_NS));
		}
		return false;
	}
	getnameinfo((struct sockaddr *)&from, from_len, peer, sizeof(peer), NULL, 0, NI_NUMERICHOST);
	if (server->connection_count >= GRPC_MAX_CONNECTIONS && !make_room(server))
		complain(server, peer, "too many connections");
	else if (server->tls && !(ssl = tls_accept(server->tls, fd)))
		complain(server, peer, tls_failure());
	else
		connection_new(server, fd_take(&fd), ssl, peer);
	return true;
}

static void on_connection(evutil_socket_t listener, short what, void *ctx)
{
	(void)listener, (void)what;
	accept_one(ctx);
}

static void on_notice_over(evutil_socket_t fd, short what, void *ctx)
{
	struct grpc_server *server = ctx;

	(void)fd, (void)what;
	for (struct connection *c = TAILQ_FIRST(&server->connections), *next; c; c = next) {
		next = TAILQ_NEXT(c, link);
		grpc_session_drain(c->session);
		if (grpc_session_greeted(c->session))
			wake(c);
		else
			connection_free(c);
	}
}

static void on_pause_over(evutil_socket_t fd, short what, void *ctx)
{
	struct grpc_server *server = ctx;

	(void)fd, (void)what;
	event_add(server->listener, NULL);
}

struct grpc_server *grpc_server_on(struct event_base *base, int listener, struct grpc_service *service)
{
	struct grpc_server *server = xcalloc(1, sizeof(*server));

	server->fd = listener;
	server->base = base;
	server->service = service;
	TAILQ_INIT(&server->connections);
	server->listener = event_new(base, server->fd, EV_READ | EV_PERSIST, on_connection, server);
	server->pause = evtimer_new(base, on_pause_over, server);
	server->notice = evtimer_new(base, on_notice_over, server);
	event_add(server->listener, NULL);
	return server;
}

int grpc_server_start(struct event_base *base, const char *address, const struct tls_files *tls,
                      struct grpc_service *service, struct grpc_server **out, struct err *err)
{
	struct tls_server *secured = NULL;
	char bound[LISTEN_ADDRESS_SIZE];

	if (tls && tls_server_new(tls, TLS_GRPC, &secured, err) < 0)
		return -err->code;
	int listener = listen_open(address, bound, err);
	if (listener < 0) {
		tls_server_free(secured);
		return listener;
	}
	*out = grpc_server_on(base, listener, service);
	(*out)->tls = secured;
	memcpy((*out)->address, bound, sizeof(bound));
	return 0;
}

void grpc_server_wake(struct grpc_server *server)
{
	for (struct connection *c = TAILQ_FIRST(&server->connections); c; c = TAILQ_NEXT(c, link))
		wake(c);
}

void grpc_server_drain(struct grpc_server *server)
{
	/* Closing the listener would reset those that the kernel has accepted for us. */
	while (accept_one(server))
		continue;
	event_del(server->listener);
	event_del(server->pause);
	fd_drop(&server->fd);
	for (struct connection *c = TAILQ_FIRST(&server->connections); c; c = TAILQ_NEXT(c, link))
		grpc_session_announce_drain(c->session);
	grpc_server_wake(server);
	event_add(server->notice, DELAY(DRAIN_NOTICE_NS));
}

bool grpc_server_drained(const struct grpc_server *server)
{
	return server->connection_count == 0;
}

const char *grpc_server_address(const struct grpc_server *server)
{
	return server->address;
}

void grpc_server_free(struct grpc_server *server)
{
	if (!server)
		return;
	for (struct connection *c = TAILQ_FIRST(&server->connections), *next; c; c = next) {
		int64_t wake_ns;
		struct err err;

		next = TAILQ_NEXT(c, link);
		grpc_session_drain(c->session);
		advance(c, false, &wake_ns, &err);
		connection_free(c);
	}
	event_free(server->listener);
	event_free(server->pause);
	event_free(server->notice);
	fd_drop(&server->fd);
	tls_server_free(server->tls);
	free(server);
}
