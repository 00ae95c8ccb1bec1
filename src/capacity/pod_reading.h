/* All that a cluster keeps of a pod, read without the cluster. That is most of the work of adding a pod, and
 * any thread can do it. */
#pragma once

#include "capacity/state.h"

/* It lives in an arena, its traits' facets too. */
struct pod_reading {
	bool finished;                          /* then nothing else is read */
	const char *node_name, *nominated_node; /* "" for none */
	struct resources requests;              /* with its pod slot */
	struct pod_traits traits;               /* only facets, if it has neither node */
	uint32_t started_s;
	int32_t priority; /* this and the next only if it is nominated */
	bool queued;      /* the default scheduler is sure to know of it */
};

int pod_read(struct arena *arena, const char *namespace, struct jv pod, struct pod_reading *ret,
             struct err *err);
/* Any object. NULL unless it says that it is a Pod, and can be read. */
struct pod_reading *pod_read_ahead(struct arena *arena, struct jv object);

/* Every pod takes one slot. What it asks none of needs no column. */
struct resources requests_with_slot(struct arena *arena, struct resources requests);

/* pods_set() and cluster_set() for a pod that has been read. They use the reading up. */
void pods_put(struct cluster *cluster, const struct object_id *id, struct jv pod,
              struct pod_reading *reading);
int cluster_set_read(struct cluster *cluster, struct jv pod, struct pod_reading *reading, struct err *err);
