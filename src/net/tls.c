#include "net/tls.h"

#include <openssl/err.h>
#include <openssl/ssl.h>

#include "base/file.h"
#include "base/log.h"
#include "base/mem.h"
#include "base/str.h"
#include "net/https.h"

struct tls_server {
	struct tls_files files;
	enum tls_protocol protocol;
	SSL_CTX *context;
	struct https_credentials *https; /* the same files, for TLS_HTTP1 */
	uint64_t loaded, refused;        /* versions of the files */
};

const char *tls_failure(void)
{
	unsigned long code = ERR_get_error();
	const char *reason =
		ERR_SYSTEM_ERROR(code) ? strerror(ERR_GET_REASON(code)) : ERR_reason_error_string(code);

	ERR_clear_error();
	return reason ?: "the connection closed";
}

static uint64_t files_version(const struct tls_files *files)
{
	uint64_t versions[] = { file_version(files->cert), file_version(files->key),
		                files->client_ca ? file_version(files->client_ca) : 0 };

	return str_hash((struct str){ (const char *)versions, sizeof(versions) });
}

static int choose_h2(SSL *ssl, const unsigned char **chosen, unsigned char *chosen_len,
                     const unsigned char *offered, unsigned offered_len, void *ctx)
{
	static const unsigned char h2[] = { 2, 'h', '2' };

	(void)ssl, (void)ctx;
	if (SSL_select_next_proto((unsigned char **)chosen, chosen_len, h2, sizeof(h2), offered,
	                          offered_len) != OPENSSL_NPN_NEGOTIATED)
		return SSL_TLSEXT_ERR_ALERT_FATAL;
	return SSL_TLSEXT_ERR_OK;
}

static int load_files(SSL_CTX *context, const struct tls_files *files, struct err *err)
{
	/* With no password given, OpenSSL would stop to ask the terminal for one. */
	SSL_CTX_set_default_passwd_cb_userdata(context, "");
	if (SSL_CTX_use_certificate_chain_file(context, files->cert) != 1)
		return err_set(err, EINVAL, "read a PEM certificate from %s: %s", files->cert, tls_failure());
	if (SSL_CTX_use_PrivateKey_file(context, files->key, SSL_FILETYPE_PEM) != 1 ||
	    SSL_CTX_check_private_key(context) != 1)
		return err_set(err, EINVAL, "read the unencrypted PEM key of %s from %s: %s", files->cert,
		               files->key, tls_failure());
	if (!files->client_ca)
		return 0;
	if (SSL_CTX_load_verify_file(context, files->client_ca) != 1)
		return err_set(err, EINVAL, "read PEM certificates from %s: %s", files->client_ca,
		               tls_failure());
	/* As in Go, every certificate in the file is trusted, an intermediate one too. */
	X509_VERIFY_PARAM_set_flags(SSL_CTX_get0_param(context), X509_V_FLAG_PARTIAL_CHAIN);
	SSL_CTX_set_verify(context, SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, NULL);
	return 0;
}

static int reload(struct tls_server *server, uint64_t version, struct err *err)
{
	ERR_clear_error();
	SSL_CTX *context = SSL_CTX_new(TLS_server_method());
	if (!context)
		return err_set(err, ENOMEM, "set up TLS: %s", tls_failure());
	SSL_CTX_set_min_proto_version(context, TLS1_3_VERSION);
	/* A resumed session would skip the check against a client CA that has rotated since. */
	SSL_CTX_set_num_tickets(context, 0);
	SSL_CTX_set_mode(context, SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER |
	                                  SSL_MODE_RELEASE_BUFFERS);
	if (server->protocol == TLS_GRPC)
		SSL_CTX_set_alpn_select_cb(context, choose_h2, NULL);

	struct https_credentials *https = NULL;
	int r = load_files(context, &server->files, err);
	if (r == 0 && server->protocol == TLS_HTTP1)
		r = https_load(&server->files, &https, err);
	if (r < 0) {
		SSL_CTX_free(context);
		return r;
	}
	SSL_CTX_free(server->context); /* open sessions hold references of their own */
	https_release(server->https);
	server->context = context;
	server->https = https;
	server->loaded = version;
	return 0;
}

int tls_server_new(const struct tls_files *files, enum tls_protocol protocol, struct tls_server **out,
                   struct err *err)
{
	AUTO_FREE struct tls_server *server = xcalloc(1, sizeof(*server));

	server->files = *files;
	server->protocol = protocol;
	int r = reload(server, files_version(files), err);
	if (r == 0)
		*out = TAKE(server);
	return r;
}

void tls_server_free(struct tls_server *server)
{
	if (!server)
		return;
	SSL_CTX_free(server->context);
	https_release(server->https);
	free(server);
}

static void follow_rotation(struct tls_server *server)
{
	uint64_t version = files_version(&server->files);
	const char *whose = server->protocol == TLS_GRPC ? "gRPC" : "HTTPS";
	struct err err;

	if (version == server->loaded)
		return;
	if (reload(server, version, &err) == 0) {
		log_info("reloaded the %s certificates", whose);
	} else if (version != server->refused) {
		log_warn("keeping the previous %s certificates: %s", whose, err.text);
		server->refused = version;
	}
}

SSL *tls_accept(struct tls_server *server, int fd)
{
	follow_rotation(server);

	SSL *ssl = SSL_new(server->context);
	if (!ssl || SSL_set_fd(ssl, fd) != 1) {
		SSL_free(ssl);
		return NULL;
	}
	SSL_set_accept_state(ssl);
	return ssl;
}

struct https_credentials *tls_https_credentials(struct tls_server *server)
{
	follow_rotation(server);
	return server->https;
}

int64_t tls_expiry_unix_s(struct tls_server *server)
{
	struct tm expiry = { 0 };

	follow_rotation(server);
	ASN1_TIME_to_tm(X509_get0_notAfter(SSL_CTX_get0_certificate(server->context)), &expiry);
	return timegm(&expiry);
}
