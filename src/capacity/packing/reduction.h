/* From a job and a cluster to a problem. */
#pragma once

#include "capacity/packing/problem.h"
#include "capacity/query.h"

#define REDUCTION_MAX_RULES 512 /* affinity terms and spreads, over all roles */

struct reduction {
	struct arena arena;
	const struct cluster *cluster;
	const struct job *job;
	role_set roles;         /* those that have pods */
	struct query *queries;  /* for each role; only those that have pods are begun */
	struct problem problem; /* its roles have the job's numbers */
	struct node_list nodes; /* that have room for a pod, by name */

	/* Roles that nothing tells apart are one in the problem: the first has the pods of all. */
	size_t merged_into[JOB_MAX_ROLES];
	/* Roles whose affinity or spreads see another role's pods. They may have more room than by
	 * themselves. */
	role_set helped;
	/* Roles see different amounts of one stock, or use up what no stock stands for. */
	bool inexact;

	struct partition **partitions;
	size_t partition_count;
};

/* Admits each role's pod. */
void reduction_begin(struct reduction *reduction, const struct cluster *cluster, const struct job *job);
/* Filters the nodes for each, none of which was refused, and makes the problem. */
void reduction_finish(struct reduction *reduction);
void reduction_free(struct reduction *reduction);
#define AUTO_REDUCTION __attribute__((cleanup(reduction_free)))

/* Whether the pods of several roles use up the sum of what each would. */
bool limit_adds_up(const struct fit_limit *limit);

/* ties.c */

/* Turns the rules of all roles into ties, and rules out the nodes that lack their labels. */
void add_ties(struct reduction *reduction);

/* confirm.c */

/* Sets the problem's `confirm`, if it needs one. */
void add_confirmation(struct reduction *reduction);
