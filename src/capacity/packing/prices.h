/*
 * The search with nodes that may be divided: each may take a mix of its patterns. That is a linear program
 * with a row for each role. Its dual puts a price on each role's pods, and if the best pattern of every node
 * is together worth less than the job, no packing exists. Floating point only suggests the prices: the proof
 * is made with whole numbers.
 */
#pragma once

#include "capacity/packing/patterns.h"

/* Nodes or domains that have the same patterns, of which there is at least one. */
struct lot {
	struct patterns patterns;
	size_t members;
};

/* For each number of a pattern. Those of the least pods are negative. */
struct prices {
	int64_t of[PATTERN_MAX_NUMBERS];
};

/* A share of every node takes its best pattern at these prices. */
struct ingredient {
	double share;
	const struct prices *prices;
};

struct relaxation {
	struct prices prices; /* those that leave least slack */
	int64_t slack;        /* what the nodes are worth beyond the job; negative if it cannot fit */
	double copies;        /* of the job that the nodes are worth */
	struct ingredient *mix;
	size_t mix_count;
};

/* Past the budget it stops at the best that it has. No pattern may have more pods than `wanted`. */
struct relaxation relax(struct arena *arena, const struct lot *lots, size_t lot_count, const int32_t *wanted,
                        struct budget *budget);

static inline int64_t worth(const struct prices *prices, const int32_t *pattern, size_t roles)
{
	int64_t sum = 0;

	for (size_t i = 0; i < 2 * roles; i++)
		sum += prices->of[i] * pattern[i];
	return sum;
}

/* Of the job itself. */
int64_t worth_of_job(const struct prices *prices, const int32_t *wanted, size_t roles);
const int32_t *best_pattern(const struct prices *prices, struct patterns patterns);
