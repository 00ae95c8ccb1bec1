/* The resources, labels and annotation of Koordinator's Device object, and an entry's place in the machine.
 */
#pragma once

#include <jansson.h>

#define GPU_CORE "koordinator.sh/gpu-core"
#define GPU_MEMORY "koordinator.sh/gpu-memory"
#define GPU_MEMORY_RATIO "koordinator.sh/gpu-memory-ratio"
#define RDMA_RESOURCE "koordinator.sh/rdma"

#define LABEL_VENDOR "node.koordinator.sh/gpu-vendor"
#define LABEL_MODEL "node.koordinator.sh/gpu-model"
#define LABEL_DRIVER "node.koordinator.sh/gpu-driver-version"
#define LABEL_PARTITION_POLICY "node.koordinator.sh/gpu-partition-policy"
#define ANNOTATION_PARTITIONS "scheduling.koordinator.sh/gpu-partitions"

/* A new `topology`. Koordinator's scheduler finds the socket from the NUMA node. */
static inline json_t *device_topology(int numa_node, const char *pci_root, const char *bus_id)
{
	return json_pack("{sisissss*}", "socketID", -1, "nodeID", numa_node, "pcieID", pci_root, "busID",
	                 bus_id[0] ? bus_id : NULL);
}
