/*
 * The connection to the runtime. The runtime starts no container while it waits for a plugin, so a thread
 * hangs up if the event loop leaves a call waiting; the runtime then carries on without us.
 */
#pragma once

#include "agent/nri/messages.h"

struct event_base;
struct nri_link;

struct nri_link_hooks {
	/* Answer it with nri_link_reply, now or within 200 ms. */
	void (*on_call)(void *ctx, const struct nri_call *call);
	/* The link is of no more use, and may be closed from here. ETIMEDOUT says that we were too slow. */
	void (*on_end)(void *ctx, const struct err *why);
	void *ctx;
};

/* Connects and registers. */
int nri_link_open(struct event_base *base, const char *path, struct nri_link_hooks hooks,
                  struct nri_link **out, struct err *err);
/* Takes NULL. */
void nri_link_close(struct nri_link *link);

void nri_link_reply(struct nri_link *link, const struct nri_call *call,
                    const struct nri_adjustment *adjustment);
