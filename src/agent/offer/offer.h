/* Computes the batch and mid offers from the node view. */
#pragma once

#include "agent/context.h"
#include "policy/mid.h"
#include "policy/offer.h"
#include "policy/victims.h"

struct resource_offer {
	bool known;    /* terms and level have been computed */
	bool current;  /* from the newest sample */
	bool degraded; /* not for degradeTimeMinutes: only what is held is published */
	union {
		struct offer_terms terms;
		struct mid_terms mid_terms;
	};
	int64_t unusable;  /* left out of terms.capacity: pinned CPUs and the like, or hugepages */
	int64_t level;     /* the steady offer, before `held` raises it */
	int64_t held;      /* requested by live pods */
	int64_t published; /* what the Node has, or should have in a dry run; UNSET if none */
};

struct offer_view {
	struct resource_offer of[AMOUNTS];
	const char *withheld; /* why nothing is being published now, or NULL */
	const char *closed;   /* why no more is offered than pods hold, or NULL */

	bool has_mid;  /* the rest means something: mid resources are published, or being withdrawn */
	bool mid_cold; /* the prediction has too little history to say that they should be few */
	struct resource_offer mid[AMOUNTS];
	const char *mid_withheld;
};

/* All zeros is the start. */
struct offer_history {
	struct offer_past {
		struct offer_trend trend;
		int64_t sampled_ns;
	} of[TIERS][AMOUNTS];
};

/* After each sample. */
void offer_update(struct offer_view *offer, struct offer_history *history, const struct context *context);

/* What eviction judges mid pods' requests against, where we publish: UNSET while that is only a guess. */
int64_t offer_mid_computed(const struct offer_view *offer, enum amount amount);

/* Appends the terms of a current offer, for the log. */
void offer_explain(struct buf *text, const struct offer_view *offer, enum tier tier, enum amount amount);
