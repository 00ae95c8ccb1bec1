/* A pod as the node agent keeps it: only the fields that it uses, with Koordinator's classes. */
#pragma once

#include "base/err.h"
#include "base/jv.h"
#include "base/mem.h"
#include "model/amount.h"
#include "model/pod_cpus.h"
#include "model/pod_devices.h"
#include "model/pod_network.h"
#include "model/pod_storage.h"

#define BATCH_CPU_NAME "kubernetes.io/batch-cpu"
#define BATCH_MEMORY_NAME "kubernetes.io/batch-memory"
#define MID_CPU_NAME "kubernetes.io/mid-cpu"
#define MID_MEMORY_NAME "kubernetes.io/mid-memory"

enum {
	POD_UID_SIZE = 64,
	CONTAINER_ID_SIZE = 65,
};

/* Resource names, by enum amount. */
extern const char *const native_resource_names[AMOUNTS];
extern const char *const batch_resource_names[AMOUNTS];
extern const char *const mid_resource_names[AMOUNTS];

enum kube_qos {
	QOS_GUARANTEED,
	QOS_BURSTABLE,
	QOS_BEST_EFFORT,
	KUBE_QOS_CLASSES,
};

enum koord_qos {
	KOORD_QOS_NONE,
	KOORD_QOS_LSE,
	KOORD_QOS_LSR,
	KOORD_QOS_LS,
	KOORD_QOS_BE,
	KOORD_QOS_SYSTEM,
};

enum koord_class {
	KOORD_CLASS_NONE,
	KOORD_CLASS_PROD,
	KOORD_CLASS_MID,
	KOORD_CLASS_BATCH,
	KOORD_CLASS_FREE,
};

/* "LSR" and "koord-prod"; "" for none. */
const char *koord_qos_name(enum koord_qos qos);
const char *koord_class_name(enum koord_class class);

enum pod_phase {
	POD_PENDING,
	POD_RUNNING,
	POD_FINISHED, /* Succeeded or Failed */
};

/* What a container, or a pod as a whole, asks for. */
struct demand {
	int64_t request[AMOUNTS];
	int64_t limit[AMOUNTS]; /* what the kubelet enforces, or NO_LIMIT; in a resize, the lower of old and
	                           new */
	int64_t batch_request[AMOUNTS];
	int64_t batch_limit[AMOUNTS]; /* or NO_LIMIT */
};

struct container {
	char *name;
	char runtime[12];           /* "containerd", "cri-o", "docker"; "" until it has started */
	char id[CONTAINER_ID_SIZE]; /* likewise */
	bool running;               /* as the pod's status says */
	bool init;                  /* runs to its end before the others; a sidecar does not */
	struct demand demand;
	int64_t highest_limit_mcpu; /* the most that the runtime may write: in a resize, old or new; 0 if none
	                             */
	int64_t mid_request[AMOUNTS], mid_limit[AMOUNTS]; /* the limit may be NO_LIMIT */
};

/* A run of a container that the pod's status shows as OOMKilled. */
struct oom_kill {
	size_t container;           /* an index into the pod's containers */
	char id[CONTAINER_ID_SIZE]; /* of that run; when it ended, if the status has no ID */
	int64_t unix_s;             /* 0 if unknown */
};

/* Annotations and labels that a control reads for itself. */
enum pod_wish {
	WISH_DEVICE_ALLOCATED,
	WISH_CPU_BURST,
	WISH_MEMORY_QOS,
	WISH_BLKIO_QOS,
	WISH_NETWORK_QOS,
	WISH_OOM_SCORE,
	WISH_OOM_SCORE_SPEC,
	WISH_RESCTRL,
	WISH_CORE_SCHED_GROUP, /* this one and those after it are labels */
	WISH_CORE_SCHED_POLICY,
	POD_WISHES,
};

extern const char *const pod_wish_keys[POD_WISHES];

struct pod {
	char uid[POD_UID_SIZE];
	char cgroup_uid[POD_UID_SIZE]; /* differs for the mirror of a static pod */
	char owner_uid[POD_UID_SIZE];  /* of its controller, such as a Job; or "" */
	char *namespace, *name;
	enum pod_phase phase;
	int64_t started_unix_s; /* 0 if it has not */
	bool terminating;
	int64_t deletion_unix_s; /* when its grace period ends; 0 unless it is terminating */
	bool runs_to_completion; /* its restartPolicy is Never or OnFailure, as a Job's is */
	bool mirror;
	bool critical; /* a mirror, or of system-critical priority: never evicted */
	bool batch;    /* labelled BE, or asks for a batch resource; never a mirror */

	enum kube_qos kube_qos;
	enum koord_qos raw_qos; /* the label alone */
	enum koord_qos qos;     /* the label, else by kube_qos */
	enum koord_class class; /* never KOORD_CLASS_NONE */
	int64_t priority;       /* spec.priority */
	int64_t priority_value; /* spec.priority unless 0, else the class's stand-in */
	int64_t sub_priority;   /* label koordinator.sh/priority, else priority_value */

	bool eviction_enabled;
	int64_t eviction_priority;
	char *eviction_policy; /* the annotation's text, or NULL */
	struct pod_cpus cpus;
	char *wishes[POD_WISHES]; /* the text of each, or NULL; its author may have written any of them */
	struct pod_devices devices;
	struct pod_network network;
	struct pod_storage storage;

	struct demand demand;
	int64_t mid_request[AMOUNTS];
	VEC(struct container) containers;
	VEC(struct oom_kill) oom_kills;
	char *unit_slip; /* a warning from model/batch_units.h, or NULL */
	char *problem;   /* why its resources could not be read, or NULL; the demand is then empty */
};

/* Fails only on an object that has no usable name or UID. */
int pod_parse(struct jv object, struct pod **out, struct err *err);
void pod_free(struct pod *pod);

/* NULL if the status names none with this ID, which may be empty. */
const struct container *pod_container_by_id(const struct pod *pod, const char *id);
