/* Whether a workload's controller can replace its pods with those of a new template, in the room that there
 * is. */
#pragma once

#include "place/site.h"

/* How a controller goes about it. */
struct rollout {
	int64_t replicas;
	int64_t unavailable; /* how many fewer than `replicas` it lets run meanwhile */
	int64_t kept;        /* old pods that stay for good: a StatefulSet's partition */
	bool keeps_old;      /* every old pod runs until all the new ones do */
	bool recreates;      /* every old pod goes first */
};

/* False for a workload whose running pods stay as they are when its template changes. */
bool rollout_replaces_pods(const struct manifest_object *object, const json_t *live);
/* Whether the cluster's copy is in the middle of a rollout. */
bool rollout_unfinished(const json_t *live);
struct rollout rollout_of(const struct manifest_object *object, const json_t *live, int64_t replicas);

/* How many of the new pods the cluster would hold once the old ones are gone. */
int64_t rollout_capacity(const struct site *site, const struct holding *holding,
                         const struct plan_share *share);

/* Plays the rollout of one share through on its site, and lowers the item's verdict unless it is sure to end.
 */
void rollout_play(struct site *site, struct plan_item *item, size_t source, const char *cluster_name);
