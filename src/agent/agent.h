/* The node agent: one event loop that samples, decides, applies and reports. This is what its parts share. */
#pragma once

#include "agent/config/config.h"
#include "agent/events.h"
#include "agent/journal.h"
#include "agent/pods.h"
#include "agent/sample.h"
#include "host/isolation.h"
#include "host/kubelet.h"
#include "host/kubepods.h"
#include "model/node.h"
#include "model/topology.h"
#include "policy/offer.h"
#include "policy/suppress.h"

/* Strings must outlive the agent. */
struct agent_options {
	const char *kubeconfig; /* NULL: as kubectl, or in-cluster */
	const char *node_name;
	const char *config_path; /* or NULL */
	const char *listen;
	const char *kubelet_cgroup_root; /* NULL: discovered */
	const char *kubelet_dir, *cgroupfs, *sysfs, *procfs;
	bool dry_run;
	struct config config;                    /* what the file is laid over */
	const struct koordlet_options *koordlet; /* NULL unless started as koordlet */
};

/* With the node's name from NODE_NAME. */
struct agent_options agent_default_options(void);
/* Until SIGTERM or SIGINT. Fails only at the start. */
int agent_run(const struct agent_options *options, struct err *err);

/* The offer of one resource. */
struct offer_view {
	bool known;    /* terms and level have been computed */
	bool current;  /* from the newest sample */
	bool degraded; /* not for degradeTimeMinutes: only what is held is published */
	struct offer_terms terms;
	int64_t level;     /* the steady offer, before `held` raises it: the one for eviction */
	int64_t held;      /* requested by live pods */
	int64_t published; /* what the Node has, or should have in a dry run; UNSET if none */
};

/* The CPU budget of batch work. */
struct budget_view {
	bool active; /* suppression is on and has had a sample */
	enum suppress_policy policy;
	struct budget_terms terms; /* Koordinator's rule; under `adaptive` only the ceiling with SMT */
	int64_t limit_mcpu;        /* the quota, CPUs or adaptive budget in force, or NO_LIMIT */
	/* What batch work can really get now, under `adaptive` the CPU that services leave; or UNSET. */
	int64_t real_limit_mcpu;
	int64_t wait_permille; /* `adaptive`: how long services wait, per 1000 of the time; or UNSET */
	char worst_off[POD_LABEL_SIZE]; /* the service that waits most for its size, or "" */
	int64_t worst_wait_permille;
	const char *why; /* a literal: what sets limit_mcpu */
	int64_t cuts;    /* by `adaptive`, since the start */
	char *cpus;      /* under `cpuset`, else NULL */
};

/* The floor against starvation. */
struct starvation_view {
	int64_t floor_mcpu; /* for each batch pod */
	int64_t pods;       /* that are being given it */
	int64_t weight;     /* of the best-effort cgroup; 0 before the first sample */
	struct complaint complaint;
};

struct agent {
	const struct agent_options *options;
	struct event_base *base;
	struct kube_client *client;
	struct config_store *config_store;
	const struct config *config; /* in force; changes in place */
	int64_t started_unix_s;

	/* The host. */
	struct procfs proc;
	struct cgroupfs cgroupfs;
	struct kubepods kubepods;     /* its paths are NULL until they are found */
	uint64_t kubepods_generation; /* goes up each time they are found */
	struct kernel_support kernel;
	struct isolation isolation; /* in force */
	bool boosted;               /* the Burstable cgroup has the largest weight */
	struct complaint boost_complaint;
	struct topology topology;
	uint64_t topology_generation;
	int64_t topology_reads, topology_failures;
	struct kubelet_cpus kubelet_cpus;
	struct node_sample sample;

	/* The cluster. */
	struct node *node; /* NULL while it is unknown or deleted; replaced on each change */
	uint64_t node_generation;
	bool node_live, pods_live; /* listed, and following changes now */
	bool nodeslo_known;        /* config->has_nodeslo has been settled */
	struct pods pods;

	/* False in a dry run, and while another agent holds this node: change nothing, here or in the
	 * cluster. */
	bool acting;
	int lock; /* a descriptor of the top pod cgroup, or -1 */

	/* Decisions. */
	struct offer_view offer[AMOUNTS];
	const char *offer_withheld; /* why the offer is not being published now, or NULL */
	struct budget_view budget;
	struct starvation_view starvation;
	struct journal journal;

	/* The parts. */
	struct cluster_watch *cluster_watch;
	struct pod_cgroups *pod_cgroups;
	struct events *events;
	struct publisher *publisher;
	struct isolator *isolator;
	struct limits *limits;
	struct suppressor *suppressor;
	struct evictor *evictor;
	struct reports *reports;
};

/* `spec` is NULL when the node has no NodeSLO, or we may not ask. Until the first call, no offer is
 * published. */
void agent_set_node_slo(struct agent *agent, const json_t *spec);

/* What keeps the agent from doing its job, as an array of strings; empty when it is ready. A
 * new reference. */
json_t *agent_missing(const struct agent *agent);
