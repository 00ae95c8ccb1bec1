/* Conveniences on top of the client's calls. */
#include <event2/event.h>

#include "base/buf.h"
#include "base/err.h"
#include "kube/client.h"

struct waiter {
	struct buf *body;
	struct err *err;
	bool done;
	int rc;
};

static void on_done(void *ctx, const struct kube_response *response)
{
	struct waiter *waiter = ctx;
	bool kept = !waiter->body || buf_add(waiter->body, response->body, response->body_len);

	waiter->done = true;
	if (response->error)
		waiter->rc = err_set(waiter->err, -response->error, "%s", response->message);
	else if (!kept)
		waiter->rc = err_set(waiter->err, EFBIG, "the answer is over the limit of %zu bytes",
		                     waiter->body->limit);
}

int kube_send_wait(struct kube_client *client, const struct kube_request *request, struct buf *body,
                   struct err *err)
{
	struct waiter waiter = { .body = body, .err = err };
	struct kube_request own = *request;

	own.on_open = NULL;
	own.on_data = NULL;
	own.on_done = on_done;
	own.ctx = &waiter;
	struct kube_call *call = kube_send(client, &own);
	while (!waiter.done) {
		if (event_base_loop(kube_client_base(client), EVLOOP_ONCE) < 0 && !waiter.done) {
			kube_cancel(call);
			return err_set(err, EDEADLK, "the event loop cannot run");
		}
	}
	return waiter.rc;
}

void kube_escape(struct buf *out, const char *text)
{
	static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-._~";

	for (; *text; text++) {
		if (strchr(plain, *text))
			buf_putc(out, *text);
		else
			buf_printf(out, "%%%02X", (unsigned char)*text);
	}
}
