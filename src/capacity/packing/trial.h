/* Pods bound one after another, each only where the scheduler's filters would let it go at that moment. Every
 * packing that is reported was built this way. */
#pragma once

#include "capacity/packing/problem.h"

struct binding {
	uint32_t role, slot;
	int32_t pods;
};

struct trial {
	struct arena arena;
	const struct problem *problem;
	pod_counts limits; /* of each role on each node: the problem's `room`, or less */
	int32_t *counts[JOB_MAX_ROLES];
	int32_t left[JOB_MAX_ROLES];
	VEC(struct binding) bindings;

	int64_t **free;        /* for each stock */
	struct tally *tallies; /* for each tie */
};

void trial_begin(struct trial *trial, const struct problem *problem);
void trial_free(struct trial *trial);
#define AUTO_TRIAL __attribute__((cleanup(trial_free)))

/* How many more pods of the role the node has room for, ties aside. */
int32_t trial_room(const struct trial *trial, size_t role, uint32_t slot);
/* How many of `pods` the ties let go there now, one after another. */
int32_t trial_allows(const struct trial *trial, size_t role, uint32_t slot, int32_t pods);

void trial_bind(struct trial *trial, struct binding binding);
/* Takes the latest binding back. */
void trial_unbind(struct trial *trial);
void trial_clear(struct trial *trial);

/* The roles that have pods left to bind. */
role_set trial_waiting(const struct trial *trial);
/* The steps that looking at one node for one role costs. */
size_t trial_cost(const struct trial *trial);
