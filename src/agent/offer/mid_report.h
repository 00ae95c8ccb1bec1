/* The mid offer in `status` and in the metrics. */
#pragma once

#include "agent/offer/offer.h"

/* A new reference: null unless mid resources are published, or being withdrawn. */
json_t *mid_offer_json(const struct offer_view *offer);
void mid_offer_metrics(const struct offer_view *offer, const struct context *context, struct buf *out);
