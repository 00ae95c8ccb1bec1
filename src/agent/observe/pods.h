/* The pods of this node: what the API server says of each, joined with its cgroup. Either may be missing. */
#pragma once

#include "base/map.h"
#include "host/batch_note.h"
#include "host/container_cgroups.h"
#include "model/pod.h"

struct node_pod {
	char uid[POD_UID_SIZE]; /* as in the name of its cgroup */
	struct pod *spec;       /* NULL if the API server has not named it; replaced on each change */
	char *cgroup_path;      /* NULL while it has no cgroup */
	uint64_t cgroup_serial; /* tells this cgroup from any that the pod had before */
	enum kube_qos qos;      /* of the cgroup */
	bool batch;             /* once set, for life */
	bool named, critical;   /* it has had a spec; and what the last one said */
	int64_t seen_ns;        /* monotonic, when we first heard of it */
	int64_t started_ns;     /* monotonic; 0 while it is Pending */

	/* Of a batch pod. */
	struct batch_note note;    /* its batch-cpu, also while it has no spec */
	container_cgroups outside; /* containers that the runtime has put outside its cgroup */
	bool misplaced; /* nothing has run in its cgroup, and a running container is not in `outside` */
	bool lost;      /* that has lasted */

	/* The newest sample; UNSET where there is none. */
	int64_t used[AMOUNTS];
	int64_t with_cache_bytes;
	int64_t unreclaimable_bytes; /* used[AMOUNT_MEMORY], and what the kernel holds for it */
	bool cgroup_gone;            /* that is why there is none; cgroup_path has yet to follow */
	int64_t cpu_ns, cpu_at_ns;   /* its CPU counter, and when that was read, or 0 */

	/* The observer's own. */
	bool listed, scanned, placement_checked;
	struct cgroup_meter meter;
	int64_t cpu_read_ns, memory_at_ns, misplaced_ns;
	int idle_samples;
};

struct pods {
	struct map by_uid;   /* of struct node_pod; walk it with MAP_EACH */
	uint64_t generation; /* goes up with each change to a spec or cgroup */
};

/* By the UID in its cgroup's name, which is also the one in the kubelet's checkpoints. NULL if unknown. */
struct node_pod *pods_find(const struct pods *pods, const char *uid);

/* Known to the API server, and Pending or Running: it holds what it requested. */
bool pod_is_live(const struct node_pod *pod);

/* Batch work that has a cgroup. */
bool pod_runs_batch(const struct node_pod *pod);
bool pods_run_batch(const struct pods *pods);

/* Whether any eviction rule could ever take it: it is batch work, or it opted in. */
bool pod_is_evictable(const struct node_pod *pod);

/* Its cgroup, or a container outside it, has used CPU. */
bool pod_has_run(const struct node_pod *pod);

enum {
	POD_LABEL_SIZE = 320
};

/* "namespace/name", or the UID of a pod that only has a cgroup. Returns `text`. */
const char *pod_label(const struct node_pod *pod, char text[POD_LABEL_SIZE]);

/* The container whose cgroup has this name, if the pod's status says so yet; else NULL. */
const struct container *pod_container_of(const struct node_pod *pod, const char *cgroup_name);
