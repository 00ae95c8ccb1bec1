#include "capacity/kinds.h"

#include <string.h>

#define NAMESPACED true
#define GLOBAL false

const struct cluster_kind_info cluster_kinds[KIND_COUNT] = {
	[KIND_NODE] = { "Node", "v1", "nodes", GLOBAL },
	[KIND_POD] = { "Pod", "v1", "pods", NAMESPACED },
	[KIND_NAMESPACE] = { "Namespace", "v1", "namespaces", GLOBAL },
	[KIND_RESOURCE_QUOTA] = { "ResourceQuota", "v1", "resourcequotas", NAMESPACED },
	[KIND_LIMIT_RANGE] = { "LimitRange", "v1", "limitranges", NAMESPACED },
	[KIND_RUNTIME_CLASS] = { "RuntimeClass", "node.k8s.io/v1", "runtimeclasses", GLOBAL },
	[KIND_PRIORITY_CLASS] = { "PriorityClass", "scheduling.k8s.io/v1", "priorityclasses", GLOBAL },
	[KIND_PERSISTENT_VOLUME] = { "PersistentVolume", "v1", "persistentvolumes", GLOBAL },
	[KIND_VOLUME_CLAIM] = { "PersistentVolumeClaim", "v1", "persistentvolumeclaims", NAMESPACED },
	[KIND_STORAGE_CLASS] = { "StorageClass", "storage.k8s.io/v1", "storageclasses", GLOBAL },
	[KIND_CSI_NODE] = { "CSINode", "storage.k8s.io/v1", "csinodes", GLOBAL },
	[KIND_CSI_DRIVER] = { "CSIDriver", "storage.k8s.io/v1", "csidrivers", GLOBAL },
	[KIND_STORAGE_CAPACITY] = { "CSIStorageCapacity", "storage.k8s.io/v1", "csistoragecapacities",
	                            NAMESPACED },
	[KIND_VOLUME_ATTACHMENT] = { "VolumeAttachment", "storage.k8s.io/v1", "volumeattachments", GLOBAL },
	[KIND_RESOURCE_CLAIM] = { "ResourceClaim",
	                          "resource.k8s.io/v1",
	                          "resourceclaims",
	                          NAMESPACED,
	                          { "v1beta2", "v1beta1" } },
	[KIND_CLAIM_TEMPLATE] = { "ResourceClaimTemplate",
	                          "resource.k8s.io/v1",
	                          "resourceclaimtemplates",
	                          NAMESPACED,
	                          { "v1beta2", "v1beta1" } },
	[KIND_DEVICE_CLASS] = { "DeviceClass",
	                        "resource.k8s.io/v1",
	                        "deviceclasses",
	                        GLOBAL,
	                        { "v1beta2", "v1beta1" } },
	[KIND_RESOURCE_SLICE] = { "ResourceSlice",
	                          "resource.k8s.io/v1",
	                          "resourceslices",
	                          GLOBAL,
	                          { "v1beta2", "v1beta1" } },
	[KIND_DEVICE_TAINT_RULE] = { "DeviceTaintRule",
	                             "resource.k8s.io/v1",
	                             "devicetaintrules",
	                             GLOBAL,
	                             { "v1beta2", "v1alpha3" } },
	[KIND_DISRUPTION_BUDGET] = { "PodDisruptionBudget", "policy/v1", "poddisruptionbudgets", NAMESPACED },
	[KIND_CLUSTER_QUEUE] = { "ClusterQueue",
	                         "kueue.x-k8s.io/v1beta2",
	                         "clusterqueues",
	                         GLOBAL,
	                         { "v1beta1" } },
	[KIND_LOCAL_QUEUE] = { "LocalQueue",
	                       "kueue.x-k8s.io/v1beta2",
	                       "localqueues",
	                       NAMESPACED,
	                       { "v1beta1" } },
	[KIND_RESOURCE_FLAVOR] = { "ResourceFlavor",
	                           "kueue.x-k8s.io/v1beta2",
	                           "resourceflavors",
	                           GLOBAL,
	                           { "v1beta1" } },
	[KIND_COHORT] = { "Cohort", "kueue.x-k8s.io/v1beta2", "cohorts", GLOBAL, { "v1beta1", "v1alpha1" } },
	[KIND_TOPOLOGY] = { "Topology",
	                    "kueue.x-k8s.io/v1beta2",
	                    "topologies",
	                    GLOBAL,
	                    { "v1beta1", "v1alpha1" } },
	[KIND_TRAINING_RUNTIME] = { "TrainingRuntime", "trainer.kubeflow.org/v1alpha1", "trainingruntimes",
	                            NAMESPACED },
	[KIND_CLUSTER_TRAINING_RUNTIME] = { "ClusterTrainingRuntime", "trainer.kubeflow.org/v1alpha1",
	                                    "clustertrainingruntimes", GLOBAL },
	[KIND_SERVING_RUNTIME] = { "ServingRuntime", "serving.kserve.io/v1alpha1", "servingruntimes",
	                           NAMESPACED },
	[KIND_CLUSTER_SERVING_RUNTIME] = { "ClusterServingRuntime", "serving.kserve.io/v1alpha1",
	                                   "clusterservingruntimes", GLOBAL },
};

/* Another group can have a kind of the same name: Longhorn has a Node. */
static bool in_group(const char *own, const char *api_version)
{
	const char *slash = strchr(api_version, '/');

	if (!*own)
		return true;
	return slash ? strncmp(own, api_version, (size_t)(slash - api_version) + 1) == 0 : !strchr(own, '/');
}

enum cluster_kind cluster_kind_of(const char *api_version, const char *kind)
{
	enum cluster_kind known = 0;

	while (known < KIND_COUNT && (strcmp(kind, cluster_kinds[known].kind) != 0 ||
	                              !in_group(api_version, cluster_kinds[known].api_version)))
		known++;
	return known;
}
