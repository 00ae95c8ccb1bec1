/* Changes that can be laid on a cluster_copy(), beside the reservations of fit.h. Slots of existing nodes and
 * ids of remaining pods stay as they are in the original. */
#pragma once

#include "capacity/state.h"

/* The pod is gone, and so are the claims on devices that only it used. */
void overlay_remove_pod(struct cluster *copy, uint32_t pod);

/* These bound pods stay, but hold none of their requests. They must not be removed or moved afterwards. */
void overlay_waive_requests(struct cluster *copy, const uint32_t *pods, size_t count);

/* Cordons a node, and lets no pod in even if it tolerates that. Its pods stay. */
void overlay_close_node(struct cluster *copy, uint32_t slot);

/*
 * Adds ready nodes like the one in a slot, named after it: "gpu-1-new-1" and on. Each has its labels, its
 * lasting taints, its DaemonSet and static pods, and a CSINode and ResourceSlices like its own. A label whose
 * value is the node's name or hostname gets the new name.
 */
void overlay_add_nodes(struct cluster *copy, uint32_t like, size_t count);
