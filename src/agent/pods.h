/* The pods of this node: what the API server says of each, joined with its cgroup. Either may be missing. */
#pragma once

#include "base/map.h"
#include "host/cgroup_usage.h"
#include "host/sched_ext.h"
#include "host/starving.h"
#include "model/pod.h"
#include "policy/floor.h"
#include "policy/settings.h"

struct agent;

struct node_pod {
	char uid[POD_UID_SIZE]; /* as in the name of its cgroup */
	struct pod *spec;       /* NULL if the API server has not named it; replaced on each change */
	char *cgroup_path;      /* NULL while it has no cgroup */
	enum kube_qos qos;      /* of the cgroup */
	bool batch;             /* once set, for life */
	int64_t started_ns;     /* on the monotonic clock; 0 while it is Pending */

	/* The newest sample; UNSET where there is none. */
	int64_t used[AMOUNTS];
	int64_t with_cache_bytes;

	/* It had passed its batch-memory limit before that could be set. It is held at its size: evict it. */
	bool over_limit;
	int64_t share_mcpu; /* its part of the batch budget, or NO_LIMIT */
	struct floor_state floor;

	/* The rest belongs to the modules named. */
	bool listed, scanned;      /* pods, pod_cgroups */
	struct cgroup_meter meter; /* sample */
	int64_t cpu_ns, cpu_at_ns, memory_at_ns;
	struct held_pod *held;               /* limits */
	int64_t told_ns;                     /* shares */
	struct sched_ext_entry in_scheduler; /* isolator */
	struct waiting_gauge waiting;        /* starvation, for a batch pod; waits, for a service */
	int64_t wait_rank;                   /* waits */
	bool searched, our_own;              /* waits */
};

struct pods {
	struct map by_uid;   /* of struct node_pod; walk it with MAP_EACH */
	uint64_t generation; /* goes up with each change to a spec or cgroup */
};

/* By the UID in its cgroup's name, which is also the one in the kubelet's checkpoints. NULL if unknown. */
struct node_pod *pods_find(const struct agent *agent, const char *uid);
/* Only while pod->cgroup_path is set. */
struct cgroup pod_cgroup(const struct agent *agent, const struct node_pod *pod);
/* Known to the API server, and Pending or Running: it holds what it requested. */
bool pod_is_live(const struct node_pod *pod);

enum {
	POD_LABEL_SIZE = 320
};

/* "namespace/name", or the UID of a pod that only has a cgroup. Returns `text`. */
const char *pod_label(const struct node_pod *pod, char text[POD_LABEL_SIZE]);

/* The container whose cgroup has this name, if the pod's status says so yet; else NULL. */
const struct container *pod_container_of(const struct node_pod *pod, const char *cgroup_name);

/* For the two sources. Takes `spec`; NULL says that the pod is gone. */
void pods_set_spec(struct agent *agent, const char *uid, struct pod *spec);
/* Copies `path`; NULL says that the cgroup is gone. */
void pods_set_cgroup(struct agent *agent, const char *uid, enum kube_qos qos, const char *path);
/* After a whole list, or a whole scan: what it did not mark `listed`, or `scanned`, is gone. */
void pods_drop_unlisted(struct agent *agent);
void pods_drop_unscanned(struct agent *agent);
void pods_free(struct agent *agent);
