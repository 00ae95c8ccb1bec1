/*
 * Judges each service by its own wait, with a controller for each, so that a large calm one cannot hide a
 * small starved one. The least of their budgets is in force.
 */
#pragma once

#include "base/mem.h"
#include "policy/adaptive.h"

/* One service since the last step. The fields are as in struct adaptive_sample. */
struct service_wait {
	uint64_t id; /* the same for as long as the service lives */
	bool known;
	int64_t wait_mcpu, throttled_mcpu, used_mcpu;
};

struct judged_service {
	uint64_t id;
	int64_t unwatched_ns;
	struct adaptive controller;
};

/* All zeros is the start. */
struct adaptive_group {
	VEC(struct judged_service) services;
};

struct group_decision {
	/* The budget and the time of the next step are for all. The rest is about one service. */
	struct adaptive_decision decision;
	const struct service_wait *service; /* that one, or NULL if it is no longer watched */
	const char *why;                    /* a literal: why the budget is what it is */
};

/* `node` has the figures of the node and of batch work. The services that are watched may change each time.
 */
struct group_decision adaptive_group_step(struct adaptive_group *group, const struct adaptive_sample *node,
                                          const struct service_wait *services, size_t count);
void adaptive_group_clear(struct adaptive_group *group);
