/* The server's side of TLS 1.3, from files that may rotate while it runs. */
#pragma once

#include <openssl/types.h>
#include <stdint.h>

#include "base/err.h"

/* The paths must outlive the server. */
struct tls_files {
	const char *cert, *key;
	const char *client_ca; /* NULL: clients need no certificate */
};

enum tls_protocol {
	TLS_GRPC,
	TLS_HTTP1,
};

struct tls_server;

int tls_server_new(const struct tls_files *files, enum tls_protocol protocol, struct tls_server **out,
                   struct err *err);
void tls_server_free(struct tls_server *server);

/* A session for an accepted socket, under the newest files that made a usable set. NULL on failure.
 * With an `fd` of -1, the caller attaches the socket. */
SSL *tls_accept(struct tls_server *server, int fd);

/* When the certificate that the next session would get expires. */
int64_t tls_expiry_unix_s(struct tls_server *server);

/* The cause of OpenSSL's last failure. Empties its queue of errors. */
const char *tls_failure(void);
