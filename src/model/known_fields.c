/* Add a field only after reading what the scheduler and admission do with it. One that Kubernetes has dropped
 * stays, for older clusters. */
#include "model/known_fields.h"

#define UNTIL_IT_BINDS true
#define FIELDS(...) ((const struct known_field[]){ __VA_ARGS__, { NULL } })

/* clang-format off */
const struct known_field *const known_fields[SHAPE_COUNT] = {
	[SHAPE_POD] = FIELDS(
		{ "spec", 2, SHAPE_POD_SPEC },
		{ "status", 3, SHAPE_POD_STATUS },
		{ "apiVersion", 0 }, { "kind", 0 }, { "metadata", 1 }),
	[SHAPE_POD_SPEC] = FIELDS(
		{ "volumes", 1, SHAPE_VOLUME },
		{ "containers", 2, SHAPE_CONTAINER },
		{ "securityContext", 14, SHAPE_POD_SECURITY, UNTIL_IT_BINDS },
		{ "affinity", 18, SHAPE_AFFINITY },
		{ "initContainers", 20, SHAPE_CONTAINER },
		{ "tolerations", 22, SHAPE_TOLERATION, UNTIL_IT_BINDS },
		{ "topologySpreadConstraints", 33, SHAPE_SPREAD, UNTIL_IT_BINDS },
		{ "resourceClaims", 39, SHAPE_POD_CLAIM },
		{ "resources", 40, SHAPE_RESOURCES },
		{ "restartPolicy", 3 }, { "terminationGracePeriodSeconds", 4 },
		{ "activeDeadlineSeconds", 5 }, { "dnsPolicy", 6 }, { "nodeSelector", 7 },
		{ "serviceAccountName", 8 }, { "serviceAccount", 9 }, { "nodeName", 10 },
		{ "hostNetwork", 11 }, { "hostPID", 12 }, { "hostIPC", 13 }, { "imagePullSecrets", 15 },
		{ "hostname", 16 }, { "subdomain", 17 }, { "schedulerName", 19 },
		{ "automountServiceAccountToken", 21 }, { "hostAliases", 23 }, { "priorityClassName", 24 },
		{ "priority", 25 }, { "dnsConfig", 26 }, { "shareProcessNamespace", 27 },
		{ "readinessGates", 28 }, { "runtimeClassName", 29 }, { "enableServiceLinks", 30 },
		{ "preemptionPolicy", 31 }, { "overhead", 32 }, { "ephemeralContainers", 34 },
		{ "setHostnameAsFQDN", 35 }, { "os", 36 }, { "hostUsers", 37 }, { "schedulingGates", 38 },
		{ "hostnameOverride", 41 }, { "workloadRef", 42 }, { "schedulingGroup", 43 },
		{ "evictionResponders", 44 }),
	[SHAPE_POD_STATUS] = FIELDS(
		{ "containerStatuses", 8, SHAPE_CONTAINER_STATUS },
		{ "initContainerStatuses", 10, SHAPE_CONTAINER_STATUS },
		{ "resources", 20, SHAPE_RESOURCES },
		{ "phase", 1 }, { "conditions", 2 }, { "message", 3 }, { "reason", 4 }, { "hostIP", 5 },
		{ "podIP", 6 }, { "startTime", 7 }, { "qosClass", 9 }, { "nominatedNodeName", 11 },
		{ "podIPs", 12 }, { "ephemeralContainerStatuses", 13 }, { "resize", 14 },
		{ "resourceClaimStatuses", 15 }, { "hostIPs", 16 }, { "observedGeneration", 17 },
		{ "extendedResourceClaimStatus", 18 }, { "allocatedResources", 19 },
		{ "nodeAllocatableResourceClaimStatuses", 21 }, { "volumeHealth", 22 }),
	[SHAPE_CONTAINER] = FIELDS(
		{ "ports", 6, SHAPE_PORT },
		{ "resources", 8, SHAPE_RESOURCES },
		{ "volumeMounts", 9, SHAPE_MOUNT, UNTIL_IT_BINDS },
		{ "securityContext", 15, SHAPE_CONTAINER_SECURITY, UNTIL_IT_BINDS },
		{ "restartPolicyRules", 25, SHAPE_RESTART_RULE, UNTIL_IT_BINDS },
		{ "name", 1 }, { "image", 2 }, { "command", 3 }, { "args", 4 }, { "workingDir", 5 },
		{ "env", 7 }, { "livenessProbe", 10 }, { "readinessProbe", 11 }, { "lifecycle", 12 },
		{ "terminationMessagePath", 13 }, { "imagePullPolicy", 14 }, { "stdin", 16 },
		{ "stdinOnce", 17 }, { "tty", 18 }, { "envFrom", 19 }, { "terminationMessagePolicy", 20 },
		{ "volumeDevices", 21 }, { "startupProbe", 22 }, { "resizePolicy", 23 },
		{ "restartPolicy", 24 }),
	[SHAPE_CONTAINER_STATUS] = FIELDS(
		{ "resources", 11, SHAPE_RESOURCES },
		{ "name", 1 }, { "state", 2 }, { "lastState", 3 }, { "ready", 4 }, { "restartCount", 5 },
		{ "image", 6 }, { "imageID", 7 }, { "containerID", 8 }, { "started", 9 },
		{ "allocatedResources", 10 }, { "volumeMounts", 12 }, { "user", 13 },
		{ "allocatedResourcesStatus", 14 }, { "stopSignal", 15 }),
	[SHAPE_PORT] = FIELDS(
		{ "name", 1 }, { "hostPort", 2 }, { "containerPort", 3 }, { "protocol", 4 }, { "hostIP", 5 }),
	[SHAPE_RESOURCES] = FIELDS(
		{ "claims", 3, SHAPE_CONTAINER_CLAIM },
		{ "limits", 1 }, { "requests", 2 }),
	[SHAPE_CONTAINER_CLAIM] = FIELDS(
		{ "name", 1 }, { "request", 2 }),
	[SHAPE_POD_CLAIM] = FIELDS(
		{ "name", 1 }, { "source", 2 }, { "resourceClaimName", 3 },
		{ "resourceClaimTemplateName", 4 }),
	[SHAPE_RESTART_RULE] = FIELDS(
		{ "action", 1 }, { "exitCodes", 2 }),
	/* In protobuf a volume has its name as 1, and these others inside 2. */
	[SHAPE_VOLUME] = FIELDS(
		{ "emptyDir", 2, SHAPE_EMPTY_DIR, UNTIL_IT_BINDS },
		{ "persistentVolumeClaim", 10, SHAPE_CLAIM_SOURCE },
		{ "ephemeral", 29, SHAPE_EPHEMERAL_SOURCE },
		{ "name", 0 }, { "hostPath", 1 }, { "gcePersistentDisk", 3 }, { "awsElasticBlockStore", 4 },
		{ "gitRepo", 5 }, { "secret", 6 }, { "nfs", 7 }, { "iscsi", 8 }, { "glusterfs", 9 },
		{ "rbd", 11 }, { "flexVolume", 12 }, { "cinder", 13 }, { "cephfs", 14 }, { "flocker", 15 },
		{ "downwardAPI", 16 }, { "fc", 17 }, { "azureFile", 18 }, { "configMap", 19 },
		{ "vsphereVolume", 20 }, { "quobyte", 21 }, { "azureDisk", 22 },
		{ "photonPersistentDisk", 23 }, { "portworxVolume", 24 }, { "scaleIO", 25 },
		{ "projected", 26 }, { "storageos", 27 }, { "csi", 28 }, { "image", 30 }),
	[SHAPE_CLAIM_SOURCE] = FIELDS(
		{ "claimName", 1 }, { "readOnly", 2 }),
	[SHAPE_EPHEMERAL_SOURCE] = FIELDS(
		{ "volumeClaimTemplate", 1 }),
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
		{ "appArmorProfile", 11 }, { "supplementalGroupsPolicy", 12 }, { "seLinuxChangePolicy", 13 }),
	[SHAPE_CONTAINER_SECURITY] = FIELDS(
		{ "capabilities", 1 }, { "privileged", 2 }, { "seLinuxOptions", 3 }, { "runAsUser", 4 },
		{ "runAsNonRoot", 5 }, { "readOnlyRootFilesystem", 6 }, { "allowPrivilegeEscalation", 7 },
		{ "runAsGroup", 8 }, { "procMount", 9 }, { "windowsOptions", 10 }, { "seccompProfile", 11 },
		{ "appArmorProfile", 12 }),
	[SHAPE_AFFINITY] = FIELDS(
		{ "nodeAffinity", 1, SHAPE_NODE_AFFINITY, UNTIL_IT_BINDS },
		{ "podAffinity", 2, SHAPE_POD_AFFINITY, UNTIL_IT_BINDS },
		{ "podAntiAffinity", 3, SHAPE_POD_AFFINITY }),
	[SHAPE_NODE_AFFINITY] = FIELDS(
		{ "requiredDuringSchedulingIgnoredDuringExecution", 1, SHAPE_NODE_SELECTOR },
		{ "preferredDuringSchedulingIgnoredDuringExecution", 2 }),
	[SHAPE_NODE_SELECTOR] = FIELDS(
		{ "nodeSelectorTerms", 1, SHAPE_NODE_TERM }),
	[SHAPE_NODE_TERM] = FIELDS(
		{ "matchExpressions", 1, SHAPE_REQUIREMENT },
		{ "matchFields", 2, SHAPE_REQUIREMENT }),
	[SHAPE_REQUIREMENT] = FIELDS(
		{ "key", 1 }, { "operator", 2 }, { "values", 3 }),
	[SHAPE_POD_AFFINITY] = FIELDS(
		{ "requiredDuringSchedulingIgnoredDuringExecution", 1, SHAPE_POD_TERM },
		{ "preferredDuringSchedulingIgnoredDuringExecution", 2 }),
	[SHAPE_POD_TERM] = FIELDS(
		{ "labelSelector", 1, SHAPE_LABEL_SELECTOR },
		{ "namespaceSelector", 4, SHAPE_LABEL_SELECTOR },
		{ "namespaces", 2 }, { "topologyKey", 3 }, { "matchLabelKeys", 5 },
		{ "mismatchLabelKeys", 6 }),
	[SHAPE_LABEL_SELECTOR] = FIELDS(
		{ "matchExpressions", 2, SHAPE_REQUIREMENT },
		{ "matchLabels", 1 }),
	[SHAPE_SPREAD] = FIELDS(
		{ "labelSelector", 4, SHAPE_LABEL_SELECTOR },
		{ "maxSkew", 1 }, { "topologyKey", 2 }, { "whenUnsatisfiable", 3 }, { "minDomains", 5 },
		{ "nodeAffinityPolicy", 6 }, { "nodeTaintsPolicy", 7 }, { "matchLabelKeys", 8 }),
	[SHAPE_TOLERATION] = FIELDS(
		{ "key", 1 }, { "operator", 2 }, { "value", 3 }, { "effect", 4 }, { "tolerationSeconds", 5 }),
	[SHAPE_NODE] = FIELDS(
		{ "spec", 2, SHAPE_NODE_SPEC },
		{ "status", 3, SHAPE_NODE_STATUS },
		{ "apiVersion", 0 }, { "kind", 0 }, { "metadata", 1 }),
	[SHAPE_NODE_SPEC] = FIELDS(
		{ "taints", 5, SHAPE_TAINT },
		{ "podCIDR", 1 }, { "externalID", 2 }, { "providerID", 3 }, { "unschedulable", 4 },
		{ "configSource", 6 }, { "podCIDRs", 7 }, { "podPreemptionPolicy", 8 }),
	[SHAPE_NODE_STATUS] = FIELDS(
		{ "capacity", 1 }, { "allocatable", 2 }, { "phase", 3 }, { "conditions", 4 },
		{ "addresses", 5 }, { "daemonEndpoints", 6 }, { "nodeInfo", 7 }, { "images", 8 },
		{ "volumesInUse", 9 }, { "volumesAttached", 10 }, { "config", 11 },
		{ "runtimeHandlers", 12 }, { "features", 13 }, { "declaredFeatures", 14 }),
	[SHAPE_TAINT] = FIELDS(
		{ "key", 1 }, { "value", 2 }, { "effect", 3 }, { "timeAdded", 4 }),
};
/* clang-format on */
