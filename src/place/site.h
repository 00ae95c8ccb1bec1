/* One cluster while a plan is made: the room that its workloads take, and the room that they give up. */
#pragma once

#include "place/plan.h"

/* Pods for which room was taken. */
struct addition {
	struct role role;
	struct packing *packing; /* that names their nodes, or NULL */
	size_t role_index;       /* in that */
};

struct site {
	struct cluster *cluster; /* NULL if it is unknown */

	/* The rest is private. */
	bool is_copy;
	struct cluster *base; /* the cluster without the additions; NULL unless they may be rearranged */
	VEC(struct addition) additions;
	int searches;
};

enum site_mode {
	SITE_IN_PLACE, /* changes the cluster that it is given */
	SITE_COPY,
	SITE_REARRANGING, /* a copy on which site_make_room works */
};

void site_open(struct site *site, struct cluster *cluster, enum site_mode mode);
void site_close(struct site *site);

/* Takes room for replicas, emptiest node first. Returns how many found a node. The role must outlive the
 * site, and from now on its workload counts as created. */
int64_t site_reserve(struct site *site, struct role *role, int64_t replicas);
/* The same for a packing that was found. Rearranging keeps its nodes up to date. */
void site_reserve_packing(struct site *site, const struct job *job, struct packing *packing);

/*
 * Moves the pods for which room was taken so that the job's have room too. Of a job that is not whole, as
 * many as can. VERDICT_YES if anything was moved; VERDICT_UNDETERMINED if the search gave up.
 */
enum verdict site_make_room(struct site *site, const struct job *job, int64_t room_now);

/* Charges a job to its ClusterQueue, if it has one. */
void site_charge_queue(struct site *site, const struct job *job);

/* Gives back what pods of this template are charged by quotas. */
void site_refund(struct site *site, const struct workload *pod, int64_t count);
void site_remove(struct site *site, struct pod_ids pods);
