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
	struct pod_volumes volumes;
	struct pod_claims claims;
};

/* A Pod, Deployment, StatefulSet, ReplicaSet, Job or CronJob. `namespace` is for an object that
 * names none. Errors start with the path of the field at fault. */
int workload_parse(struct jv object, const char *namespace, struct workload *ret, struct err *err);
int workload_from_json(const json_t *object, const char *namespace, struct workload *ret, struct err *err);

void workload_free(struct workload *workload);
#define AUTO_WORKLOAD __attribute__((cleanup(workload_free)))
