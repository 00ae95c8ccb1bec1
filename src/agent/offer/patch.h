/* A tier's two resources on the Node: what is there, who holds them, and the request that sets them. */
#pragma once

#include "agent/context.h"
#include "kube/client.h"
#include "policy/victims.h"

/* "batch" or "mid". */
const char *tier_name(enum tier tier);

/* Sends `request`, whose callback the caller has filled in. An amount of NODE_ABSENT removes the key. */
struct kube_call *offer_patch_send(const struct context *context, enum tier tier,
                                   const int64_t amounts[AMOUNTS], struct kube_request request);

/* Points into the Node. */
struct listed {
	const int64_t *capacity, *allocatable;
	const char *manager;
};

struct listed offer_listed(const struct node *node, enum tier tier);

/* What a pod requests of a resource, if it is live. A bound one that is still Pending is. */
int64_t offer_held_by(const struct node_pod *pod, enum tier tier, enum amount amount);
/* The sum of that over the node's pods. */
int64_t offer_held(const struct node_view *view, enum tier tier, enum amount amount);

/* Whether the settings ask us to publish the tier. */
bool offer_is_enabled(const struct config *config, enum tier tier);
/* Mid resources that we neither publish nor have published are someone else's, and stay as they are. */
bool offer_mid_is_ours(const struct context *context);
/* Whether a field manager is a program that publishes these resources itself: not us, the
 * kubelet or kubectl. */
bool offer_is_rival(const char *manager);
