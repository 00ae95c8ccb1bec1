/* Computes the batch and mid offers, and keeps them on the Node. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "agent/offer/offer.h"

struct publisher;

struct publisher *publisher_new(const struct context *context);
void publisher_free(struct publisher *publisher);

/* After each sample. */
void publisher_tick(struct publisher *publisher);
/* The Node or its pods changed: look again from the loop, at once. */
void publisher_wake(struct publisher *publisher);
/* New settings apply at once, where a change of usage would be smoothed. */
void publisher_reconfigure(struct publisher *publisher);

/* Offers no more than pods hold, until it is called with NULL. `why` is a literal. */
void publisher_close(struct publisher *publisher, const char *why);

/* It stays at the same address. */
const struct offer_view *publisher_offer(const struct publisher *publisher);

/* Why the last write failed, or NULL. */
const char *publisher_error(const struct publisher *publisher);
/* How many writes have succeeded, or failed. */
int64_t publisher_writes(const struct publisher *publisher, bool succeeded);
