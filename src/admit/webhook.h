/* The inside of the service, shared by service.c and routes.c. */
#pragma once

#include "admit/review.h"
#include "admit/service.h"
#include "base/prom.h"
#include "cluster/live.h"

struct webhook {
	struct webhook_options options;
	struct kube_client *client;
	struct cluster *cluster;
	struct census census;
	struct reviewer reviewer;
	struct outbox *outbox;

	struct pod_listener listener;
	struct live *live;
	struct kube_informer *ledger_watch;
	struct kube_call *ledger_write;
	int ledger_error; /* of the latest write */
	struct event *tick;
	int64_t started_ns;

	struct tls_server *tls;
	struct http_server *https, *http;
	struct prom_histogram review_seconds;
	int64_t malformed;
};

struct moment moment_now(void);
/* NULL while reviews may rely on the cluster's state and on the ledger. */
const char *webhook_why_unknown(struct webhook *webhook);
int webhook_listen(struct webhook *webhook, struct err *err);
