/* A workload, reduced to what decides where its replicas can go. */
#pragma once

#include <jansson.h>

#include "model/placement.h"
#include "model/pod_claims.h"
#include "model/pod_volumes.h"
#include "model/requests.h"
#include "model/selector.h"
#include "model/taint.h"

#define WORKLOAD_MAX_LABELS 1024
#define WORKLOAD_MAX_RULES 64 /* required pod affinity and anti-affinity terms, and spread constraints */

/* Label values that a controller will choose: the same for all replicas, or one for each. No real
 * label can have them. */
#define LABEL_PER_REVISION "(revision)"
#define LABEL_PER_POD "(pod)"

/* Objects that have to be created before a workload has its pods. Quotas can count them. */
struct made_object {
	const char *resource; /* as a quota spells it after "count/": "jobs.batch", "services" */
	int64_t count;
	bool per_revision; /* made again whenever the template changes */
};

struct made_objects {
	struct made_object *items;
	size_t count;
};

/* Whether the cluster has the workload's object already. */
enum workload_presence {
	WORKLOAD_UNCHECKED,
	WORKLOAD_NEW,
	WORKLOAD_REVISED, /* with another template */
	WORKLOAD_UNCHANGED,
};

/*
 * Parsed from an object, or filled in by hand from {0}: then set `namespace`, `summed` and
 * resources.overhead (the pod's summed requests, for any resource), and whatever else is known.
 * Strings may be NULL where there is none.
 */
struct workload {
	struct arena arena;
	const char *kind, *namespace, *name;
	int64_t wanted; /* replicas, or the pods that a Job runs at once */
	/* Only total requests are known, not containers, limits or labels. LimitRanges, quota on
	 * limits and other pods' anti-affinity are then not applied. */
	bool summed;

	struct labels labels; /* of its pods, with those that its controller adds */
	struct pod_resources resources;
	struct labels node_selector;
	struct node_affinity node_affinity;
	struct tolerations tolerations;
	struct host_ports host_ports;
	struct pod_terms affinity, anti_affinity;
	struct spreads spreads;
	const char *node_name, *scheduler_name, *priority_class, *runtime_class;
	bool has_deadline;       /* activeDeadlineSeconds: "Terminating" to a quota */
	bool crosses_namespaces; /* by any affinity term, preferred ones too */
	bool has_gates;
	bool in_pod_group;             /* the scheduler places it together with others */
	struct strings node_features;  /* that its node must declare */
	struct strings unknown_fields; /* their paths */
	struct pod_volumes volumes;
	struct pod_claims claims;

	/* A pod that the API server has admitted already. Nothing refuses it, it is charged to no quota, and
	 * these two take the place of its PriorityClass. */
	bool stored;
	int64_t priority;
	bool never_preempts;

	struct made_objects objects; /* in a job of several roles, one role that has pods lists them all */
	enum workload_presence presence;
};

/* A Pod, Deployment, StatefulSet, ReplicaSet, Job or CronJob. `namespace` is for an object that
 * names none. Errors start with the path of the field at fault. */
int workload_parse(struct jv object, const char *namespace, struct workload *ret, struct err *err);
int workload_from_json(const json_t *object, const char *namespace, struct workload *ret, struct err *err);

/* Adds to its `objects`. `resource` is copied. */
void workload_makes(struct workload *workload, const char *resource, int64_t count);

void workload_free(struct workload *workload);
#define AUTO_WORKLOAD __attribute__((cleanup(workload_free)))
