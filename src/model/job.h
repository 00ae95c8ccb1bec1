/* Anything that makes pods, as a set of roles. A Deployment is a job of one role. */
#pragma once

#include "model/workload.h"

#define JOB_MAX_ROLES 64

struct role {
	const char *name;
	struct workload pod; /* its `wanted` is the number of pods */
	json_t *template;    /* the pod template that it was read from, with the operator's changes */

	/* With a key, each `group_size` of its pods must share one value of that node label. */
	const char *topology_key;
	int64_t group_size;
	/* Roles with the same number, other than 0, have as many groups, and their nth groups share a domain.
	 */
	int group_set;
	bool exclusive; /* no two of the groups may share a domain */
};

struct job {
	struct arena arena;
	const char *api_version, *kind, *namespace, *name;
	struct labels labels, annotations; /* the object's own */

	struct role *roles;
	size_t role_count;
	bool whole;               /* all its pods need room at once, in one cluster; else it can be divided */
	const char *topology_key; /* a node label of which all its pods must share one value; or NULL */

	/* Sentences that say why the real pods may ask for more than the roles do. */
	struct strings doubts;
};

int64_t job_pods(const struct job *job);

void job_free(struct job *job);
#define AUTO_JOB __attribute__((cleanup(job_free)))
