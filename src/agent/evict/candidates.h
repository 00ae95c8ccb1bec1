/* The node's pods as the eviction policy sees them. */
#pragma once

#include "agent/evict/api.h"
#include "agent/observe/view.h"

/* Good for one turn of the loop. Each pod's `owner` is its struct node_pod. */
struct candidates {
	VEC(struct evict_pod) pods;
};

/* Whether its requests count: it is live, and the kubelet has admitted it. Anyone can bind a pod of any size
 * to a node, and the moment before the kubelet rejects it must not cost other pods their place. */
bool pod_is_admitted(const struct node_pod *pod);

/* Those that `scope` holds. A pod's memory is all that its eviction would free. */
struct candidates candidates_list(struct evict_api *api, const struct memory_scope *scope, int64_t now_ns);
void candidates_free(struct candidates *candidates);
#define AUTO_CANDIDATES __attribute__((cleanup(candidates_free)))
