/*
 * How many replicas go onto nodes when each one placed limits the next. The scheduler places them one at a
 * time until no node will do, and where it ends can depend on its choices, so the answer is a range.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/arena.h"

/* A replica may go to a domain while the domain holds fewer than min + max_skew pods. That is topology
 * spread, where `min` is the least over all domains, and also anti-affinity, where it stays 0 and the skew
 * is 1. */
struct rule {
	const uint32_t *domains; /* for each node */
	size_t domain_bound;
	int32_t *pods;    /* in each domain */
	uint8_t *counted; /* the domains that `min` is taken over */
	int64_t max_skew;
	uint8_t cause; /* the caller's */

	int64_t min;
	size_t at_min;        /* counted domains that hold `min`; 0 if it never moves */
	uint32_t *renumbered; /* scratch: zeros between counts */
};

/* A spread. Fill in `pods`, `counted` and `max_skew`, then settle it. */
struct rule rule_new(struct arena *arena, const uint32_t *domains, size_t domain_bound);
/* With fewer than min_domains counted, the least stays 0. */
void rule_settle(struct rule *rule, int64_t min_domains);
/* At most one replica in each domain; any number on a node whose domain is 0. */
struct rule rule_one_each(struct arena *arena, const uint32_t *domains, size_t domain_bound, size_t nodes);

/* The first rule that keeps the next replica off a node, or NULL. */
const struct rule *rules_refusing(const struct rule *rules, size_t count, uint32_t node);
void rules_place(struct rule *rules, size_t count, uint32_t node);

/* No order of choice ends outside these. */
struct replica_range {
	int64_t least, most;
};

struct candidates {
	const uint32_t *nodes;
	size_t count;
	const int32_t *fitting; /* by node; positive for these */
};

/* If `causes` is not NULL, sets causes[node] for the nodes that a rule stops before they are full. */
struct replica_range replica_range_count(const struct rule *rules, size_t count,
                                         const struct candidates *candidates, uint8_t *causes);
