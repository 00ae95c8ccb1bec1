/* Add a field only after reading what the scheduler and admission do with it. One that Kubernetes has dropped
 * stays, for older clusters. */
#include "model/known_fields.h"

#define UNTIL_IT_BINDS true
#define FIELDS(...) ((const struct known_field[]){ __VA_ARGS__, { NULL } })

/* clang-format off */
const struct known_field *const known_fields[SHAPE_COUNT] = {
	[SHAPE_POD] = FIELDS(
		{ "spec", 2, WIRE_OBJECT, SHAPE_POD_SPEC }, { "status", 3, WIRE_OBJECT, SHAPE_POD_STATUS },
		{ "metadata", 1, WIRE_OBJECT, SHAPE_METADATA },
		{ "apiVersion", 0 }, { "kind", 0 }),
	[SHAPE_POD_SPEC] = FIELDS(
		{ "volumes", 1, WIRE_OBJECTS, SHAPE_VOLUME },
		{ "containers", 2, WIRE_OBJECTS, SHAPE_CONTAINER },
		{ "securityContext", 14, WIRE_OBJECT, SHAPE_POD_SECURITY, UNTIL_IT_BINDS },
		{ "affinity", 18, WIRE_OBJECT, SHAPE_AFFINITY },
		{ "initContainers", 20, WIRE_OBJECTS, SHAPE_CONTAINER },
		{ "tolerations", 22, WIRE_OBJECTS, SHAPE_TOLERATION, UNTIL_IT_BINDS },
		{ "topologySpreadConstraints", 33, WIRE_OBJECTS, SHAPE_SPREAD, UNTIL_IT_BINDS },
		{ "resourceClaims", 39, WIRE_OBJECTS, SHAPE_POD_CLAIM },
		{ "resources", 40, WIRE_OBJECT, SHAPE_RESOURCES }, { "restartPolicy", 3, WIRE_TEXT },
		{ "activeDeadlineSeconds", 5, WIRE_OPTIONAL_INT }, { "nodeSelector", 7, WIRE_MAP },
		{ "nodeName", 10, WIRE_TEXT }, { "hostNetwork", 11, WIRE_BOOL },
		{ "schedulerName", 19, WIRE_TEXT }, { "priorityClassName", 24, WIRE_TEXT },
		{ "priority", 25, WIRE_OPTIONAL_INT }, { "runtimeClassName", 29, WIRE_TEXT },
		{ "preemptionPolicy", 31, WIRE_TEXT }, { "overhead", 32, WIRE_QUANTITIES },
		{ "os", 36, WIRE_OBJECT, SHAPE_NAMED }, { "hostUsers", 37, WIRE_OPTIONAL_BOOL },
		{ "schedulingGates", 38, WIRE_OBJECTS, SHAPE_NAMED },
		{ "workloadRef", 42, WIRE_OBJECT, SHAPE_NAMED },
		{ "schedulingGroup", 43, WIRE_OBJECT, SHAPE_SCHEDULING_GROUP },
		{ "terminationGracePeriodSeconds", 4 }, { "dnsPolicy", 6 }, { "serviceAccountName", 8 },
		{ "serviceAccount", 9 }, { "hostPID", 12 }, { "hostIPC", 13 }, { "imagePullSecrets", 15 },
		{ "hostname", 16 }, { "subdomain", 17 }, { "automountServiceAccountToken", 21 },
		{ "hostAliases", 23 }, { "dnsConfig", 26 }, { "shareProcessNamespace", 27 },
		{ "readinessGates", 28 }, { "enableServiceLinks", 30 }, { "ephemeralContainers", 34 },
		{ "setHostnameAsFQDN", 35 }, { "hostnameOverride", 41 }, { "evictionResponders", 44 }),
	[SHAPE_POD_STATUS] = FIELDS(
		{ "containerStatuses", 8, WIRE_OBJECTS, SHAPE_CONTAINER_STATUS },
		{ "initContainerStatuses", 10, WIRE_OBJECTS, SHAPE_CONTAINER_STATUS },
		{ "resources", 20, WIRE_OBJECT, SHAPE_RESOURCES }, { "phase", 1, WIRE_TEXT },
		{ "conditions", 2, WIRE_OBJECTS, SHAPE_CONDITION }, { "startTime", 7, WIRE_TIME },
		{ "nominatedNodeName", 11, WIRE_TEXT }, { "resize", 14, WIRE_TEXT },
		{ "resourceClaimStatuses", 15, WIRE_OBJECTS, SHAPE_CLAIM_STATUS },
		{ "extendedResourceClaimStatus", 18, WIRE_OBJECT, SHAPE_EXTENDED_CLAIM_STATUS },
		{ "allocatedResources", 19, WIRE_QUANTITIES },
		{ "nodeAllocatableResourceClaimStatuses", 21, WIRE_OBJECTS, SHAPE_CLAIMED_RESOURCES },
		{ "message", 3 }, { "reason", 4 }, { "hostIP", 5 }, { "podIP", 6 }, { "qosClass", 9 },
		{ "podIPs", 12 }, { "ephemeralContainerStatuses", 13 }, { "hostIPs", 16 },
		{ "observedGeneration", 17 }, { "volumeHealth", 22 }),
	[SHAPE_CONTAINER] = FIELDS(
		{ "ports", 6, WIRE_OBJECTS, SHAPE_PORT }, { "resources", 8, WIRE_OBJECT, SHAPE_RESOURCES },
		{ "restartPolicyRules", 25, WIRE_OBJECTS, SHAPE_RESTART_RULE, UNTIL_IT_BINDS },
		{ "name", 1, WIRE_TEXT }, { "restartPolicy", 24, WIRE_TEXT },
		{ "volumeMounts", 9, WIRE_SKIPPED, SHAPE_MOUNT, UNTIL_IT_BINDS },
		{ "securityContext", 15, WIRE_SKIPPED, SHAPE_CONTAINER_SECURITY, UNTIL_IT_BINDS },
		{ "image", 2 }, { "command", 3 }, { "args", 4 }, { "workingDir", 5 }, { "env", 7 },
		{ "livenessProbe", 10 }, { "readinessProbe", 11 }, { "lifecycle", 12 },
		{ "terminationMessagePath", 13 }, { "imagePullPolicy", 14 }, { "stdin", 16 },
		{ "stdinOnce", 17 }, { "tty", 18 }, { "envFrom", 19 }, { "terminationMessagePolicy", 20 },
		{ "volumeDevices", 21 }, { "startupProbe", 22 }, { "resizePolicy", 23 }),
	[SHAPE_CONTAINER_STATUS] = FIELDS(
		{ "resources", 11, WIRE_OBJECT, SHAPE_RESOURCES }, { "name", 1, WIRE_TEXT },
		{ "allocatedResources", 10, WIRE_QUANTITIES },
		{ "state", 2 }, { "lastState", 3 }, { "ready", 4 }, { "restartCount", 5 }, { "image", 6 },
		{ "imageID", 7 }, { "containerID", 8 }, { "started", 9 }, { "volumeMounts", 12 },
		{ "user", 13 }, { "allocatedResourcesStatus", 14 }, { "stopSignal", 15 }),
	[SHAPE_PORT] = FIELDS(
		{ "hostPort", 2, WIRE_INT }, { "containerPort", 3, WIRE_INT }, { "protocol", 4, WIRE_TEXT },
		{ "hostIP", 5, WIRE_TEXT },
		{ "name", 1 }),
	[SHAPE_RESOURCES] = FIELDS(
		{ "claims", 3, WIRE_OBJECTS, SHAPE_CONTAINER_CLAIM }, { "limits", 1, WIRE_QUANTITIES },
		{ "requests", 2, WIRE_QUANTITIES }),
	[SHAPE_CONTAINER_CLAIM] = FIELDS(
		{ "name", 1, WIRE_TEXT }, { "request", 2, WIRE_TEXT }),
	[SHAPE_POD_CLAIM] = FIELDS(
		{ "name", 1, WIRE_TEXT }, { "source", 2, WIRE_OBJECT },
		{ "resourceClaimName", 3, WIRE_TEXT }, { "resourceClaimTemplateName", 4, WIRE_TEXT }),
	[SHAPE_RESTART_RULE] = FIELDS(
		{ "action", 1, WIRE_TEXT },
		{ "exitCodes", 2 }),
	/* In protobuf a volume has its name as 1, and these others inside 2. */
	[SHAPE_VOLUME] = FIELDS(
		{ "emptyDir", 2, WIRE_OBJECT, SHAPE_EMPTY_DIR, UNTIL_IT_BINDS },
		{ "persistentVolumeClaim", 10, WIRE_OBJECT, SHAPE_CLAIM_SOURCE },
		{ "ephemeral", 29, WIRE_OBJECT, SHAPE_EPHEMERAL_SOURCE }, { "hostPath", 1, WIRE_OBJECT },
		{ "gcePersistentDisk", 3, WIRE_OBJECT, SHAPE_GCE_DISK },
		{ "awsElasticBlockStore", 4, WIRE_OBJECT, SHAPE_AWS_DISK }, { "gitRepo", 5, WIRE_OBJECT },
		{ "secret", 6, WIRE_OBJECT }, { "nfs", 7, WIRE_OBJECT },
		{ "iscsi", 8, WIRE_OBJECT, SHAPE_ISCSI_DISK }, { "glusterfs", 9, WIRE_OBJECT },
		{ "rbd", 11, WIRE_OBJECT, SHAPE_RBD_DISK }, { "flexVolume", 12, WIRE_OBJECT },
		{ "cinder", 13, WIRE_OBJECT, SHAPE_CINDER_DISK }, { "cephfs", 14, WIRE_OBJECT },
		{ "flocker", 15, WIRE_OBJECT }, { "downwardAPI", 16, WIRE_OBJECT },
		{ "fc", 17, WIRE_OBJECT }, { "azureFile", 18, WIRE_OBJECT },
		{ "configMap", 19, WIRE_OBJECT }, { "vsphereVolume", 20, WIRE_OBJECT },
		{ "quobyte", 21, WIRE_OBJECT }, { "azureDisk", 22, WIRE_OBJECT, SHAPE_AZURE_DISK },
		{ "photonPersistentDisk", 23, WIRE_OBJECT },
		{ "portworxVolume", 24, WIRE_OBJECT, SHAPE_CINDER_DISK }, { "scaleIO", 25, WIRE_OBJECT },
		{ "projected", 26, WIRE_OBJECT }, { "storageos", 27, WIRE_OBJECT },
		{ "csi", 28, WIRE_OBJECT }, { "image", 30, WIRE_OBJECT },
		{ "name", 0 }),
	[SHAPE_CLAIM_SOURCE] = FIELDS(
		{ "claimName", 1, WIRE_TEXT }, { "readOnly", 2, WIRE_BOOL }),
	[SHAPE_EPHEMERAL_SOURCE] = FIELDS(
		{ "volumeClaimTemplate", 1, WIRE_OBJECT, SHAPE_CLAIM_TEMPLATE }),
	[SHAPE_EMPTY_DIR] = FIELDS(
		{ "medium", 1 }, { "sizeLimit", 2 }, { "mode", 3 }),
	[SHAPE_MOUNT] = FIELDS(
		{ "name", 1 }, { "readOnly", 2 }, { "mountPath", 3 }, { "subPath", 4 },
		{ "mountPropagation", 5 }, { "subPathExpr", 6 }, { "recursiveReadOnly", 7 },
		{ "bindMountOptions", 8 }),
	[SHAPE_POD_SECURITY] = FIELDS(
		{ "seLinuxOptions", 1 }, { "runAsUser", 2 }, { "runAsNonRoot", 3 },
		{ "supplementalGroups", 4 }, { "fsGroup", 5 }, { "runAsGroup", 6 }, { "sysctls", 7 },
		{ "windowsOptions", 8 }, { "fsGroupChangePolicy", 9 }, { "seccompProfile", 10 },
		{ "appArmorProfile", 11 }, { "supplementalGroupsPolicy", 12 },
		{ "seLinuxChangePolicy", 13 }),
	[SHAPE_CONTAINER_SECURITY] = FIELDS(
		{ "capabilities", 1 }, { "privileged", 2 }, { "seLinuxOptions", 3 }, { "runAsUser", 4 },
		{ "runAsNonRoot", 5 }, { "readOnlyRootFilesystem", 6 }, { "allowPrivilegeEscalation", 7 },
		{ "runAsGroup", 8 }, { "procMount", 9 }, { "windowsOptions", 10 }, { "seccompProfile", 11 },
		{ "appArmorProfile", 12 }),
	[SHAPE_AFFINITY] = FIELDS(
		{ "nodeAffinity", 1, WIRE_OBJECT, SHAPE_NODE_AFFINITY, UNTIL_IT_BINDS },
		{ "podAffinity", 2, WIRE_OBJECT, SHAPE_POD_AFFINITY, UNTIL_IT_BINDS },
		{ "podAntiAffinity", 3, WIRE_OBJECT, SHAPE_POD_AFFINITY }),
	[SHAPE_NODE_AFFINITY] = FIELDS(
		{ "requiredDuringSchedulingIgnoredDuringExecution", 1, WIRE_OBJECT, SHAPE_NODE_SELECTOR },
		{ "preferredDuringSchedulingIgnoredDuringExecution", 2 }),
	[SHAPE_NODE_SELECTOR] = FIELDS(
		{ "nodeSelectorTerms", 1, WIRE_OBJECTS, SHAPE_NODE_TERM }),
	[SHAPE_NODE_TERM] = FIELDS(
		{ "matchExpressions", 1, WIRE_OBJECTS, SHAPE_REQUIREMENT },
		{ "matchFields", 2, WIRE_OBJECTS, SHAPE_REQUIREMENT }),
	[SHAPE_REQUIREMENT] = FIELDS(
		{ "key", 1, WIRE_TEXT }, { "operator", 2, WIRE_TEXT }, { "values", 3, WIRE_TEXTS }),
	[SHAPE_POD_AFFINITY] = FIELDS(
		{ "requiredDuringSchedulingIgnoredDuringExecution", 1, WIRE_OBJECTS, SHAPE_POD_TERM },
		{ "preferredDuringSchedulingIgnoredDuringExecution", 2 }),
	[SHAPE_POD_TERM] = FIELDS(
		{ "labelSelector", 1, WIRE_OBJECT, SHAPE_LABEL_SELECTOR },
		{ "namespaceSelector", 4, WIRE_OBJECT, SHAPE_LABEL_SELECTOR },
		{ "namespaces", 2, WIRE_TEXTS }, { "topologyKey", 3, WIRE_TEXT },
		{ "matchLabelKeys", 5, WIRE_TEXTS }, { "mismatchLabelKeys", 6, WIRE_TEXTS }),
	[SHAPE_LABEL_SELECTOR] = FIELDS(
		{ "matchExpressions", 2, WIRE_OBJECTS, SHAPE_REQUIREMENT }, { "matchLabels", 1, WIRE_MAP }),
	[SHAPE_SPREAD] = FIELDS(
		{ "labelSelector", 4, WIRE_OBJECT, SHAPE_LABEL_SELECTOR }, { "maxSkew", 1, WIRE_INT },
		{ "topologyKey", 2, WIRE_TEXT }, { "whenUnsatisfiable", 3, WIRE_TEXT },
		{ "minDomains", 5, WIRE_OPTIONAL_INT }, { "nodeAffinityPolicy", 6, WIRE_TEXT },
		{ "nodeTaintsPolicy", 7, WIRE_TEXT }, { "matchLabelKeys", 8, WIRE_TEXTS }),
	[SHAPE_TOLERATION] = FIELDS(
		{ "key", 1, WIRE_TEXT }, { "operator", 2, WIRE_TEXT }, { "value", 3, WIRE_TEXT },
		{ "effect", 4, WIRE_TEXT }, { "tolerationSeconds", 5, WIRE_OPTIONAL_INT }),
	[SHAPE_NODE] = FIELDS(
		{ "spec", 2, WIRE_OBJECT, SHAPE_NODE_SPEC },
		{ "status", 3, WIRE_OBJECT, SHAPE_NODE_STATUS },
		{ "metadata", 1, WIRE_OBJECT, SHAPE_METADATA },
		{ "apiVersion", 0 }, { "kind", 0 }),
	[SHAPE_NODE_SPEC] = FIELDS(
		{ "taints", 5, WIRE_OBJECTS, SHAPE_TAINT }, { "unschedulable", 4, WIRE_BOOL },
		{ "podCIDR", 1 }, { "externalID", 2 }, { "providerID", 3 }, { "configSource", 6 },
		{ "podCIDRs", 7 }, { "podPreemptionPolicy", 8 }),
	[SHAPE_NODE_STATUS] = FIELDS(
		{ "capacity", 1, WIRE_QUANTITIES }, { "allocatable", 2, WIRE_QUANTITIES },
		{ "conditions", 4, WIRE_OBJECTS, SHAPE_NODE_CONDITION },
		{ "nodeInfo", 7, WIRE_OBJECT, SHAPE_NODE_INFO }, { "declaredFeatures", 14, WIRE_TEXTS },
		{ "phase", 3 }, { "addresses", 5 }, { "daemonEndpoints", 6 }, { "images", 8 },
		{ "volumesInUse", 9 }, { "volumesAttached", 10 }, { "config", 11 },
		{ "runtimeHandlers", 12 }, { "features", 13 }),
	[SHAPE_TAINT] = FIELDS(
		{ "key", 1, WIRE_TEXT }, { "value", 2, WIRE_TEXT }, { "effect", 3, WIRE_TEXT },
		{ "timeAdded", 4 }),

	[SHAPE_METADATA] = FIELDS(
		{ "name", 1, WIRE_TEXT }, { "namespace", 3, WIRE_TEXT }, { "uid", 5, WIRE_TEXT },
		{ "resourceVersion", 6, WIRE_TEXT }, { "deletionTimestamp", 9, WIRE_TIME },
		{ "labels", 11, WIRE_MAP }, { "annotations", 12, WIRE_SHORT_MAP },
		{ "ownerReferences", 13, WIRE_OBJECTS, SHAPE_OWNER }),
	[SHAPE_OWNER] = FIELDS(
		{ "kind", 1, WIRE_TEXT }, { "name", 3, WIRE_TEXT }, { "uid", 4, WIRE_TEXT },
		{ "controller", 6, WIRE_OPTIONAL_BOOL }),
	[SHAPE_NAMED] = FIELDS(
		{ "name", 1, WIRE_TEXT }),
	[SHAPE_SCHEDULING_GROUP] = FIELDS(
		{ "podGroupName", 1, WIRE_TEXT }),
	[SHAPE_CONDITION] = FIELDS(
		{ "type", 1, WIRE_TEXT }, { "status", 2, WIRE_TEXT },
		{ "lastTransitionTime", 4, WIRE_TIME }, { "reason", 5, WIRE_TEXT },
		{ "message", 6, WIRE_TEXT }),
	[SHAPE_CLAIM_STATUS] = FIELDS(
		{ "name", 1, WIRE_TEXT }, { "resourceClaimName", 2, WIRE_TEXT }),
	[SHAPE_EXTENDED_CLAIM_STATUS] = FIELDS(
		{ "requestMappings", 1, WIRE_OBJECTS, SHAPE_REQUEST_MAPPING },
		{ "resourceClaimName", 2, WIRE_TEXT }),
	[SHAPE_REQUEST_MAPPING] = FIELDS(
		{ "containerName", 1, WIRE_TEXT }, { "resourceName", 2, WIRE_TEXT },
		{ "requestName", 3, WIRE_TEXT }),
	[SHAPE_CLAIMED_RESOURCES] = FIELDS(
		{ "resourceClaimName", 1, WIRE_TEXT }, { "containers", 2, WIRE_TEXTS },
		{ "resources", 3, WIRE_QUANTITIES }, { "mapping", 4, WIRE_OBJECTS, SHAPE_CLAIMED_AMOUNT },
		{ "overhead", 5, WIRE_OBJECTS, SHAPE_CLAIMED_OVERHEAD }),
	[SHAPE_CLAIMED_AMOUNT] = FIELDS(
		{ "name", 1, WIRE_TEXT }, { "quantity", 2, WIRE_QUANTITY }),
	[SHAPE_CLAIMED_OVERHEAD] = FIELDS(
		{ "name", 1, WIRE_TEXT }, { "perPod", 2, WIRE_QUANTITY },
		{ "perContainer", 3, WIRE_QUANTITY }),
	[SHAPE_GCE_DISK] = FIELDS(
		{ "pdName", 1, WIRE_TEXT }, { "readOnly", 4, WIRE_BOOL }),
	[SHAPE_AWS_DISK] = FIELDS(
		{ "volumeID", 1, WIRE_TEXT }, { "readOnly", 4, WIRE_BOOL }),
	[SHAPE_ISCSI_DISK] = FIELDS(
		{ "iqn", 2, WIRE_TEXT }, { "readOnly", 6, WIRE_BOOL }),
	[SHAPE_RBD_DISK] = FIELDS(
		{ "monitors", 1, WIRE_TEXTS }, { "image", 2, WIRE_TEXT }, { "pool", 4, WIRE_TEXT },
		{ "readOnly", 8, WIRE_BOOL }),
	[SHAPE_CINDER_DISK] = FIELDS(
		{ "volumeID", 1, WIRE_TEXT }, { "readOnly", 3, WIRE_BOOL }),
	[SHAPE_AZURE_DISK] = FIELDS(
		{ "diskURI", 2, WIRE_TEXT }, { "readOnly", 5, WIRE_OPTIONAL_BOOL }),
	[SHAPE_CLAIM_TEMPLATE] = FIELDS(
		{ "metadata", 1, WIRE_OBJECT, SHAPE_METADATA },
		{ "spec", 2, WIRE_OBJECT, SHAPE_CLAIM_SPEC }),
	[SHAPE_CLAIM_SPEC] = FIELDS(
		{ "accessModes", 1, WIRE_TEXTS }, { "resources", 2, WIRE_OBJECT, SHAPE_RESOURCES },
		{ "volumeName", 3, WIRE_TEXT }, { "selector", 4, WIRE_OBJECT, SHAPE_LABEL_SELECTOR },
		{ "storageClassName", 5, WIRE_OPTIONAL_TEXT }, { "volumeMode", 6, WIRE_TEXT },
		{ "dataSource", 7, WIRE_OBJECT }, { "dataSourceRef", 8, WIRE_OBJECT },
		{ "volumeAttributesClassName", 9, WIRE_TEXT }),
	[SHAPE_NODE_CONDITION] = FIELDS(
		{ "type", 1, WIRE_TEXT }, { "status", 2, WIRE_TEXT }),
	[SHAPE_NODE_INFO] = FIELDS(
		{ "kubeletVersion", 7, WIRE_TEXT }),
	[SHAPE_LIST_METADATA] = FIELDS(
		{ "resourceVersion", 2, WIRE_TEXT }, { "continue", 3, WIRE_TEXT }),
	[SHAPE_STATUS] = FIELDS(
		{ "message", 3, WIRE_TEXT }, { "reason", 4, WIRE_TEXT },
		{ "details", 5, WIRE_OBJECT, SHAPE_STATUS_DETAILS }, { "code", 6, WIRE_INT }),
	[SHAPE_STATUS_DETAILS] = FIELDS(
		{ "retryAfterSeconds", 5, WIRE_INT }),
};
/* clang-format on */
