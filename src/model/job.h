/* Anything that makes pods, as a set of roles. A Deployment is a job of one role. */
#pragma once

#include "model/workload.h"

#define JOB_MAX_ROLES 64

struct role {
	const char *name;
	struct workload pod;    /* its `wanted` is the number of pods */
	json_t *template;       /* the pod template that it was read from, with the operator's changes */
	const char *count_path; /* the field that scales it, such as "spec.replicas"; or NULL */

	/* With a key, each `group_size` of its pods must share one value of that node label. */
	const char *topology_key;
	int64_t group_size;
	/* Roles with the same number, other than 0, have as many groups, and their nth share a domain. */
	int group_set;
	bool exclusive; /* its groups share no domain with each other, or with those of other such roles */
};

struct job {
	struct arena arena;
	const char *api_version, *kind, *namespace, *name;
	struct labels labels, annotations; /* the object's own */
	json_t *object; /* what it was read from, or a gang's first member; never changed */
	json_t *beside; /* the objects that came with it: see jobs/beside.h; or NULL */
	bool native;    /* one Pod, Deployment, StatefulSet, ReplicaSet, Job or CronJob */

	/* A sentence that says why its pods are not known at all. It then has no roles, and may or may not
	 * fit. */
	const char *unknown;
	/* Its pods depend on what a cluster holds: ask job_in_cluster() for them. */
	bool per_cluster;
	bool suspended; /* it makes no pods until someone resumes it; the roles are for then */
	/* What its operator puts on all its pods. The key is NULL for a native job, and where none is known.
	 */
	struct label owner_label;

	struct role *roles;
	size_t role_count;
	bool whole;               /* all its pods need room at once, in one cluster; else it can be divided */
	const char *topology_key; /* a node label of which all its pods must share one value; or NULL */

	/* Sentences that say why the real pods may ask for more than the roles do. */
	struct strings doubts;
	/* Sentences worth showing that leave the answer as it is: "It is suspended." */
	struct strings notes;

	/* Sets of pods that run before or after these, as a Workflow's steps do. Each must fit too, by
	 * itself, in the same cluster. They have no stages of their own. */
	struct job *stages;
	size_t stage_count;
};

int64_t job_pods(const struct job *job);

void job_free(struct job *job);
#define AUTO_JOB __attribute__((cleanup(job_free)))
