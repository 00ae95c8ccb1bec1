/* Private to src/kube: checking certificates and keys when they are read, so that the error can say where. */
#pragma once

#include "base/buf.h"
#include "base/err.h"

#define PEM_MAX_BYTES ((size_t)4 << 20)

/* Appends the decoded bytes. White space is skipped. */
bool base64_decode(struct str text, struct buf *out);

/* Whether the text holds at least one certificate. */
int pem_check_certificate(struct str pem, struct err *err);
/* Whether `key` is an unencrypted private key that belongs to the first certificate. */
int pem_check_key(struct str certificate, struct str key, struct err *err);
