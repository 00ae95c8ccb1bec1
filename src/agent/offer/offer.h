/* Computes the offer from the node view. */
#pragma once

#include "agent/context.h"
#include "policy/offer.h"

struct resource_offer {
	bool known;    /* terms and level have been computed */
	bool current;  /* from the newest sample */
	bool degraded; /* not for degradeTimeMinutes: only what is held is published */
	struct offer_terms terms;
	int64_t unusable;  /* left out of terms.capacity: pinned CPUs and the like, or hugepages */
	int64_t level;     /* the steady offer, before `held` raises it */
	int64_t held;      /* requested by live pods */
	int64_t published; /* what the Node has, or should have in a dry run; UNSET if none */
};

struct offer_view {
	struct resource_offer of[AMOUNTS];
	const char *withheld; /* why nothing is being published now, or NULL */
	const char *closed;   /* why no more is offered than pods hold, or NULL */
};

/* All zeros is the start. */
struct offer_history {
	struct offer_trend trend[AMOUNTS];
	int64_t sampled_ns[AMOUNTS];
};

/* After each sample. */
void offer_update(struct offer_view *offer, struct offer_history *history, const struct context *context);
