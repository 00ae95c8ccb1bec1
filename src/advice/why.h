/* Why a pod has no node. */
#pragma once

#include "advice/words.h"

enum why_state {
	WHY_MISSING, /* the cluster has no such pod, or it has finished */
	WHY_BOUND,   /* it has a node */
	WHY_FITS,    /* a node would take it now */
	WHY_MAY_FIT, /* only as far as can be counted */
	WHY_UNKNOWN, /* the cluster or the pod cannot be read */
	WHY_OTHER_SCHEDULER,
	WHY_GATED,
	WHY_NOMINATED, /* it waits for a node on which room is being made */
	WHY_BLOCKED,
};

/* What one cluster says. It keeps nothing of the cluster. */
struct why {
	struct arena arena;
	enum why_state state;
	const char *summary; /* a sentence */
	struct strings lines;
	json_t *json; /* one element of "clusters" */
};

/* `cluster` is NULL for one that is unknown, and then `error` says why. */
void why_explain(const char *cluster_name, const struct cluster *cluster, const char *error,
                 const char *namespace, const char *name, struct why *ret);
void why_free(struct why *why);
#define AUTO_WHY __attribute__((cleanup(why_free)))
