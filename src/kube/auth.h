/* Private to src/kube: keeps an endpoint's token and certificate current. */
#pragma once

#include "kube/plugin.h"

/* Set the first four fields and zero the rest. */
struct kube_auth {
	struct event_base *base;
	struct kube_endpoint *endpoint;
	void (*on_settled)(void *ctx); /* a plugin has finished, well or not */
	void *ctx;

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
