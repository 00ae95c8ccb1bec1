/*
 * The nodes are the leaves of a binary tree, sorted so that a domain's nodes are neighbours. A rule that
 * refuses a domain closes the few branches that cover it, however many nodes it has.
 */
#include "capacity/node_choice.h"

#include "base/cancel.h"
#include "base/mem.h"

#define NO_SLOT UINT32_MAX

struct branch {
	uint32_t lowest, highest; /* slots */
	uint32_t closures;        /* by rules that refuse all its nodes */
	int32_t room;             /* the most that an open node below it has */

	/* Its last search: `found` is the first open slot from `from` on with `wanted` room. 0 wanted: none.
	 */
	int32_t wanted;
	uint32_t from, found;
};

/* Neighbouring leaves in one domain of one rule. */
struct run {
	uint32_t start, end;
	uint32_t next; /* of the same domain; 0 ends the list */
	bool closed;
};

struct runs {
	struct rule *rule;
	size_t domain_count;
	uint32_t *first_slot, *first_run; /* by domain */
	struct run *items;                /* from 1 on */
	uint32_t count;
};

struct tree {
	struct branch *branches; /* the root is 1, and the children of n are 2n and 2n + 1 */
	uint32_t first_leaf;
	uint32_t *slots, count; /* by leaf */
	uint32_t *leaves;       /* by slot */
	struct runs *runs;      /* for each rule, the one with the fewest domains first */
	size_t rule_count;
};

static int32_t open_room(const struct branch *branch)
{
	return branch->closures ? 0 : branch->room;
}

static void refresh(struct tree *tree, size_t at)
{
	struct branch *branches = tree->branches;

	branches[at].room = MAX(open_room(&branches[2 * at]), open_room(&branches[2 * at + 1]));
	branches[at].wanted = 0;
}

static void refresh_above(struct tree *tree, uint32_t leaf)
{
	for (uint32_t at = (tree->first_leaf + leaf) / 2; at; at /= 2)
		refresh(tree, at);
}

/* Opens or closes a run, if its rule has changed its mind. */
static void review(struct tree *tree, const struct rule *rule, struct run *run)
{
	bool closed = rules_refusing(rule, 1, tree->slots[run->start]) != NULL;
	uint32_t change = closed ? 1 : (uint32_t)-1;

	if (closed == run->closed)
		return;
	run->closed = closed;
	for (uint32_t left = tree->first_leaf + run->start, right = tree->first_leaf + run->end; left < right;
	     left /= 2, right /= 2) {
		if (left & 1)
			tree->branches[left++].closures += change;
		if (right & 1)
			tree->branches[--right].closures += change;
	}
	refresh_above(tree, run->start);
	if (run->end - run->start > 1)
		refresh_above(tree, run->end - 1);
}

static void review_all(struct tree *tree, struct runs *runs)
{
	for (uint32_t i = 1; i <= runs->count; i++)
		review(tree, runs->rule, &runs->items[i]);
}

/* The first open slot from `from` on that has this much room. */
/* NOLINTNEXTLINE(misc-no-recursion): as deep as the tree */
static uint32_t find(struct tree *tree, size_t at, int32_t wanted, uint32_t from)
{
	struct branch *branch = &tree->branches[at];

	if (open_room(branch) < wanted || branch->highest < from)
		return NO_SLOT;
	if (at >= tree->first_leaf)
		return branch->lowest;
	from = MAX(from, branch->lowest);
	if (branch->wanted == wanted && branch->from <= from && from <= branch->found)
		return branch->found;

	uint32_t found = find(tree, 2 * at, wanted, from);
	if (found > tree->branches[2 * at + 1].lowest) {
		uint32_t other = find(tree, 2 * at + 1, wanted, from);

		found = MIN(found, other);
	}
	branch->wanted = wanted;
	branch->from = from;
	return branch->found = found;
}

static void place(struct tree *tree, uint32_t slot)
{
	tree->branches[tree->first_leaf + tree->leaves[slot]].room--;
	refresh_above(tree, tree->leaves[slot]);
	for (struct runs *runs = tree->runs; runs < tree->runs + tree->rule_count; runs++) {
		struct rule *rule = runs->rule;
		int64_t min = rule->min;

		rules_place(rule, 1, slot);
		if (rule->min != min)
			review_all(tree, runs);
		else if (rules_refusing(rule, 1, slot))
			for (uint32_t i = runs->first_run[rule->domains[slot]]; i; i = runs->items[i].next)
				review(tree, rule, &runs->items[i]);
	}
}

static int fewest_domains_first(const void *left, const void *right)
{
	const struct runs *a = left, *b = right;

	return COMPARE(a->domain_count, b->domain_count);
}

static int by_domains(const void *left, const void *right, void *context)
{
	const struct tree *tree = context;
	uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;

	for (const struct runs *runs = tree->runs; runs < tree->runs + tree->rule_count; runs++) {
		const uint32_t *domains = runs->rule->domains;

		if (domains[a] != domains[b])
			return COMPARE(runs->first_slot[domains[a]], runs->first_slot[domains[b]]);
	}
	return COMPARE(a, b);
}

static void sort_leaves(struct arena *arena, struct tree *tree, struct rule *rules)
{
	for (size_t i = 0; i < tree->rule_count; i++) {
		struct runs *runs = &tree->runs[i];

		runs->rule = &rules[i];
		runs->first_slot = ARENA_NEW(arena, uint32_t, rules[i].domain_bound);
		for (uint32_t leaf = 0; leaf < tree->count; leaf++) {
			uint32_t *first = &runs->first_slot[rules[i].domains[tree->slots[leaf]]];

			runs->domain_count += !*first;
			*first = *first ?: tree->slots[leaf] + 1;
		}
	}
	sort_array(tree->runs, tree->rule_count, sizeof(*tree->runs), fewest_domains_first);
	if (tree->rule_count)
		qsort_r(tree->slots, tree->count, sizeof(*tree->slots), by_domains, tree);
}

static void grow_branches(struct arena *arena, struct tree *tree, const int32_t *fitting)
{
	for (tree->first_leaf = 1; tree->first_leaf < tree->count;)
		tree->first_leaf *= 2;

	struct branch *branches = ARENA_NEW(arena, struct branch, 2 * (size_t)tree->first_leaf);
	tree->branches = branches;
	for (uint32_t leaf = 0; leaf < tree->first_leaf; leaf++) {
		uint32_t slot = leaf < tree->count ? tree->slots[leaf] : NO_SLOT;

		branches[tree->first_leaf + leaf].lowest = slot;
		if (slot == NO_SLOT)
			continue;
		branches[tree->first_leaf + leaf].highest = slot;
		branches[tree->first_leaf + leaf].room = fitting[slot];
		tree->leaves[slot] = leaf;
	}
	for (size_t at = tree->first_leaf - 1; at; at--) {
		branches[at].lowest = MIN(branches[2 * at].lowest, branches[2 * at + 1].lowest);
		branches[at].highest = MAX(branches[2 * at].highest, branches[2 * at + 1].highest);
		refresh(tree, at);
	}
}

static void list_runs(struct arena *arena, struct tree *tree, struct runs *runs)
{
	const uint32_t *domains = runs->rule->domains;

	runs->first_run = ARENA_NEW(arena, uint32_t, runs->rule->domain_bound);
	runs->items = ARENA_NEW(arena, struct run, (size_t)tree->count + 1);
	for (uint32_t start = 0, end = 0; start < tree->count; start = end) {
		uint32_t domain = domains[tree->slots[start]];

		while (end < tree->count && domains[tree->slots[end]] == domain)
			end++;
		runs->items[++runs->count] = (struct run){ start, end, runs->first_run[domain] };
		runs->first_run[domain] = runs->count;
	}
	review_all(tree, runs);
}

int64_t choose_nodes(const struct node_choice *choice, int64_t replicas, int32_t *counts)
{
	AUTO_ARENA struct arena arena = { 0 };
	struct tree tree = {
		.slots = ARENA_NEW(&arena, uint32_t, choice->slots),
		.leaves = ARENA_NEW(&arena, uint32_t, choice->slots),
		.runs = ARENA_NEW(&arena, struct runs, choice->rule_count),
		.rule_count = choice->rule_count,
	};
	int64_t placed = 0;

	for (uint32_t slot = 0; slot < choice->slots; slot++)
		if (choice->fitting[slot] > 0)
			tree.slots[tree.count++] = slot;
	sort_leaves(&arena, &tree, choice->rules);
	grow_branches(&arena, &tree, choice->fitting);
	for (size_t i = 0; i < tree.rule_count; i++)
		list_runs(&arena, &tree, &tree.runs[i]);

	for (int32_t most; placed < replicas && (most = open_room(&tree.branches[1])) > 0 && !cancelled();) {
		for (uint32_t slot = 0; placed < replicas && (slot = find(&tree, 1, most, slot)) != NO_SLOT;
		     slot++) {
			place(&tree, slot);
			counts[slot]++;
			placed++;
		}
	}
	return placed;
}
