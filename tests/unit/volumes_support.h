/* Storage objects in short YAML. Include after cmocka.h. */
#pragma once

#include "fit_support.h"

#define CSI_NODE(name, more)                                                                                 \
	"{kind: CSINode, metadata: {name: " name "}, spec: {drivers: [{name: disk, " more "}]}},"
#define LIMIT(count) "topologyKeys: [zone], allocatable: {count: " #count "}"
/* Room for 4, 3 and 2 replicas of one CPU: 7 in zone a, and 2 in zone b. */
#define NODES NODE("n1", "zone: a", 4) NODE("n2", "zone: a", 3) NODE("n3", "zone: b", 2)
#define DRIVERS(more) CSI_NODE("n1", more) CSI_NODE("n2", more) CSI_NODE("n3", more)
#define ZONAL DRIVERS("topologyKeys: [zone]")

#define CLASS(name, more) "{kind: StorageClass, metadata: {name: " name "}, " more "},"
#define WAITS "volumeBindingMode: WaitForFirstConsumer, "
#define FAST CLASS("fast", WAITS "provisioner: disk")
#define LOCAL CLASS("local", WAITS "provisioner: kubernetes.io/no-provisioner")
#define ONLY_IN(zone) "allowedTopologies: [{matchLabelExpressions: [{key: zone, values: [" zone "]}]}], "
#define REPORTING "{kind: CSIDriver, metadata: {name: disk}, spec: {storageCapacity: true}},"
#define CAPACITY(name, labels, more)                                                                         \
	"{kind: CSIStorageCapacity, metadata: {name: " name ", namespace: sys}, storageClassName: fast, "    \
	"nodeTopology: {matchLabels: {" labels "}}, " more "},"

#define AT(key, values)                                                                                      \
	"nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: " key                       \
	", operator: In, values: [" values "]}]}]}}, "
#define CSI(handle) "csi: {driver: disk, volumeHandle: " handle "}, "
#define VOLUME(name, labels, phase, spec)                                                                    \
	"{kind: PersistentVolume, metadata: {name: " name ", labels: {" labels "}}, status: {phase: " phase  \
	"}, spec: {" spec "}},"
#define FREE(name, class, size, more)                                                                        \
	VOLUME(name, "", "Available",                                                                        \
	       "storageClassName: " class ", accessModes: [ReadWriteOnce], capacity: {storage: " size        \
	                                  "}, " more)
#define ASKS(class, size, mode)                                                                              \
	"storageClassName: " class ", accessModes: [" mode "], resources: {requests: {storage: " size "}}, "
#define ONCE(class, size) ASKS(class, size, "ReadWriteOnce")
#define CLAIM(name, phase, spec)                                                                             \
	"{kind: PersistentVolumeClaim, metadata: {name: " name "}, status: {phase: " phase "}, spec: {" spec \
	"}},"
#define NEW_CLAIM(name, spec) "{kind: PersistentVolumeClaim, metadata: {name: " name "}, spec: {" spec "}},"
#define BOUND_AS(name, mode, labels, spec)                                                                   \
	CLAIM(name, "Bound", ASKS("fast", "1Gi", mode) "volumeName: pv-" name)                               \
	VOLUME("pv-" name, labels, "Bound",                                                                  \
	       "accessModes: [" mode "], claimRef: {namespace: default, name: " name "}, " spec)
#define BOUND(name, spec) BOUND_AS(name, "ReadWriteOnce", "", spec)

#define USES(claim) "volumes: [{name: v, persistentVolumeClaim: {claimName: " claim "}}], "
#define USER(claim) POD(ONE_CPU USES(claim))
#define TEMPLATE(name, spec) "{metadata: {name: " name "}, spec: {" spec "}},"
#define SET_WITH(more, templates, spec)                                                                      \
	"{kind: StatefulSet, metadata: {name: db}, spec: {" more "volumeClaimTemplates: [" templates "], "   \
	"template: {metadata: {labels: {app: web}}, spec: {" ONE_CPU spec "}}}}"
#define SET(class, size) SET_WITH("", TEMPLATE("data", ONCE(class, size)), "")

/* "3", or "3 volumes, 1 certain" for an upper bound. */
static inline char *count_for(const struct cluster *cluster, const char *yaml)
{
	AUTO_WORKLOAD struct workload workload = workload_of(yaml);
	struct buf text = BUF(1024);
	AUTO_FIT struct fit fit = { 0 };

	fit_count(cluster, &workload, &fit);
	buf_printf(&text, "%" PRId64, fit.replicas);
	for (size_t i = 0; i < fit.uncounted.count; i++)
		buf_printf(&text, " %s", fit.uncounted.items[i]);
	if (fit.uncounted.count)
		buf_printf(&text, ", %" PRId64 " certain", fit.certain);
	return text.at;
}

#define assert_count(cluster, yaml, expected)                                                                \
	do {                                                                                                 \
		AUTO_FREE char *counted = count_for(cluster, yaml);                                          \
		assert_string_equal(counted, expected);                                                      \
	} while (0)

/* In a cluster of NODES and these objects. */
#define assert_with(objects, yaml, expected)                                                                 \
	do {                                                                                                 \
		AUTO_CLUSTER struct cluster *made = cluster_of(NODES objects);                               \
		assert_count(made, yaml, expected);                                                          \
	} while (0)
