/* A job in a cluster, reduced to numbers: what the search works on. Nodes go by their slots. */
#pragma once

#include "base/cancel.h"
#include "base/mem.h"
#include "capacity/fit.h"
#include "model/job.h"

#define PROBLEM_MAX_PODS ((1 << 30) - 1) /* so that two counts can be added */

/* A bit for each role. */
typedef uint64_t role_set;

#define ROLE(role) ((role_set)1 << (role))
#define ROLE_EACH(role, set)                                                                                 \
	for (role_set rest_##role = (set), role = 0;                                                         \
	     rest_##role && (role = (role_set)__builtin_ctzll(rest_##role), true);                           \
	     rest_##role &= rest_##role - 1)

/* Something of which each node has only so much, and that roles use up together. */
struct stock {
	const char *name;
	const struct fit_limit *limit;
	const int64_t *free;
	int64_t amounts[JOB_MAX_ROLES]; /* for each pod */
};

/* The nodes' domains under one topology key, numbered from 1. A node without the label is in 0. */
struct partition {
	const char *key; /* NULL if it does not come from a label */
	const uint32_t *domains;
	size_t bound;
};

enum tie_kind {
	TIE_APART,  /* no carrier shares a domain with another pod that is matched */
	TIE_NEAR,   /* a carrier is bound only in a domain that has a matched pod */
	TIE_SPREAD, /* a carrier is bound only where the matched pods then keep within the skew */
	TIE_GROUPS, /* the carriers' pods come in groups, each within one domain */
};

/* A rule that ties the places of the job's pods to each other. */
struct tie {
	enum tie_kind kind;
	const struct partition *partition;
	role_set carriers, matched;
	const int32_t *running; /* near and spread: the matched pods that each domain has already */

	/* Spread. */
	const uint8_t *counts_on; /* the nodes whose pods count */
	const uint8_t *counted;   /* the domains that the least is taken over; NULL if it stays 0 */
	int64_t max_skew;

	/* Groups. The last may have fewer pods than the others. */
	int64_t groups;
	const int32_t *sizes; /* for each role */
	bool exclusive;       /* one group to a domain */
};

static inline bool tie_has_running(const struct tie *tie)
{
	for (size_t domain = 1; domain < tie->partition->bound; domain++)
		if (tie->running[domain])
			return true;
	return false;
}

/* Where pods go: counts[role][slot]. */
typedef int32_t *const *pod_counts;

/* Work that may still be done. A step is about one pod tried on one node. */
struct budget {
	int64_t steps;
};

/* False once nothing is left. */
static inline bool spend(struct budget *budget, size_t steps)
{
	budget->steps = cancelled() ? -1 : budget->steps - (int64_t)steps;
	return budget->steps >= 0;
}

struct problem {
	size_t slots, role_count;
	int32_t wanted[JOB_MAX_ROLES];
	int32_t *room[JOB_MAX_ROLES]; /* on each node, for that role alone and ties aside */
	struct stock *stocks;
	size_t stock_count;
	struct tie *ties;
	size_t tie_count;

	const struct partition *within; /* all pods share one of its domains; or NULL */

	/* The last word on a packing, where the above do not tell the whole truth; or NULL. */
	bool (*confirm)(const void *context, pod_counts counts, struct budget *budget);
	const void *context;
};

/* The nodes that a search may use, in the order in which it prefers them. */
struct node_list {
	const uint32_t *slots;
	size_t count;
};

enum outcome {
	OUTCOME_OPEN, /* neither found nor ruled out */
	OUTCOME_FOUND,
	OUTCOME_IMPOSSIBLE,
};

static inline role_set problem_roles(const struct problem *problem)
{
	role_set roles = 0;

	for (size_t role = 0; role < problem->role_count; role++)
		roles |= problem->wanted[role] ? ROLE(role) : 0;
	return roles;
}

static inline int64_t problem_pods(const struct problem *problem, role_set roles)
{
	int64_t pods = 0;

	ROLE_EACH (role, roles)
		pods += problem->wanted[role];
	return pods;
}

/* The next of a fixed sequence of numbers that look random. */
static inline uint64_t scramble(uint64_t value)
{
	value = (value + 1) * 0x9e3779b97f4a7c15;
	value = (value ^ value >> 31) * 0xd6e8feb86659fd93;
	return value ^ value >> 32;
}
