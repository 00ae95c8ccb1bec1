/* The request that sets or withdraws the batch resources on the Node. */
#pragma once

#include "agent/context.h"
#include "kube/client.h"

/* Sends `request`, whose callback the caller has filled in. An amount of NODE_ABSENT removes the key. */
struct kube_call *offer_patch_send(const struct context *context, const int64_t amounts[AMOUNTS],
                                   struct kube_request request);

/* What the live pods request of a batch resource, bound ones that are still Pending too. */
int64_t offer_held(const struct node_view *view, enum amount amount);
/* Whether a field manager is a program that publishes batch resources itself: not us, the
 * kubelet or kubectl. */
bool offer_is_rival(const char *manager);
