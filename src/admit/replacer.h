/* A pod's requests cannot change. So one that has waited too long for idle room is evicted, if its owner will
 * make another, and the ledger sees to it that the next one keeps its ordinary requests. */
#pragma once

#include "admit/census.h"

struct outbox;

/* Call it every second, while the cluster's state is current. */
void replace_waiting_pods(struct census *census, const struct cluster *cluster, struct outbox *outbox,
                          struct moment now);
