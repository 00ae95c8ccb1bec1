/*
 * Where the rules' domains nest (hosts in racks in zones), they form a tree. Once each spread's least count
 * is fixed, every domain has a fixed cap, and every way of filling such a tree ends at the same total. So
 * only the final least counts depend on the order of choice, and the total grows with them. We raise one set
 * of them as far as any order could, and another as far as every order must.
 *
 * Rules whose domains cross are left out of the tree, which keeps its total an upper bound.
 */
#include "capacity/replica_range.h"

#include <string.h>

#include "base/cancel.h"
#include "base/mem.h"

enum {
	/* Domains visited before raising gives up, leaving a wider range. Real pod slots end it far
	 * sooner. */
	WORK_LIMIT = 1 << 24,
};

#define UNBOUNDED (INT64_MAX / 4)

/* One rule's domains that have candidates, numbered from 0. */
struct level {
	const struct rule *rule;
	size_t count;
	uint32_t *of_candidate;
	uint32_t *sample; /* a candidate in each domain */
	int64_t *pods;
	int64_t ceiling; /* of the least count, set by domains that can take nothing */
	uint32_t *parent;
	int64_t *spare; /* scratch */
};

/* A tree filled under one set of least counts. */
struct filling {
	int64_t *min;    /* for each level */
	int64_t **inner; /* for each level and domain: what it would take but for its own cap */
	int64_t total;
};

struct tree {
	struct arena *arena;
	struct level **levels; /* from the finest */
	size_t height;
	int64_t *fitting; /* of each finest domain's nodes */
	int64_t work, work_limit;
};

static int64_t find_ceiling(const struct rule *rule, size_t candidates_at_min)
{
	int64_t ceiling = UNBOUNDED;

	if (candidates_at_min < rule->at_min || !rule->at_min)
		return rule->min;
	for (size_t domain = 0; domain < rule->domain_bound; domain++)
		if (rule->counted[domain] && !rule->renumbered[domain])
			ceiling = MIN(ceiling, rule->pods[domain]);
	return ceiling;
}

static struct level level_of(struct arena *arena, const struct rule *rule,
                             const struct candidates *candidates)
{
	struct level level = {
		.rule = rule,
		.of_candidate = ARENA_NEW(arena, uint32_t, candidates->count),
		.sample = ARENA_NEW(arena, uint32_t, MIN(candidates->count, rule->domain_bound)),
		.pods = ARENA_NEW(arena, int64_t, MIN(candidates->count, rule->domain_bound)),
	};
	size_t at_min = 0;

	for (size_t i = 0; i < candidates->count; i++) {
		uint32_t domain = rule->domains[candidates->nodes[i]];

		if (!rule->renumbered[domain]) {
			level.sample[level.count] = (uint32_t)i;
			level.pods[level.count++] = rule->pods[domain];
			rule->renumbered[domain] = (uint32_t)level.count;
			at_min += rule->pods[domain] == rule->min;
		}
		level.of_candidate[i] = rule->renumbered[domain] - 1;
	}
	level.ceiling = find_ceiling(rule, at_min);
	for (size_t i = 0; i < candidates->count; i++)
		rule->renumbered[rule->domains[candidates->nodes[i]]] = 0;
	level.parent = ARENA_NEW(arena, uint32_t, level.count);
	level.spare = ARENA_NEW(arena, int64_t, level.count);
	return level;
}

/* Whether each fine domain lies within one coarse domain. */
static bool nests(const struct level *fine, const struct level *coarse, size_t candidates)
{
	for (size_t i = 0; fine->count < candidates && i < candidates; i++)
		if (coarse->of_candidate[i] != coarse->of_candidate[fine->sample[fine->of_candidate[i]]])
			return false;
	return true;
}

/* A tree of levels[kept] and as many of the others, which come finest first, as nest with it. */
static struct tree build_tree(struct arena *arena, struct level *levels, size_t count, size_t kept,
                              const struct candidates *candidates)
{
	struct tree tree = { .arena = arena, .levels = ARENA_NEW(arena, struct level *, count) };

	for (size_t i = 0; i < count; i++) {
		struct level *below = tree.height ? tree.levels[tree.height - 1] : NULL;

		if ((i < kept && !nests(&levels[i], &levels[kept], candidates->count)) ||
		    (below && !nests(below, &levels[i], candidates->count)))
			continue;
		for (size_t domain = 0; below && domain < below->count; domain++)
			below->parent[domain] = levels[i].of_candidate[below->sample[domain]];
		tree.levels[tree.height++] = &levels[i];
	}
	tree.fitting = ARENA_NEW(arena, int64_t, tree.levels[0]->count);
	for (size_t i = 0; i < candidates->count; i++)
		tree.fitting[tree.levels[0]->of_candidate[i]] += candidates->fitting[candidates->nodes[i]];
	return tree;
}

static int64_t cap_of(const struct tree *tree, const struct filling *filling, size_t l, size_t domain)
{
	const struct level *level = tree->levels[l];

	return MAX(filling->min[l] + level->rule->max_skew - level->pods[domain], 0);
}

static int64_t taken_by(const struct tree *tree, const struct filling *filling, size_t l, size_t domain)
{
	return MIN(filling->inner[l][domain], cap_of(tree, filling, l, domain));
}

static void fill(struct tree *tree, struct filling *filling)
{
	filling->total = 0;
	for (size_t l = 0; l < tree->height; l++) {
		const struct level *level = tree->levels[l];
		bool top = l + 1 == tree->height;

		if (!top)
			memset(filling->inner[l + 1], 0, tree->levels[l + 1]->count * sizeof(int64_t));
		for (size_t domain = 0; domain < level->count; domain++)
			*(top ? &filling->total : &filling->inner[l + 1][level->parent[domain]]) +=
				taken_by(tree, filling, l, domain);
		tree->work += (int64_t)level->count;
	}
}

/* Filled under the least counts of today. */
static struct filling new_filling(struct tree *tree)
{
	struct filling filling = {
		.min = ARENA_NEW(tree->arena, int64_t, tree->height),
		.inner = ARENA_NEW(tree->arena, int64_t *, tree->height),
	};

	for (size_t l = 0; l < tree->height; l++) {
		filling.min[l] = tree->levels[l]->rule->min;
		filling.inner[l] =
			l ? ARENA_NEW(tree->arena, int64_t, tree->levels[l]->count) : tree->fitting;
	}
	fill(tree, &filling);
	return filling;
}

/* Whether the caps above level k leave room for all of its domains to hold `target` pods at once. */
static bool can_reach(struct tree *tree, const struct filling *filling, size_t k, int64_t target)
{
	for (size_t domain = 0; domain < tree->levels[k]->count; domain++)
		tree->levels[k]->spare[domain] = MAX(target - tree->levels[k]->pods[domain], 0);
	for (size_t l = k + 1; l < tree->height; l++) {
		const struct level *below = tree->levels[l - 1], *level = tree->levels[l];

		memset(level->spare, 0, level->count * sizeof(int64_t));
		for (size_t domain = 0; domain < below->count; domain++)
			level->spare[below->parent[domain]] += below->spare[domain];
		tree->work += (int64_t)below->count;
		for (size_t domain = 0; domain < level->count; domain++)
			if (level->spare[domain] > cap_of(tree, filling, l, domain))
				return false;
	}
	return true;
}

/* The highest least count that some order reaches on level k while the other levels' stay as they are. */
static int64_t reachable_min(struct tree *tree, const struct filling *filling, size_t k)
{
	const struct level *level = tree->levels[k];
	int64_t low = filling->min[k], high = level->ceiling;

	for (size_t domain = 0; domain < level->count && high > low; domain++)
		high = MIN(high, level->pods[domain] + filling->inner[k][domain]);
	for (int64_t guess = high; low < high; guess = low + (high - low + 1) / 2) {
		if (can_reach(tree, filling, k, guess))
			low = guess;
		else
			high = guess - 1;
	}
	return low;
}

static void raise_most(struct tree *tree, struct filling *most)
{
	for (size_t k = 0, unraised = 0; unraised < tree->height; k = (k + 1) % tree->height) {
		if (tree->work >= tree->work_limit || cancelled()) {
			for (size_t l = 0; l < tree->height; l++)
				most->min[l] = tree->levels[l]->ceiling;
			fill(tree, most);
			return;
		}

		int64_t min = reachable_min(tree, most, k);
		unraised++;
		if (min > most->min[k]) {
			most->min[k] = min;
			fill(tree, most);
			unraised = 1;
		}
	}
}

/* A count that every domain of level k holds in the end, unless its own cap stops it. A domain stops short
 * only when one above it is at its cap, which is at least that in `least`, and the other branches of that one
 * have taken at most what they take in `rivals`. */
static int64_t assured_min(struct tree *tree, const struct filling *least, const struct filling *rivals,
                           size_t k)
{
	int64_t min = tree->levels[k]->ceiling;

	for (size_t l = tree->height; l-- > k;) {
		const struct level *level = tree->levels[l];

		for (size_t domain = 0; domain < level->count; domain++) {
			int64_t left = UNBOUNDED;

			if (l + 1 < tree->height) {
				uint32_t parent = level->parent[domain];
				int64_t others =
					rivals->inner[l + 1][parent] - taken_by(tree, rivals, l, domain);

				left = MAX(tree->levels[l + 1]->spare[parent] - others, 0);
			}
			if (l > k)
				level->spare[domain] = MIN(left, cap_of(tree, least, l, domain));
			else
				min = MIN(min, level->pods[domain] + MIN(left, least->inner[l][domain]));
		}
	}
	return min;
}

/* The least count that level k ends with whatever the order, as far as can be shown now. */
static int64_t forced_min(struct tree *tree, const struct filling *least, const struct filling *most,
                          struct filling *supposed, size_t k)
{
	int64_t min = assured_min(tree, least, most, k);

	if (min > least->min[k])
		return min;
	/* Suppose that it stays where it is. Then the rivals have lower caps, which may show that it
	 * cannot. */
	memcpy(supposed->min, most->min, tree->height * sizeof(int64_t));
	supposed->min[k] = least->min[k];
	fill(tree, supposed);
	return least->min[k] + (assured_min(tree, least, supposed, k) > least->min[k]);
}

static int64_t least_total(struct tree *tree, const struct filling *most)
{
	struct filling least = new_filling(tree), supposed = new_filling(tree);

	for (bool raised = true; raised && least.total < most->total && !cancelled();) {
		raised = false;
		for (size_t k = 0; k < tree->height && tree->work < 2 * WORK_LIMIT; k++) {
			int64_t min = least.min[k] < most->min[k]
			                      ? forced_min(tree, &least, most, &supposed, k)
			                      : 0;

			if (min > least.min[k]) {
				least.min[k] = min;
				fill(tree, &least);
				raised = true;
			}
		}
	}
	return least.total;
}

/* A node is stopped by the highest domain above it that could take more but for its cap. */
static void assign_causes(const struct tree *tree, const struct filling *most,
                          const struct candidates *candidates, uint8_t *causes)
{
	for (size_t i = 0; i < candidates->count; i++) {
		uint8_t cause = 0;

		for (size_t l = 0; l < tree->height; l++) {
			uint32_t domain = tree->levels[l]->of_candidate[i];

			if (cap_of(tree, most, l, domain) < most->inner[l][domain])
				cause = tree->levels[l]->rule->cause;
		}
		causes[candidates->nodes[i]] = cause;
	}
}

static int finest_first(const void *left, const void *right)
{
	const struct level *a = left, *b = right;

	return COMPARE(b->count, a->count) ?: COMPARE(a->rule, b->rule);
}

static bool say_the_same(const struct level *a, const struct level *b, size_t candidates)
{
	return a->count == b->count && a->ceiling == b->ceiling && a->rule->min == b->rule->min &&
	       a->rule->max_skew == b->rule->max_skew &&
	       memcmp(a->pods, b->pods, a->count * sizeof(*a->pods)) == 0 &&
	       memcmp(a->of_candidate, b->of_candidate, candidates * sizeof(*a->of_candidate)) == 0;
}

/* Fills in a level for each rule that does not repeat an earlier one under another key, and returns how many.
 */
static size_t distinct_levels(struct arena *arena, const struct rule *rules, size_t count,
                              const struct candidates *candidates, struct level *levels)
{
	size_t distinct = 0;

	for (size_t i = 0; i < count; i++) {
		size_t first = 0;

		levels[distinct] = level_of(arena, &rules[i], candidates);
		while (first < distinct &&
		       !say_the_same(&levels[first], &levels[distinct], candidates->count))
			first++;
		distinct += first == distinct;
	}
	return distinct;
}

static bool any_admitted(const struct rule *rules, size_t count, const struct candidates *candidates)
{
	for (size_t i = 0; i < candidates->count; i++)
		if (!rules_refusing(rules, count, candidates->nodes[i]))
			return true;
	return false;
}

static struct replica_range range_of_trees(const struct rule *rules, size_t count,
                                           const struct candidates *candidates, uint8_t *causes)
{
	AUTO_ARENA struct arena arena = { 0 };
	struct level *levels = ARENA_NEW(&arena, struct level, count);
	struct replica_range range = { .least = 1, .most = INT64_MAX };

	count = distinct_levels(&arena, rules, count, candidates, levels);
	sort_array(levels, count, sizeof(*levels), finest_first);
	for (size_t kept = 0; kept < count && (!kept || !cancelled()); kept++) {
		AUTO_ARENA struct arena scratch = { 0 };
		struct tree tree = build_tree(&scratch, levels, count, kept, candidates);
		struct filling most = new_filling(&tree);

		tree.work_limit = tree.height == count ? WORK_LIMIT : WORK_LIMIT / (int64_t)count;
		raise_most(&tree, &most);
		if (most.total < range.most && causes)
			assign_causes(&tree, &most, candidates, causes);
		range.most = MIN(range.most, most.total);
		if (tree.height == count)
			return (struct replica_range){ least_total(&tree, &most), most.total };
	}
	return range;
}

struct replica_range replica_range_count(const struct rule *rules, size_t count,
                                         const struct candidates *candidates, uint8_t *causes)
{
	int64_t total = 0;

	if (count && any_admitted(rules, count, candidates))
		return range_of_trees(rules, count, candidates, causes);
	for (size_t i = 0; i < candidates->count; i++) {
		uint32_t node = candidates->nodes[i];
		const struct rule *refusing = rules_refusing(rules, count, node);

		if (!refusing)
			total += candidates->fitting[node];
		else if (causes)
			causes[node] = refusing->cause;
	}
	return (struct replica_range){ total, total };
}
