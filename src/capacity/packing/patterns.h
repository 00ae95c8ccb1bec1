/*
 * What a node or a domain can hold of a job. A pattern gives each role a range of pods, and any choice from
 * the ranges is possible. It is an array: the most of each role, then the least of each. The patterns of two
 * nodes add up to those of both.
 */
#pragma once

#include "capacity/intern.h"
#include "capacity/packing/problem.h"

#define PATTERN_MAX_NUMBERS (2 * JOB_MAX_ROLES)

/* A list of patterns, one after another. */
struct patterns {
	const int32_t *at;
	size_t count, roles;
};

static inline const int32_t *pattern_at(struct patterns patterns, size_t index)
{
	return patterns.at + index * 2 * patterns.roles;
}

/* The steps that handling one pattern costs. */
static inline size_t pattern_cost(size_t roles)
{
	return 1 + roles / 4;
}

/* One pass of the search. A wider one keeps more patterns. */
struct pass {
	size_t width;
	struct budget *budget;
	bool lossy; /* it has dropped patterns, so to find nothing proves nothing */

	/* Lists of patterns, each once. Nodes with the same list are of one shape, however else they differ.
	 */
	struct intern shapes;
	size_t roles;
};

uint32_t shape_of(struct pass *pass, struct patterns patterns);
struct patterns shape_patterns(const struct pass *pass, uint32_t shape);

static inline void pass_free(struct pass *pass)
{
	intern_free(&pass->shapes);
}
#define AUTO_PASS __attribute__((cleanup(pass_free)))

/* Patterns being collected. Of those that differ only in the most of one chosen role, it keeps the highest.
 */
struct pattern_set {
	size_t roles, chosen;
	const int32_t *wanted;
	int32_t *at;
	size_t count, cap;
	uint32_t *buckets; /* 2 * cap of them: 1 + an index, or 0 */
};

/* No pattern in it will have more pods than `wanted`, which must outlive it. */
struct pattern_set pattern_set_new(size_t roles, const int32_t *wanted);
void pattern_set_free(struct pattern_set *set);
#define AUTO_PATTERN_SET __attribute__((cleanup(pattern_set_free)))

void pattern_set_clear(struct pattern_set *set);
/* The index that it now has, or -1 if it adds nothing. Its array is changed. */
ssize_t pattern_set_add(struct pattern_set *set, int32_t *pattern);
/* The same for the sum of two. */
ssize_t pattern_set_add_sum(struct pattern_set *set, const int32_t *a, const int32_t *b);

/* spend(), for work that adds to the set. One that has grown too large for memory ends the budget. */
bool pattern_set_spend(const struct pattern_set *set, struct budget *budget, size_t patterns);

/* After these two, nothing may be added until the set is cleared. */

/* Drops patterns that lie within another, as far as that is quick. */
void pattern_set_prune(struct pattern_set *set);
/* Keeps the `count` with the lowest scores, and moves their `tags`, if given, with them. */
void pattern_set_keep(struct pattern_set *set, size_t count, const double *scores, uint64_t *tags);

static inline struct patterns pattern_set_list(const struct pattern_set *set)
{
	return (struct patterns){ set->at, set->count, set->roles };
}

/* node_patterns.c */

/* Sets shapes[i] for each node. Roles of the pass that the problem lacks get one pod. False past the budget.
 */
bool shapes_of_nodes(struct pass *pass, const struct problem *problem, struct node_list nodes,
                     uint32_t *shapes);
