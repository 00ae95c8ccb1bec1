/* The node's CPUs, NUMA zones and pinned CPUs as a NodeResourceTopology has them for Koordinator. */
#pragma once

#include "agent/enforce/cpu_pools.h"
#include "agent/koordinator/kubelet_config.h"
#include "agent/koordinator/object.h"
#include "model/cpuset.h"

extern const struct report_kind topology_kind;

/*
 * Writes our zones, annotations and labels into `object`. Other writers' fields stay, and so does
 * whatever depends on something unknown. Needs context->view->node; `kubelet` may be NULL.
 */
void topology_describe(json_t *object, const struct context *context, const struct kubelet_config *kubelet);

/* False while the pinned or the reserved CPUs are unknown. */
bool topology_pools(const struct context *context, const struct kubelet_config *kubelet,
                    struct cpu_pools *out);
