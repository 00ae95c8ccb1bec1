/* A small HTTP server on the event loop. Every connection is bounded in time and memory, and when
 * there are too many the oldest goes, so that no client can hold the port or delay the loop.
 * The process must ignore SIGPIPE. */
#pragma once

#include <stddef.h>

#include "base/buf.h"

struct err;
struct event_base;
struct http_server;
struct tls_server;

#define HTTP_MAX_HEADER_BYTES (16 << 10)

struct http_request {
	const char *path;
	const char *body; /* NUL-terminated */
	size_t body_len;
	const struct evkeyvalq *query;
	const char *accept; /* the header, or NULL */
};

/* Decoded; NULL if absent. */
const char *http_query(const struct http_request *request, const char *name);

struct http_response {
	int status;               /* starts as 200 */
	const char *content_type; /* starts as plain text */
	struct buf body;          /* append to it; overflowing it answers 500 */
	struct evkeyvalq *headers;
};

void http_add_header(struct http_response *response, const char *name, const char *value);

struct http_route {
	const char *method; /* "GET" (which serves HEAD too) or "POST" */
	const char *path;   /* matched whole */
	void (*handle)(void *ctx, const struct http_request *request, struct http_response *response);
};

struct http_server_options {
	const char *address;             /* see net/listen.h */
	const struct http_route *routes; /* must outlive the server */
	size_t route_count;
	void *ctx;
	size_t max_body_bytes;  /* 0: requests may have no body */
	int max_connections;    /* 0: 32 */
	int timeout_ms;         /* to send one whole request, and to read its answer; 0: 10 s */
	int keep_alive_ms;      /* between an answer and the next request; 0: it counts towards timeout_ms */
	struct tls_server *tls; /* must outlive the server; NULL: plain HTTP */
};

int http_server_start(struct event_base *base, const struct http_server_options *options,
                      struct http_server **out, struct err *err);
/* The numeric HOST:PORT that was bound. */
const char *http_server_address(const struct http_server *server);
void http_server_free(struct http_server *server);
