/* Private to src/kube: one context, checked and made ready for connecting. Unset strings are NULL. */
#pragma once

#include <jansson.h>

#include "base/buf.h"
#include "base/err.h"
#include "base/mem.h"
#include "kube/kubeconfig.h"

/* At most one is set. A file is read again for each connection, so it may be rotated. */
struct kube_pem {
	char *file;
	char *text;
};

struct kube_exec {
	VEC(char *) argv; /* empty without a plugin; else ends in NULL */
	VEC(char *) env;  /* NAME=VALUE, to add to ours */
	char *api_version;
	char *install_hint;
	json_t *cluster; /* for a plugin that asks to be told */
	bool may_prompt, must_prompt;
};

struct kube_endpoint {
	char *server;     /* for people: no password, no final slash */
	char *url;        /* what libcurl gets, which names the host that TLS must prove */
	char *connect_to; /* libcurl's rule that leads from there back to the server */
	char *host_header;
	char *proxy;
	bool tls, insecure, loopback;
	struct kube_pem ca;

	char *namespace;
	struct kube_pem certificate, key;
	char *token, *token_file;
	char *username, *password;
	VEC(char *) impersonation; /* whole headers */
	struct kube_exec exec;
};

int kube_endpoint_resolve(const struct kubeconfig *config, const char *context, struct kube_endpoint *out,
                          struct err *err);
void kube_endpoint_clear(struct kube_endpoint *endpoint);

/* Whether the text could not break out of an HTTP header. */
bool kube_header_safe(struct str text);
/* Replaces *token with the file's, or leaves it alone. */
int kube_token_read(const char *path, char **token, struct err *err);

/* Shared by endpoint.c and endpoint_user.c. */
struct kubeconfig_entry;
int kube_endpoint_set_user(struct kube_endpoint *endpoint, const struct kubeconfig_entry *user,
                           const struct kubeconfig_entry *cluster, struct err *err);
/* Reads the field `key`, a path, or `key`-data; `contents` gets the PEM either way. */
int kube_pem_resolve(const struct kubeconfig_entry *entry, const char *key, struct kube_pem *out,
                     struct buf *contents, struct err *err);
/* Blames `cause` on whichever of the two fields is set. */
int kube_pem_fail(const struct kubeconfig_entry *entry, const char *key, const char *cause, struct err *err);
