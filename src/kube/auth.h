/* Private to src/kube: keeps an endpoint's token and certificate current. */
#pragma once

#include <sys/queue.h>

#include "kube/plugin.h"

#define KUBE_PLUGINS_AT_ONCE 4 /* in one process */

/* Set the first four fields and zero the rest. */
struct kube_auth {
	struct event_base *base;
	struct kube_endpoint *endpoint;
	void (*on_settled)(void *ctx); /* a plugin has finished, well or not, or may now start */
	void *ctx;

	TAILQ_ENTRY(kube_auth) link;
	bool queued;        /* its plugin waits for others to finish */
	struct event *turn; /* the timer of its turn, while it has one */
	struct kube_plugin *running;
	int64_t generation;     /* counts the plugin's answers */
	int64_t valid_until_ns; /* of the last answer, or of the failure */
	struct err failure;
};

/* Updates the endpoint's credentials. -EINPROGRESS: ask again after on_settled. */
int kube_auth_refresh(struct kube_auth *auth, struct err *err);
/* The server refused the credentials of that generation. Returns whether there may be newer ones. */
bool kube_auth_refused(struct kube_auth *auth, int64_t generation);
void kube_auth_clear(struct kube_auth *auth);
