/* Adds up what the node offers and what each namespace requests, uses and loses, for `gleaner savings`. */
#pragma once

#include "agent/config/store.h"
#include "agent/evict/evictor.h"

struct ledger;

struct ledger *ledger_new(const struct context *context, const struct config_store *config_store,
                          const struct offer_view *offer, const struct evictor *evictor);
void ledger_free(struct ledger *ledger);

/* Straight after each sample: it reads one more CPU counter, to compare with the sample's. */
void ledger_tick(struct ledger *ledger);

/* On each change to a pod, since one may come and go between two samples. */
void ledger_pod_changed(struct ledger *ledger, const struct node_pod *pod);

/* Appends gleaner_accounted_* in Prometheus' text format. */
void ledger_metrics(const struct ledger *ledger, struct buf *out);
