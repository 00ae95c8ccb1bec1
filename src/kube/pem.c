#include "kube/pem.h"

#include <openssl/err.h>
#include <openssl/evp.h>
#include <openssl/pem.h>
#include <stdlib.h>

bool base64_decode(struct str text, struct buf *out)
{
	int len = 0, last_len = 0;

	/* OpenSSL would take a '-' for the end of the data. */
	if (text.len > PEM_MAX_BYTES || memchr(text.at, '-', text.len) || !buf_reserve(out, text.len))
		return false;
	unsigned char *to = (unsigned char *)out->at + out->len;
	EVP_ENCODE_CTX *decoder = EVP_ENCODE_CTX_new();
	if (!decoder)
		abort();
	EVP_DecodeInit(decoder);
	bool ok = EVP_DecodeUpdate(decoder, to, &len, (const unsigned char *)text.at, (int)text.len) >= 0 &&
	          EVP_DecodeFinal(decoder, to + len, &last_len) >= 0;
	EVP_ENCODE_CTX_free(decoder);
	buf_commit(out, ok ? (size_t)len + (size_t)last_len : 0);
	return ok;
}

/* Without this OpenSSL asks on the terminal. */
static int no_password(char *password, int size, int writing, void *arg)
{
	(void)password, (void)size, (void)writing, (void)arg;
	return -1;
}

static X509 *read_certificate(struct str pem)
{
	BIO *in = BIO_new_mem_buf(pem.at, (int)pem.len);
	X509 *certificate = in ? PEM_read_bio_X509(in, NULL, no_password, NULL) : NULL;

	BIO_free(in);
	ERR_clear_error();
	return certificate;
}

int pem_check_certificate(struct str pem, struct err *err)
{
	X509 *certificate = read_certificate(pem);

	if (!certificate)
		return err_set(err, EINVAL, "holds no PEM certificate");
	X509_free(certificate);
	return 0;
}

int pem_check_key(struct str certificate, struct str key, struct err *err)
{
	X509 *public = read_certificate(certificate);
	BIO *in = BIO_new_mem_buf(key.at, (int)key.len);
	EVP_PKEY *private = in ? PEM_read_bio_PrivateKey(in, NULL, no_password, NULL) : NULL;
	int rc = 0;

	if (!private)
		rc = err_set(err, EINVAL, "holds no unencrypted PEM private key");
	else if (!public || X509_check_private_key(public, private) != 1)
		rc = err_set(err, EINVAL, "does not match the client certificate");
	EVP_PKEY_free(private);
	BIO_free(in);
	X509_free(public);
	ERR_clear_error();
	return rc;
}
