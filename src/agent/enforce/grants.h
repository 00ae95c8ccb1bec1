/* From the settings and a pod's annotations to its grant. No annotation gains a pod anything at another's
 * cost. */
#pragma once

#include "agent/enforce/cpu_pools.h"
#include "policy/cache_share.h"
#include "policy/grant.h"

/* What every pod's grant depends on, besides the pod. All zeros is the start. */
struct grant_basis {
	bool known;
	bool pools_known;
	bool batch_runs;
	bool has_resctrl;
	double normalization;
	int64_t node_memory_bytes;
	struct cpu_pools pools;
	uint64_t digest; /* of all that, and of the settings */
};

/* Returns whether it has changed. What cannot be known now stays as it was. */
bool grant_basis_update(struct grant_basis *basis, const struct context *context, const char *resctrl);

/* For a pod with a spec. The first annotation that had to be refused is described in `refused`, with a code.
 */
struct grant grant_for(const struct context *context, const struct grant_basis *basis,
                       const struct node_pod *pod, struct err *refused);
/* Takes everything back. */
struct grant grant_nothing(const struct node_view *view, const struct node_pod *pod);

/* Parts of a grant that the node's own controls need too. `refused` may be NULL. */
void grant_memory(const struct config *config, bool batch_runs, const struct node_pod *pod,
                  struct grant *grant, struct err *refused);
/* Whether the pod has a resctrl group of its own, and its share. */
bool grant_own_cache(const struct config *config, const struct node_pod *pod, struct cache_share *share,
                     struct err *refused);

bool resctrl_is_asked_for(const struct config *config);
