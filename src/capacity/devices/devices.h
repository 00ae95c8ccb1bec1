/* What the devices of Dynamic Resource Allocation mean to a count. */
#pragma once

#include "capacity/query.h"
#include "capacity/store.h"

store_parser devices_parse_object;

/* Packs the claims of a bound pod. The facet stays empty if it has none. */
void devices_pack_pod(struct buf *facet, const char *namespace, struct jv pod);

/*
 * What each node has free of a resource that the pod requests. That is `free`, the resource's column or NULL,
 * unless a DeviceClass backs it: then nodes without a device plugin for it have plenty, and limit_by_devices
 * counts their devices.
 */
const int64_t *devices_stand_in(struct query *query, const char *resource, const int64_t *free);

/* What the claims that are made for one replica add to this key of a ResourceQuota that has no scopes. */
milli_t devices_quota_charge(struct query *query, const char *key);

void limit_by_devices(struct query *query);

/*
 * Needs do not tell the whole truth where roles draw on devices that overlap only in part, or share a claim.
 * Given each role's filtered query and counts[role][slot], this says whether all those pods do get devices.
 */
bool devices_confirm(struct query *const *queries, const int32_t *const *counts, size_t roles);

/* Takes what counts[slot] replicas on each node would. It runs before they are bound, and may fill their
 * facet. */
void devices_reserve(struct cluster *cluster, struct query *query, const int32_t *counts, struct buf *facet);

/* Gives back the devices of the claims that only this pod uses. Call it before pods_remove. */
void devices_release(struct cluster *cluster, uint32_t pod);

/* Gives a new node free copies of the slices that are the node's `like` alone. */
void devices_clone_node(struct cluster *cluster, const char *like, const char *name);

/* The devices of one driver that belong to a single node, for each slot. */
struct device_tally {
	const char *driver;
	int64_t *allocated, *free; /* partitions of one device count only as far as they can exist together */
};

size_t devices_tally(struct arena *arena, const struct cluster *cluster, struct device_tally **ret);
