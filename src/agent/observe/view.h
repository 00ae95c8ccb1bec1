/* The node view: all that the agent knows of the node. Only agent/observe writes it. */
#pragma once

#include "agent/observe/pods.h"
#include "host/kernel.h"
#include "host/kubelet.h"
#include "host/kubepods.h"
#include "model/node.h"
#include "model/topology.h"
#include "policy/qos_settings.h"

/* The one-second sample. Amounts are millicores and bytes, and UNSET where they are not known. */
struct node_sample {
	int64_t at_ns;             /* monotonic; 0 before the first */
	int64_t capacity[AMOUNTS]; /* online CPUs, and memory other than hugepages */
	int64_t used[AMOUNTS];     /* = services + batch + system, but for rounding */
	int64_t services[AMOUNTS]; /* pods that are not batch work, unknown ones too */
	int64_t batch[AMOUNTS];
	int64_t system[AMOUNTS];  /* in no pod's sample */
	int64_t best_effort_mcpu; /* all BestEffort pods, batch or not */
	int64_t with_cache_bytes, hugepages_bytes;
	struct host_cpu cpu; /* the counters behind it */
	int64_t cpu_at_ns;
};

/* Somewhere that memory can run out: the node, or a cgroup above the pods that has a limit. */
struct memory_scope {
	char name[96];    /* "the node", or such as "cgroup /kubepods" */
	unsigned classes; /* of a cgroup: bit N is set if it holds the pods of enum kube_qos N */
	int64_t capacity_bytes;
	int64_t used_bytes; /* what reclaim cannot free, or UNSET */
};

enum {
	MEMORY_SCOPES_MAX = 8,
	ALL_CLASSES = (1 << KUBE_QOS_CLASSES) - 1,
};

/* The first is the node. */
struct memory_scopes {
	struct memory_scope at[MEMORY_SCOPES_MAX];
	size_t len;
};

/* The CPU that batch pods cannot have, however idle it is. */
struct cpu_reach {
	int64_t barred_mcpu;      /* CPUs that are pinned, isolated, or outside the pods' cpuset */
	int64_t barred_used_mcpu; /* what pinned pods use there */
	int64_t quota_mcpu;       /* the lowest quota on a cgroup above all pods, or NO_LIMIT */
};

/* An entry of hostApplications. Its usage is also part of the sample's `system`. */
struct host_app {
	struct host_app_spec spec;
	char path[CGROUP_PATH_SIZE]; /* of its cgroup; "" if the settings name none */
	int64_t used[AMOUNTS];       /* UNSET where there is no sample */
	int64_t with_cache_bytes;
	int64_t cpu_ns, cpu_at_ns;
};

struct node_view {
	/* The host. */
	struct procfs proc;
	struct cgroupfs cgroupfs;
	struct kubepods kubepods;     /* its paths are NULL until they are found */
	uint64_t kubepods_generation; /* goes up each time they are found */
	struct kernel_features kernel;
	struct topology topology;
	uint64_t topology_generation;
	int64_t topology_reads, topology_failures;
	struct kubelet_cpus kubelet_cpus;
	struct node_sample sample;
	struct memory_scopes memory; /* read more often than the sample when memory is short */
	struct cpu_reach reach;
	VEC(struct host_app) host_apps;

	/* The cluster. */
	struct node *node; /* NULL while it is unknown or deleted; replaced on each change */
	uint64_t node_generation;
	bool node_live, pods_live; /* listed, and following changes now */
	bool nodeslo_known;        /* whether the node has a NodeSLO has been settled */
	struct pods pods;
};

static inline bool view_has_kubepods(const struct node_view *view)
{
	return view->kubepods.path[QOS_GUARANTEED];
}

/* The parent of a QoS class's pods. Only while view_has_kubepods. */
static inline struct cgroup class_cgroup(const struct node_view *view, enum kube_qos qos)
{
	return (struct cgroup){ &view->cgroupfs, view->kubepods.path[qos] };
}

/* Only while pod->cgroup_path is set. */
static inline struct cgroup pod_cgroup(const struct node_view *view, const struct node_pod *pod)
{
	return (struct cgroup){ &view->cgroupfs, pod->cgroup_path };
}

static inline bool scope_holds(const struct memory_scope *scope, const struct node_pod *pod)
{
	bool is_node = !scope->classes;

	return is_node || (pod->cgroup_path && !pod->outside.len && scope->classes >> pod->qos & 1);
}
