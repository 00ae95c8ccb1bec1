/* Keeps one tier's resources on the Node equal to its offer, and never below what pods hold. */
#pragma once

#include "agent/offer/offer.h"
#include "agent/offer/patch.h"
#include "base/backoff.h"

struct rival {
	char name[MANAGER_SIZE];
	int64_t amounts[AMOUNTS];
	int64_t changed_ns;
	bool owns_now, repeated;
};

struct listing {
	const struct context *context;
	enum tier tier;
	struct offer_view *offer;
	struct event *wake; /* the publisher's, to look again after a write */
	struct rival rival;
	struct complaint withheld, failure;

	struct kube_call *call;
	int64_t sending[AMOUNTS], written[AMOUNTS];
	uint64_t sent_at_generation;
	bool echo_awaited;
	char *explanation, *error;
	int64_t written_ns, not_before_ns;
	struct backoff backoff;
	int64_t successes, failures;
};

/* It must stay at its address. */
void listing_init(struct listing *listing, const struct context *context, enum tier tier,
                  struct offer_view *offer, struct event *wake);
void listing_clear(struct listing *listing);

/* Fills in what the offer says is held, published and withheld, and writes to the Node if that is due. */
void listing_publish(struct listing *listing);
