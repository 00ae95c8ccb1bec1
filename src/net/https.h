/* Certificates in the form that libmicrohttpd needs, which is that of GnuTLS. Each connection is given its
 * own, because a daemon's cannot change while it runs. */
#pragma once

#include <gnutls/abstract.h>

#include "net/tls.h"

#define HTTPS_PRIORITIES "NORMAL:-VERS-ALL:+VERS-TLS1.3"

/* The result has one holder. */
int https_load(const struct tls_files *files, struct https_credentials **out, struct err *err);
/* Before the handshake. The session is one more holder. */
struct https_credentials *https_attach(struct https_credentials *credentials, gnutls_session_t session);
/* Takes NULL. */
void https_release(struct https_credentials *credentials);

/* Stands for the daemon's own certificate, without which it would not start. It refuses every handshake. */
gnutls_certificate_retrieve_function2 https_no_certificate;
