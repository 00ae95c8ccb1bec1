/* libmicrohttpd on the event loop, with a table of routes. Every connection is bounded in time and memory,
 * and no client can hold the port or delay the loop. The process must ignore SIGPIPE. */
#pragma once

#include <stddef.h>

#include "base/buf.h"

struct err;
struct event_base;
struct http_server;
struct tls_server;

#define HTTP_MAX_HEADER_BYTES (16 << 10)
#define HTTP_MAX_PARAMETERS 256

/* One NAME=VALUE of the query, decoded. A bare NAME has the value "". */
struct http_parameter {
	const char *name, *value;
};

/* It lasts until the handler returns. */
struct http_request {
	const char *path;
	const char *body; /* NUL-terminated */
	size_t body_len;
	const struct http_parameter *parameters;
	size_t parameter_count;
	const char *accept; /* the header, or NULL */
};

/* The first parameter of that name; NULL if there is none. */
const char *http_query(const struct http_request *request, const char *name);

struct http_response {
	int status;               /* starts as 200 */
	const char *content_type; /* starts as plain text */
	struct buf body;          /* append to it; overflowing it answers 500 */
	struct http_connection *connection;
};

void http_add_header(struct http_response *response, const char *name, const char *value);
/* Makes the response an error, in the server's format. `cause` may hold users' text. */
void http_refuse(struct http_response *response, int status, const char *cause);

/* For a handler that answers later, by http_send. If the client or the server goes first, `on_gone` is called
 * and the response is no more. */
void http_defer(struct http_response *response, void (*on_gone)(void *ctx), void *ctx);
void http_send(struct http_response *response);

struct http_route {
	const char *method; /* "GET" (which serves HEAD too) or "POST" */
	const char *path;   /* matched whole; one route for each */
	void (*handle)(void *ctx, const struct http_request *request, struct http_response *response);
};

struct http_server_options {
	const char *address;             /* see net/listen.h */
	const struct http_route *routes; /* must outlive the server */
	size_t route_count;
	void *ctx;
	size_t max_body_bytes;  /* 0: requests may have no body */
	int max_connections;    /* 0: 32. Further ones wait their turn */
	int timeout_ms;         /* for each of the headers, the body and taking the answer; 0: 10 s */
	int keep_alive_ms;      /* from an answer to the end of the next request's headers; 0: timeout_ms */
	struct tls_server *tls; /* must outlive the server; NULL: plain HTTP */
	bool json_errors;       /* {"status", "error"} in place of a line of text */
};

int http_server_start(struct event_base *base, const struct http_server_options *options,
                      struct http_server **out, struct err *err);
/* The numeric HOST:PORT that was bound. */
const char *http_server_address(const struct http_server *server);

/* The steps of a shutdown that fails no request. From the first on, each answer closes its connection. */
void http_server_end_keep_alive(struct http_server *server);
/* Stops listening, and gives the connections that are idle a second to ask. */
void http_server_drain(struct http_server *server);
bool http_server_drained(const struct http_server *server);

void http_server_free(struct http_server *server);
