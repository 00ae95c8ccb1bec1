#include "agent/nri/link.h"

#include <event2/event.h>
#include <poll.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/file.h"
#include "base/worker.h"

enum {
	/* A call waits for at most twice this. The runtime's own limit is 2 s by default. */
	PATIENCE_MS = 500,
	READ_BYTES = 32 << 10,
	REPLY_MAX_BYTES = 64 << 10, /* fits the socket's buffer, so it is sent whole */
};

struct nri_link {
	int socket;
	struct nri_link_hooks hooks;
	struct event *readable;
	struct ttrpc_reader reader;
	bool unanswered;
	struct err failure; /* its code is 0 while there is none */

	/* Shared with the watchdog. */
	pthread_t watchdog;
	int doorbell;      /* an eventfd, rung when the loop gets busy */
	atomic_bool busy;  /* the loop has read something, and has not finished with it */
	atomic_uint turns; /* how often it has finished */
	atomic_bool gave_up;
};

/* Sleeps until the socket has one of these events, or is shut down. */
static short wait_for(int socket, short events, int timeout_ms)
{
	struct pollfd polled = { socket, events };

	poll(&polled, 1, timeout_ms);
	return polled.revents;
}

static void *watch_the_loop(void *arg)
{
	struct nri_link *link = arg;

	for (eventfd_t rings;; eventfd_read(link->doorbell, &rings)) {
		unsigned turns = link->turns;

		if (!wait_for(link->socket, POLLIN, 0) && !link->busy) {
			poll((struct pollfd[]){ { link->socket, POLLIN }, { link->doorbell, POLLIN } }, 2,
			     -1);
		} else if (wait_for(link->socket, 0, PATIENCE_MS)) {
			return NULL;
		} else if (link->turns == turns) {
			link->gave_up = true;
			shutdown(link->socket, SHUT_RDWR);
			return NULL;
		}
	}
}

static void finish_turn(struct nri_link *link)
{
	link->busy = link->unanswered;
	link->turns += !link->unanswered;
}

/* The failure is handed on when the loop next finds the socket readable, which shutting it down makes it. */
static void fail(struct nri_link *link, const struct err *why)
{
	if (!link->failure.code)
		link->failure = *why;
	shutdown(link->socket, SHUT_RDWR);
}

static void send_whole(struct nri_link *link, const struct buf *bytes)
{
	struct err err;

	if (bytes->overflowed)
		err_set(&err, EMSGSIZE, "a reply is larger than %d bytes", REPLY_MAX_BYTES);
	else if (send(link->socket, bytes->at, bytes->len, MSG_NOSIGNAL) != (ssize_t)bytes->len)
		err_set(&err, EPIPE, "the runtime has stopped listening");
	else
		return;
	fail(link, &err);
}

void nri_link_reply(struct nri_link *link, const struct nri_call *call,
                    const struct nri_adjustment *adjustment)
{
	AUTO_BUF struct buf reply = BUF(REPLY_MAX_BYTES);

	nri_put_reply(&reply, call, adjustment);
	send_whole(link, &reply);
	link->unanswered = false;
	finish_turn(link);
}

static int take_input(struct nri_link *link, struct str input, struct err *err)
{
	struct ttrpc_message message;
	int r;

	while ((r = ttrpc_read(&link->reader, &input, &message, err)) > 0) {
		if (message.channel == TTRPC_OUR_CALLS && message.status)
			return err_set(err, ECONNREFUSED, "the runtime refuses the plugin: %.*s",
			               STR_ARG(message.status_text));
		if (message.channel == TTRPC_OUR_CALLS)
			continue;
		struct nri_call call = nri_call_parse(&message);

		link->busy = link->unanswered = true;
		link->hooks.on_call(link->hooks.ctx, &call);
	}
	return r;
}

static void on_readable(evutil_socket_t fd, short what, void *arg)
{
	struct nri_link *link = arg;
	char bytes[READ_BYTES];
	struct err err = link->failure;

	(void)what;
	link->busy = true;
	eventfd_write(link->doorbell, 1);
	ssize_t len = read(fd, bytes, sizeof(bytes));
	if (link->gave_up)
		err_set(&err, ETIMEDOUT, "the agent left a call waiting for over %d ms, and has hung up",
		        PATIENCE_MS);
	else if (!err.code && len > 0)
		take_input(link, (struct str){ bytes, len }, &err);
	else if (!err.code && (len == 0 || errno != EAGAIN))
		err_set(&err, ECONNRESET, "the runtime has closed the connection");
	finish_turn(link);
	if (err.code) {
		str_defuse(err.text);
		link->hooks.on_end(link->hooks.ctx, &err);
	}
}

int nri_link_open(struct event_base *base, const char *path, struct nri_link_hooks hooks,
                  struct nri_link **out, struct err *err)
{
	struct sockaddr_un address = { AF_UNIX };
	AUTO_BUF struct buf registration = BUF(REPLY_MAX_BYTES);

	if (!str_copy(address.sun_path, sizeof(address.sun_path), str_of(path)))
		return err_set(err, ENAMETOOLONG, "%s is too long for the path of a socket", path);
	AUTO_FD int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	if (fd < 0 || connect(fd, (struct sockaddr *)&address, sizeof(address)) < 0)
		return err_sys(err, "connect to %s", path);
	AUTO_FD int doorbell = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
	AUTO_FREE struct nri_link *link = xcalloc(1, sizeof(*link));

	link->socket = fd;
	link->doorbell = doorbell;
	link->hooks = hooks;
	if (doorbell < 0 || !thread_start(&link->watchdog, watch_the_loop, link))
		return err_sys(err, "start the plugin's watchdog");
	fd_take(&fd);
	fd_take(&doorbell);
	link->readable = event_new(base, link->socket, EV_READ | EV_PERSIST, on_readable, link);
	event_add(link->readable, NULL);
	nri_put_registration(&registration);
	send_whole(link, &registration);
	*out = TAKE(link);
	return 0;
}

void nri_link_close(struct nri_link *link)
{
	if (!link)
		return;
	shutdown(link->socket, SHUT_RDWR);
	pthread_join(link->watchdog, NULL);
	event_free(link->readable);
	ttrpc_reader_clear(&link->reader);
	fd_drop(&link->socket);
	fd_drop(&link->doorbell);
	free(link);
}
