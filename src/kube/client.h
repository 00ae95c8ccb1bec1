/* An asynchronous client of one API server. Callbacks run from the event loop, never from within
 * the call that asked for them. They may start and cancel calls, but not free the client.
 * The process must ignore SIGPIPE. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct buf;
struct err;
struct event_base;
struct kube_call;
struct kube_client;
struct kubeconfig;

#define KUBE_JSON "application/json"
#define KUBE_MERGE_PATCH "application/merge-patch+json"
#define KUBE_APPLY_PATCH "application/apply-patch+yaml" /* takes JSON too */

/* `context` NULL is the current one. Checks the context and its files, but sends nothing.
 * `config` may be freed afterwards. */
int kube_client_new(struct event_base *base, const struct kubeconfig *config, const char *context,
                    struct kube_client **out, struct err *err);
/* kubeconfig_load(path), then kube_client_new for the current context. */
int kube_client_open(struct event_base *base, const char *path, struct kube_client **out, struct err *err);
/* Drops calls in flight without their callbacks. Free the client's informers first. */
void kube_client_free(struct kube_client *client);

struct event_base *kube_client_base(const struct kube_client *client);
const char *kube_client_server(const struct kube_client *client);
/* The context's namespace, or "default". */
const char *kube_client_namespace(const struct kube_client *client);

/* While it is set, only GET is sent. Any other call succeeds with an empty body and status 0: a dry run. */
void kube_client_set_read_only(struct kube_client *client, bool read_only);

struct kube_response {
	/* 0 for a whole 2xx answer. Otherwise a negative errno: ENOENT 404, EACCES 401 and 403,
	 * EEXIST 409, ESTALE 410, EAGAIN 429, EINVAL 400 and 422, EREMOTEIO any other status;
	 * ETIMEDOUT, EFBIG, ENOKEY (no credentials) or ECONNABORTED with no whole answer. */
	int error;
	int status;          /* 0 if none arrived */
	const char *reason;  /* of a Status body, such as "AlreadyExists"; else "" */
	const char *message; /* one printable line that says what failed; "" on success */
	int retry_after_s;   /* 0 if the server named none */
	const char *body;    /* followed by 64 readable bytes, the first NUL */
	size_t body_len;
};

/* Strings are copied. */
struct kube_request {
	const char *method; /* NULL: GET */
	const char *path;   /* with its query, escaped: see kube_escape */
	const char *body;
	size_t body_len;          /* 0: strlen(body) */
	const char *content_type; /* NULL: KUBE_JSON */
	const char *accept;       /* NULL: KUBE_JSON */

	/* Another "https://HOST:PORT", such as a kubelet, to get the same credentials. It is reached
	 * without a proxy and must prove itself to the cluster's CA, or else hold the pinned key. */
	const char *server;
	const char *server_pinned_key; /* "sha256//BASE64" of its SubjectPublicKeyInfo */

	/* For a large answer: over HTTP/1.1, on a connection of its own. An API server sends that twice as
	 * fast. */
	bool bulk;

	int64_t timeout_ms;      /* for the whole call, retries included; 0: 30 s */
	int64_t idle_timeout_ms; /* for silence; 0: no limit of its own */
	size_t max_body_bytes;   /* of a buffered answer; 0: 4 MiB */
	/* How often to wait and resend when a 429 or 5xx names a Retry-After. Leave it 0 for an
	 * eviction, whose 429 is an answer. */
	int retries;
	struct buf *warnings; /* if set, gets the answer's Warning headers, a line each */

	/* If set, hears that a 2xx answer has begun. */
	void (*on_open)(void *ctx);
	/* If set, gets a 2xx body piece by piece, unbuffered. A negative return ends the call with
	 * that error and message. */
	int (*on_data)(void *ctx, const char *data, size_t len, struct err *err);
	/* Called exactly once unless cancelled; the call is gone when it returns. May be NULL. */
	void (*on_done)(void *ctx, const struct kube_response *response);
	void *ctx;
};

/* Never fails: every failure reaches on_done. */
struct kube_call *kube_send(struct kube_client *client, const struct kube_request *request);
/* No callback follows. Takes NULL. */
void kube_cancel(struct kube_call *call);

/* For commands: runs the event loop until the answer is there, and appends its body to `body`
 * (may be NULL), whatever the status. Returns kube_response's error. Not from a callback. */
int kube_send_wait(struct kube_client *client, const struct kube_request *request, struct buf *body,
                   struct err *err);

/* Appends `text` as one path segment or query value. */
void kube_escape(struct buf *out, const char *text);
