/* Listening addresses: "HOST:PORT", "[::1]:PORT", or ":PORT" for every address of both families.
 * Port 0 takes a free one. And Unix sockets. */
#pragma once

struct err;

#define LISTEN_ADDRESS_SIZE 80

/* Returns a non-blocking, close-on-exec listening socket, and in `bound` its numeric HOST:PORT. */
int listen_open(const char *address, char bound[LISTEN_ADDRESS_SIZE], struct err *err);

/* The same at `path`, for its owner alone. It replaces a socket there that nobody listens on, and nothing
 * else. */
int listen_unix(const char *path, struct err *err);
