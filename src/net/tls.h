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

struct https_credentials;
struct tls_server;

int tls_server_new(const struct tls_files *files, enum tls_protocol protocol, struct tls_server **out,
                   struct err *err);
void tls_server_free(struct tls_server *server);

/* A session for an accepted socket, under the newest files that made a usable set. NULL on failure. */
SSL *tls_accept(struct tls_server *server, int fd);
/* Those files, for TLS_HTTP1: see net/https.h. Good until the next call. */
struct https_credentials *tls_https_credentials(struct tls_server *server);

/* When the certificate that the next session would get expires. */
int64_t tls_expiry_unix_s(struct tls_server *server);

/* The cause of OpenSSL's last failure. Empties its queue of errors. */
const char *tls_failure(void);
