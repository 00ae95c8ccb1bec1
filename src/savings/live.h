/* Fills a sheet from the agents themselves: each is read twice, through the API server's proxy to its pod. */
#pragma once

#include "base/err.h"
#include "savings/sheet.h"

struct kube_client;

struct live_options {
	const char *namespace;  /* of the agents, or NULL for any */
	const char *pool_label; /* or NULL */
	int64_t interval_ns;    /* between the two readings */
	int64_t timeout_ns;     /* of each request */
};

/* -ENODATA if there is no agent, or none could be read. */
int live_read(struct kube_client *client, const struct live_options *options, struct sheet *sheet,
              struct err *err);
