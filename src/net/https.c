#include "net/https.h"

#include "base/mem.h"

struct https_credentials {
	gnutls_certificate_credentials_t certificates;
	bool verifies_clients;
	unsigned holders;
};

int https_load(const struct tls_files *files, struct https_credentials **out, struct err *err)
{
	struct https_credentials *credentials = xcalloc(1, sizeof(*credentials));
	const char *reading = files->cert;

	*credentials = (struct https_credentials){ .verifies_clients = files->client_ca, .holders = 1 };
	if (gnutls_certificate_allocate_credentials(&credentials->certificates) < 0)
		abort(); /* out of memory */
	int r = gnutls_certificate_set_x509_key_file(credentials->certificates, files->cert, files->key,
	                                             GNUTLS_X509_FMT_PEM);
	if (r >= 0 && files->client_ca) {
		reading = files->client_ca;
		r = gnutls_certificate_set_x509_trust_file(credentials->certificates, reading,
		                                           GNUTLS_X509_FMT_PEM);
	}
	if (r < 0) {
		https_release(credentials);
		return err_set(err, EINVAL, "read %s: %s", reading, gnutls_strerror(r));
	}
	*out = credentials;
	return 0;
}

struct https_credentials *https_attach(struct https_credentials *credentials, gnutls_session_t session)
{
	static const gnutls_typed_vdata_st purpose = { GNUTLS_DT_KEY_PURPOSE_OID,
		                                       (unsigned char *)GNUTLS_KP_TLS_WWW_CLIENT };

	gnutls_credentials_set(session, GNUTLS_CRD_CERTIFICATE, credentials->certificates);
	if (credentials->verifies_clients) {
		gnutls_certificate_server_set_request(session, GNUTLS_CERT_REQUIRE);
		gnutls_session_set_verify_cert2(session, (gnutls_typed_vdata_st *)&purpose, 1, 0);
	}
	credentials->holders++;
	return credentials;
}

void https_release(struct https_credentials *credentials)
{
	if (!credentials || --credentials->holders > 0)
		return;
	gnutls_certificate_free_credentials(credentials->certificates);
	free(credentials);
}

int https_no_certificate(gnutls_session_t session, const gnutls_datum_t *authorities, int authority_count,
                         const gnutls_pk_algorithm_t *algorithms, int algorithm_count,
                         gnutls_pcert_st **chain, unsigned *chain_len, gnutls_privkey_t *key)
{
	(void)session, (void)authorities, (void)authority_count, (void)algorithms, (void)algorithm_count;
	*chain = NULL;
	*chain_len = 0;
	*key = NULL;
	return -1;
}
