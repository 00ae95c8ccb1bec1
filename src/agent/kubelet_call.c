#include "agent/kubelet_call.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/sha.h>

#include "agent/context.h"
#include "kube/client.h"

#define PROBLEMS_MAX_BYTES 4096

const char *const kubelet_route_names[KUBELET_ROUTES] = { "cluster CA", "kubelet's own key", "nodes/proxy" };

/* The key of the certificate that a kubelet signs for itself, which names no address and may have expired. */
static char *read_own_key(const char *kubelet_dir)
{
	AUTO_FREE char *path = xasprintf("%s/pki/kubelet.crt", kubelet_dir);
	FILE *file = fopen(path, "re");
	if (!file)
		return NULL;
	X509 *certificate = PEM_read_X509(file, NULL, NULL, NULL);
	unsigned char *key = NULL, digest[SHA256_DIGEST_LENGTH], base64[2 * SHA256_DIGEST_LENGTH];
	int key_len = certificate ? i2d_X509_PUBKEY(X509_get_X509_PUBKEY(certificate), &key) : 0;
	char *pin = NULL;

	if (key_len > 0 && SHA256(key, (size_t)key_len, digest)) {
		EVP_EncodeBlock(base64, digest, sizeof(digest));
		pin = xasprintf("sha256//%s", base64);
	}
	ERR_clear_error();
	OPENSSL_free(key);
	X509_free(certificate);
	(void)fclose(file);
	return pin;
}

static void on_answer(void *ctx, const struct kube_response *response);

/* False if this node has no such route. */
static bool ask(struct kubelet_call *call)
{
	const struct context *context = call->context;
	const struct node *node = context->view->node;
	AUTO_BUF struct buf path = BUF(1024);
	AUTO_FREE char *server = NULL, *pin = NULL;

	if (call->route == ROUTE_PROXY) {
		buf_puts(&path, "/api/v1/nodes/");
		kube_escape(&path, context->options->node_name);
		buf_puts(&path, "/proxy");
	} else {
		if (!node || !node->internal_ip[0] || !node->kubelet_port)
			return false;
		if (call->route == ROUTE_OWN_KEY && !(pin = read_own_key(context->options->kubelet_dir)))
			return false;
		server = xasprintf(strchr(node->internal_ip, ':') ? "https://[%s]:%d" : "https://%s:%d",
		                   node->internal_ip, node->kubelet_port);
	}
	buf_puts(&path, call->page->path);
	struct kube_request request = {
		.path = buf_cstr(&path),
		.server = server,
		.server_pinned_key = pin,
		.timeout_ms = call->page->timeout_ms,
		.max_body_bytes = call->page->max_bytes,
		.on_done = on_answer,
		.ctx = call,
	};
	call->pending = kube_send(context->client, &request);
	return true;
}

static void ask_from(struct kubelet_call *call, enum kubelet_route first)
{
	for (call->route = first; call->route < KUBELET_ROUTES; call->route++)
		if (ask(call))
			return;
	call->route = ROUTE_CLUSTER_CA;
	call->page->failed(call->ctx, buf_cstr(&call->problems));
}

static void on_answer(void *ctx, const struct kube_response *response)
{
	struct kubelet_call *call = ctx;
	struct err err;

	call->pending = NULL;
	if (response->error == 0 &&
	    call->page->take(call->ctx, (struct str){ response->body, response->body_len }, &err) == 0)
		return;
	buf_printf(&call->problems, "%sby %s: %s", call->problems.len ? "; " : "",
	           kubelet_route_names[call->route], response->error < 0 ? response->message : err.text);
	ask_from(call, call->route + 1);
}

void kubelet_call_start(struct kubelet_call *call)
{
	kubelet_call_clear(call);
	call->problems = BUF(PROBLEMS_MAX_BYTES);
	ask_from(call, call->route);
}

void kubelet_call_clear(struct kubelet_call *call)
{
	kube_cancel(TAKE(call->pending));
	buf_free(&call->problems);
}
