/* Private to http_server.c, which keeps the connections, and http_exchange.c, which serves their requests. */
#pragma once

#include <microhttpd.h>
#include <sys/queue.h>

#include "net/http_server.h"
#include "net/listen.h"

/* So many of the largest bodies may be on their way in, and as many bytes of answers on their way out. */
#define HTTP_BUFFERED_BODIES 64

enum http_stage {
	HTTP_IDLE,      /* until a request's headers are whole */
	HTTP_RECEIVING, /* its body */
	HTTP_DEFERRED,
	HTTP_ANSWERED, /* until the client has taken the answer */
};

struct http_connection {
	TAILQ_ENTRY(http_connection) link;
	struct http_server *server;
	struct MHD_Connection *raw;
	int fd;
	struct https_credentials *credentials;
	enum http_stage stage;
	int64_t since_ns, deadline_ns; /* of the wait for the client */
	bool used, dropped;

	struct buf body;
	size_t received_bytes;
	bool crowded_out; /* there was no room to buffer the body */
	struct http_response response;
	struct buf headers; /* the response's names and values, each terminated */
	size_t unsent_bytes;
	void (*on_gone)(void *ctx);
	void *gone_ctx;
};

struct http_server {
	struct http_server_options options;
	char address[LISTEN_ADDRESS_SIZE];
	struct MHD_Daemon *daemon;
	struct event *ready, *again, *sweep;
	TAILQ_HEAD(, http_connection) connections; /* the longest without progress first */
	int connection_count;
	size_t buffered_bytes; /* of bodies */
	bool closing;
};

/* http_exchange.c */

/* Starts the wait for the client's next step. */
void http_enter(struct http_connection *connection, enum http_stage stage);
/* libmicrohttpd's MHD_AccessHandlerCallback and MHD_RequestCompletedCallback. */
enum MHD_Result http_on_request(void *ctx, struct MHD_Connection *raw, const char *path, const char *method,
                                const char *version, const char *data, size_t *data_len, void **request_ctx);
void http_on_completed(void *ctx, struct MHD_Connection *raw, void **request_ctx,
                       enum MHD_RequestTerminationCode why);
/* Calls a deferred request off, and answers it with a 503. */
void http_abandon(struct http_connection *connection, const char *cause);
/* Closes the connection. A client that may yet be waiting is told why, even if its request is not whole. */
void http_drop(struct http_connection *connection, int status, const char *cause);
