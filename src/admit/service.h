/* `gleaner admit`: follows the cluster, answers the API server's reviews, and keeps the ledger shared. */
#pragma once

#include "net/tls.h"

struct kube_client;
struct webhook;

/* What it points to must outlive the webhook. */
struct webhook_options {
	const char *listen, *http_listen;
	struct tls_files tls;
	const char *priority_class;
	const char *namespace; /* Gleaner's own */
	const char *ledger;    /* a ConfigMap there; NULL: history lasts only as long as the process */
};

int webhook_start(struct kube_client *client, const struct webhook_options *options, struct webhook **out,
                  struct err *err);
void webhook_free(struct webhook *webhook);
