#include "capacity/packing/tree.h"

#include <math.h>
#include <string.h>

#include "capacity/packing/domain_ties.h"
#include "capacity/packing/orders.h"
#include "capacity/packing/sharing.h"

enum {
	ORDER_STEPS = 200000, /* for an order in which to bind one packing, if first fit finds none */
	MEMBERS_WIDTH = 1024, /* for sharing out what a domain is known to hold */
};

/* The domains of one partition, or at the bottom the nodes. What lacks the label is a bin by itself. */
struct level {
	const struct partition *partition;
	size_t count;
	uint32_t *slots;   /* one node of each bin */
	uint32_t *starts;  /* of each bin in `members`, and one more */
	uint32_t *members; /* bins of the level below */
	uint32_t *shapes;
};

struct tree {
	struct arena *arena;
	const struct problem *problem;
	struct node_list nodes;
	struct pass *pass;
	int32_t wanted[JOB_MAX_ROLES];
	struct demand *demands; /* for each tie */
	struct level *levels;
	size_t height;
	const struct partition **covering; /* those that have all the nodes in one domain */
	size_t covering_count;
};

/* --- Building it. --- */

struct candidate {
	const struct partition *partition;
	size_t labelled, domains;
};

static struct candidate candidate_of(const struct partition *partition, struct node_list nodes)
{
	AUTO_FREE bool *seen = xcalloc(partition->bound, sizeof(*seen));
	struct candidate candidate = { partition };

	for (size_t i = 0; i < nodes.count; i++) {
		uint32_t domain = partition->domains[nodes.slots[i]];

		candidate.labelled += domain > 0;
		candidate.domains += domain && !seen[domain];
		seen[domain] = true;
	}
	return candidate;
}

/* Whether a partition adds anything to the nodes' own patterns, which heed anti-affinity within a node. */
static bool matters(const struct problem *problem, struct candidate candidate)
{
	for (size_t i = 0; candidate.labelled && i < problem->tie_count; i++)
		if (problem->ties[i].partition == candidate.partition &&
		    (problem->ties[i].kind != TIE_APART || candidate.domains < candidate.labelled))
			return true;
	return false;
}

static int finest_first(const void *left, const void *right)
{
	const struct candidate *a = left, *b = right;

	return COMPARE(a->labelled * b->domains, b->labelled * a->domains)
	               ?: COMPARE(a->labelled, b->labelled);
}

/* Adds a level unless the partition cuts across the top one. `bin_of` has each node's bin in the top level.
 */
static bool add_level(struct tree *tree, const struct partition *partition, uint32_t *bin_of)
{
	const struct level *below = &tree->levels[tree->height - 1];

	for (size_t i = 0; i < tree->nodes.count; i++)
		if (partition->domains[tree->nodes.slots[i]] != partition->domains[below->slots[bin_of[i]]])
			return false;

	AUTO_FREE uint32_t *numbers = xcalloc(partition->bound, sizeof(*numbers));
	AUTO_FREE uint32_t *parents = xcalloc(below->count, sizeof(*parents));
	struct level *level = &tree->levels[tree->height++];
	level->partition = partition;
	level->slots = ARENA_NEW(tree->arena, uint32_t, below->count);
	level->starts = ARENA_NEW(tree->arena, uint32_t, below->count + 1);
	level->members = ARENA_NEW(tree->arena, uint32_t, below->count);
	level->shapes = ARENA_NEW(tree->arena, uint32_t, below->count);
	for (size_t i = 0; i < below->count; i++) {
		uint32_t domain = partition->domains[below->slots[i]];

		if (!domain || !numbers[domain]) {
			level->slots[level->count++] = below->slots[i];
			numbers[domain] = (uint32_t)level->count;
		}
		parents[i] = numbers[domain] - 1;
		level->starts[parents[i]]++;
	}
	for (size_t bin = 0; bin < level->count; bin++)
		level->starts[bin + 1] += level->starts[bin];
	for (size_t i = below->count; i-- > 0;)
		level->members[--level->starts[parents[i]]] = (uint32_t)i;
	for (size_t i = 0; i < tree->nodes.count; i++)
		bin_of[i] = parents[bin_of[i]];
	return true;
}

static void build(struct tree *tree)
{
	const struct problem *problem = tree->problem;
	struct candidate *candidates = ARENA_NEW(tree->arena, struct candidate, problem->tie_count);
	uint32_t *bin_of = ARENA_NEW(tree->arena, uint32_t, tree->nodes.count);
	size_t count = 0;

	for (size_t i = 0; i < problem->tie_count; i++) {
		size_t first = 0;

		while (problem->ties[first].partition != problem->ties[i].partition)
			first++;
		if (first == i) {
			candidates[count] = candidate_of(problem->ties[i].partition, tree->nodes);
			count += matters(problem, candidates[count]);
		}
	}
	sort_array(candidates, count, sizeof(*candidates), finest_first);

	tree->levels = ARENA_NEW(tree->arena, struct level, count + 1);
	tree->levels[tree->height++] = (struct level){
		.count = tree->nodes.count,
		.slots = (uint32_t *)tree->nodes.slots,
		.shapes = ARENA_NEW(tree->arena, uint32_t, tree->nodes.count),
	};
	for (uint32_t i = 0; i < tree->nodes.count; i++)
		bin_of[i] = i;
	for (const struct candidate *each = candidates; each < candidates + count; each++) {
		if (each->domains == 1 && each->labelled == tree->nodes.count)
			*ARENA_PUSH(tree->arena, tree->covering, tree->covering_count) = each->partition;
		else if (!add_level(tree, each->partition, bin_of))
			for (size_t i = 0; i < problem->tie_count; i++)
				if (problem->ties[i].partition == each->partition)
					tree->demands[i].highest = tree->demands[i].lowest;
	}
}

/* --- Upwards: each domain's patterns. --- */

/* The patterns so far, and room for the next step's. */
struct fold {
	int32_t most[JOB_MAX_ROLES];
	struct pattern_set sets[2];
	struct patterns patterns;
	size_t steps;
};

static void fold_free(struct fold *fold)
{
	pattern_set_free(&fold->sets[0]);
	pattern_set_free(&fold->sets[1]);
}
#define AUTO_FOLD __attribute__((cleanup(fold_free)))

static void fold_begin(struct fold *fold, const struct tree *tree)
{
	memcpy(fold->most, tree->wanted, sizeof(fold->most));
	fold->sets[0] = fold->sets[1] = pattern_set_new(tree->pass->roles, fold->most);
}

static struct pattern_set *fold_next(struct fold *fold)
{
	struct pattern_set *set = &fold->sets[fold->steps++ % 2];

	pattern_set_clear(set);
	return set;
}

/* Keeps the patterns that come closest to holding every role in proportion. */
static void narrow(struct pass *pass, struct pattern_set *set)
{
	AUTO_FREE double *scores = xcalloc(set->count, sizeof(*scores));

	for (size_t i = 0; i < set->count; i++)
		for (size_t role = 0; role < set->roles; role++)
			scores[i] -= sqrt((double)pattern_at(pattern_set_list(set), i)[role] /
			                  MAX(set->wanted[role], 1));
	spend(pass->budget, 4 * set->count);
	pattern_set_keep(set, pass->width, scores, NULL);
	pass->lossy = true;
}

static void add_member(struct fold *fold, struct pass *pass, struct patterns member)
{
	struct pattern_set *set = fold_next(fold);

	for (size_t i = 0; i < fold->patterns.count && pattern_set_spend(set, pass->budget, member.count);
	     i++)
		for (size_t j = 0; j < member.count; j++)
			pattern_set_add_sum(set, pattern_at(fold->patterns, i), pattern_at(member, j));
	pattern_set_prune(set);
	if (set->count > pass->width)
		narrow(pass, set);
	fold->patterns = pattern_set_list(set);
}

static void meet_demands(struct fold *fold, const struct tree *tree, const struct partition *partition,
                         uint32_t domain)
{
	for (size_t i = 0; domain && i < tree->problem->tie_count; i++) {
		if (tree->demands[i].tie->partition != partition)
			continue;
		struct pattern_set *met = fold_next(fold);
		demand_filter(&tree->demands[i], domain, fold->patterns, tree->wanted, met,
		              tree->pass->budget);
		pattern_set_prune(met);
		fold->patterns = pattern_set_list(met);
	}
}

static void shape_level(const struct tree *tree, struct level *level)
{
	const struct level *below = level - 1;
	struct pass *pass = tree->pass;
	AUTO_FOLD struct fold fold = { 0 };

	fold_begin(&fold, tree);
	for (size_t bin = 0; bin < level->count && spend(pass->budget, 4 + tree->problem->tie_count); bin++) {
		uint32_t domain = level->partition->domains[level->slots[bin]];

		memcpy(fold.most, tree->wanted, pass->roles * sizeof(*fold.most));
		for (size_t i = 0; domain && i < tree->problem->tie_count; i++)
			if (tree->demands[i].tie->partition == level->partition)
				demand_limit(&tree->demands[i], domain, fold.most);
		fold.patterns = shape_patterns(pass, below->shapes[level->members[level->starts[bin]]]);
		for (size_t i = level->starts[bin] + 1; i < level->starts[bin + 1]; i++)
			add_member(&fold, pass, shape_patterns(pass, below->shapes[level->members[i]]));
		meet_demands(&fold, tree, level->partition, domain);
		level->shapes[bin] = shape_of(pass, fold.patterns);
	}
}

/* Whether the domains that have all the nodes may hold the whole job. */
static bool may_hold_all(const struct tree *tree)
{
	const size_t roles = tree->pass->roles;
	AUTO_FOLD struct fold fold = { 0 };
	int32_t job[PATTERN_MAX_NUMBERS];

	for (size_t i = 0; i < 2 * roles; i++)
		job[i] = tree->wanted[i % roles];
	fold_begin(&fold, tree);
	fold.patterns = (struct patterns){ job, 1, roles };
	for (size_t i = 0; i < tree->covering_count; i++)
		meet_demands(&fold, tree, tree->covering[i],
		             tree->covering[i]->domains[tree->nodes.slots[0]]);
	return fold.patterns.count > 0;
}

/* --- Downwards: from the domains' shares to the nodes'. --- */

/* Returns the pods of each bin in the level below, or NULL. */
static int32_t *share_down(const struct tree *tree, const struct level *level, const int32_t *pods)
{
	const struct level *below = level - 1;
	const size_t roles = tree->pass->roles, bytes = roles * sizeof(*pods);
	int32_t *shares = ARENA_NEW(tree->arena, int32_t, below->count * roles);
	AUTO_FREE uint32_t *shapes = xcalloc(below->count, sizeof(*shapes));
	AUTO_ARENA struct arena scratch = { 0 };

	for (size_t bin = 0; bin < level->count; bin++, pods += roles) {
		const uint32_t *members = level->members + level->starts[bin];
		size_t count = level->starts[bin + 1] - level->starts[bin];
		const int32_t *own = pods;

		if (!memcmp(pods, (int32_t[JOB_MAX_ROLES]){ 0 }, bytes))
			continue;
		for (size_t i = 0; i < count; i++)
			shapes[i] = below->shapes[members[i]];
		arena_reset(&scratch);
		if (count > 1 && !(own = share_out(&scratch, tree->pass, shapes, count, pods).pods))
			return NULL;
		for (size_t i = 0; i < count; i++)
			memcpy(shares + members[i] * roles, own + i * roles, bytes);
	}
	return shares;
}

static bool bind_shares(const struct tree *tree, const int32_t *pods, struct trial *trial)
{
	AUTO_ARENA struct arena arena = { 0 };
	const struct problem *problem = tree->problem;
	struct budget *budget = tree->pass->budget, small = { ORDER_STEPS };
	int32_t *limits[JOB_MAX_ROLES];
	uint32_t *used = ARENA_NEW(&arena, uint32_t, tree->nodes.count);
	struct node_list nodes = { used };

	for (size_t role = 0; role < problem->role_count; role++)
		limits[role] = ARENA_NEW(&arena, int32_t, problem->slots);
	for (size_t i = 0; i < tree->nodes.count; i++, pods += tree->pass->roles) {
		int32_t any = 0;

		for (size_t role = 0; role < problem->role_count; role++)
			any |= limits[role][tree->nodes.slots[i]] = pods[role];
		if (any)
			used[nodes.count++] = tree->nodes.slots[i];
	}
	trial->limits = limits;
	bool bound = bind_greedily(trial, nodes, budget) ||
	             bind_exhaustively(trial, nodes, &small) == OUTCOME_FOUND;
	trial->limits = problem->room;
	spend(budget, problem->slots * problem->role_count / 16 + (size_t)(ORDER_STEPS - small.steps));
	return bound;
}

/* Under what the demands now suppose. */
static struct tree_result try_demands(struct tree *tree, struct trial *trial)
{
	struct pass *pass = tree->pass;
	const struct level *top = &tree->levels[tree->height - 1];
	const size_t width = pass->width;

	if (!may_hold_all(tree))
		return (struct tree_result){ OUTCOME_IMPOSSIBLE };
	for (size_t i = 1; i < tree->height; i++)
		shape_level(tree, &tree->levels[i]);
	if (pass->budget->steps < 0)
		return (struct tree_result){ OUTCOME_OPEN };

	struct sharing sharing = share_out(tree->arena, pass, top->shapes, top->count, tree->wanted);
	if (!sharing.pods)
		return (struct tree_result){ sharing.outcome, pass->lossy, sharing.scarce };
	if (!trial)
		return (struct tree_result){ OUTCOME_OPEN };

	const int32_t *pods = sharing.pods;
	pass->width = MAX(width, MEMBERS_WIDTH);
	for (const struct level *level = top; pods && level > tree->levels; level--)
		pods = share_down(tree, level, pods);
	pass->width = width;
	return (struct tree_result){ pods && bind_shares(tree, pods, trial) ? OUTCOME_FOUND : OUTCOME_OPEN,
		                     !pods };
}

/* Goes on to the next choice of the spreads' least counts. False after the last. */
static bool suppose_next(struct tree *tree)
{
	for (struct demand *demand = tree->demands; demand < tree->demands + tree->problem->tie_count;
	     demand++) {
		if (demand->least++ < demand->highest)
			return true;
		demand->least = demand->lowest;
	}
	return false;
}

struct tree_result search_tree(const struct problem *problem, struct node_list nodes, size_t width,
                               struct trial *trial, struct budget *budget)
{
	AUTO_ARENA struct arena arena = { 0 };
	AUTO_PASS struct pass pass = { .width = width, .budget = budget, .roles = problem->role_count };
	struct tree tree = { &arena, problem, nodes, &pass };
	struct tree_result all = { OUTCOME_IMPOSSIBLE };

	tree.demands = ARENA_NEW(&arena, struct demand, problem->tie_count);
	for (size_t i = 0; i < problem->tie_count; i++)
		if (!demand_begin(&tree.demands[i], &problem->ties[i], problem, nodes, &pass))
			return all;
	for (size_t role = 0; role < pass.roles; role++)
		tree.wanted[role] = role < problem->role_count ? problem->wanted[role] : 1;
	build(&tree);
	if (!shapes_of_nodes(&pass, problem, nodes, tree.levels[0].shapes))
		return (struct tree_result){ OUTCOME_OPEN };
	do {
		struct tree_result own = try_demands(&tree, trial);

		if (own.outcome == OUTCOME_FOUND)
			return own;
		if (!spend(budget, 1 + problem->tie_count))
			return (struct tree_result){ OUTCOME_OPEN };
		all.outcome = own.outcome == OUTCOME_OPEN ? OUTCOME_OPEN : all.outcome;
		all.too_narrow |= own.too_narrow;
		all.scarce |= own.scarce;
	} while (suppose_next(&tree));
	return all;
}
