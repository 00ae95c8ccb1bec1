/* The ways to fill one node with a job's pods so that no further one fits. */
#include <string.h>

#include "capacity/packing/patterns.h"

enum {
	LISTED_PER_WIDTH = 8, /* a node that has more ways than this times the width gets only a sample */
	NODE_COST = 4,
};

/* A node as far as it matters to the job. These three arrays follow each other, as its key in the cache. */
struct node {
	int64_t *room;     /* for each role */
	role_set *clashes; /* for each role, those that may not be beside it */
	int64_t *free;     /* for each stock */
};

struct filler {
	const struct problem *problem;
	int64_t *units; /* for each stock, what divides every role's amount */
	struct node node;

	size_t order[JOB_MAX_ROLES], count; /* the roles that have room; the one with most is last */
	int32_t pattern[PATTERN_MAX_NUMBERS];
	role_set present;
	size_t tried, most_tried;
	struct pattern_set found;
};

static int64_t common_divisor(int64_t a, int64_t b)
{
	while (b) {
		int64_t rest = a % b;

		a = b;
		b = rest;
	}
	return a;
}

static void read_clashes(const struct problem *problem, uint32_t slot, struct node *node)
{
	for (const struct tie *tie = problem->ties; tie < problem->ties + problem->tie_count; tie++) {
		if (tie->kind != TIE_APART || !tie->partition->domains[slot])
			continue;
		ROLE_EACH (role, tie->carriers)
			node->clashes[role] |= tie->matched & ~ROLE(role);
		ROLE_EACH (role, tie->matched)
			node->clashes[role] |= tie->carriers & ~ROLE(role);
		ROLE_EACH (role, tie->carriers & tie->matched)
			node->room[role] = MIN(node->room[role], 1);
	}
}

/* What no choice of pods could use is cut off, which makes nodes equal that differ a little. */
static void read_node(struct filler *filler, uint32_t slot)
{
	const struct problem *problem = filler->problem;
	struct node *node = &filler->node;

	for (size_t role = 0; role < problem->role_count; role++) {
		node->room[role] =
			problem->wanted[role] ? MIN(problem->room[role][slot], problem->wanted[role]) : 0;
		node->clashes[role] = 0;
	}
	read_clashes(problem, slot, node);
	for (size_t i = 0; i < problem->stock_count; i++) {
		const struct stock *stock = &problem->stocks[i];
		int64_t free = MAX(stock->free[slot], 0), usable = 0;

		for (size_t role = 0; role < problem->role_count; role++)
			usable = add_saturating(usable,
			                        mul_saturating(node->room[role], stock->amounts[role]));
		node->free[i] = free >= usable ? usable : free - free % filler->units[i];
	}
}

static int32_t room_for(const struct filler *filler, size_t role)
{
	const struct problem *problem = filler->problem;
	int64_t room = filler->node.clashes[role] & filler->present
	                       ? 0
	                       : filler->node.room[role] - filler->pattern[role];

	for (size_t i = 0; room && i < problem->stock_count; i++) {
		int64_t amount = problem->stocks[i].amounts[role], free = filler->node.free[i];

		if (mul_saturating(room, amount) > free)
			room = free < amount ? 0 : free / amount;
	}
	return (int32_t)room;
}

static void set_pods(struct filler *filler, size_t role, int32_t pods)
{
	for (size_t i = 0; i < filler->problem->stock_count; i++)
		filler->node.free[i] -=
			(pods - filler->pattern[role]) * filler->problem->stocks[i].amounts[role];
	filler->pattern[role] = pods;
	filler->present = pods ? filler->present | ROLE(role) : filler->present & ~ROLE(role);
}

/* Lists the ways to add the roles from `depth` on. True if one of them gives each all its room, since fewer
 * pods of an earlier role then gain nothing. */
// NOLINTNEXTLINE(misc-no-recursion): a level for each role
static bool list_fillings(struct filler *filler, size_t depth)
{
	if (depth == filler->count) {
		size_t full = 0;

		while (full < filler->count && !room_for(filler, filler->order[full]))
			full++;
		if (full == filler->count)
			pattern_set_add(&filler->found, filler->pattern);
		filler->tried++;
		return true;
	}

	size_t role = filler->order[depth];
	int32_t most = room_for(filler, role), pods = most;
	for (; pods >= 0 && filler->tried <= filler->most_tried; pods--) {
		set_pods(filler, role, pods);
		if (list_fillings(filler, depth + 1))
			break;
	}
	set_pods(filler, role, 0);
	return pods == filler->node.room[role];
}

/* Fills the node with the roles in about these proportions, then tops it up, beginning with one of them. */
static void add_mix(struct filler *filler, const double *shares, size_t first)
{
	const struct problem *problem = filler->problem;
	double scale = PROBLEM_MAX_PODS;

	for (size_t i = 0; i < problem->stock_count; i++) {
		double use = 0;

		for (size_t j = 0; j < filler->count; j++)
			use += shares[j] * (double)problem->stocks[i].amounts[filler->order[j]];
		if (use > 0)
			scale = MIN(scale, (double)filler->node.free[i] / use);
	}
	for (size_t turn = 0; turn < 2 * filler->count; turn++) {
		size_t j = (first + turn) % filler->count, role = filler->order[j];
		double pods = room_for(filler, role);

		if (turn < filler->count)
			pods = MIN(pods, shares[j] * scale);
		set_pods(filler, role, filler->pattern[role] + (int32_t)pods);
	}
	pattern_set_add(&filler->found, filler->pattern);
	for (size_t j = 0; j < filler->count; j++)
		set_pods(filler, filler->order[j], 0);
}

/* Each role alone, the job's own proportions, and then `extra` others. */
static void sample_fillings(struct filler *filler, size_t extra)
{
	double shares[JOB_MAX_ROLES];

	pattern_set_clear(&filler->found);
	for (size_t sample = 0; sample < 2 * filler->count + extra; sample++) {
		for (size_t j = 0; j < filler->count; j++) {
			uint64_t draw = scramble(sample * JOB_MAX_ROLES + j);

			shares[j] = sample < filler->count ? 0 : filler->problem->wanted[filler->order[j]];
			if (sample >= 2 * filler->count)
				shares[j] *= draw % filler->count < 2 ? (double)(draw >> 56) : 0;
		}
		add_mix(filler, shares, sample % filler->count);
		filler->tried += 2;
	}
}

static uint32_t shape_of_node(struct pass *pass, struct filler *filler)
{
	const int64_t *room = filler->node.room;

	filler->count = filler->tried = 0;
	for (size_t role = 0; role < filler->problem->role_count; role++) {
		size_t at = filler->count;

		if (!room[role])
			continue;
		for (filler->count++; at && room[filler->order[at - 1]] > room[role]; at--)
			filler->order[at] = filler->order[at - 1];
		filler->order[at] = role;
	}
	pattern_set_clear(&filler->found);
	list_fillings(filler, 0);
	if (filler->count && filler->tried > filler->most_tried) {
		pass->lossy = true;
		sample_fillings(filler, pass->width);
	}
	spend(pass->budget, filler->tried * (1 + filler->count * (1 + filler->problem->stock_count / 8)));
	return shape_of(pass, pattern_set_list(&filler->found));
}

bool shapes_of_nodes(struct pass *pass, const struct problem *problem, struct node_list nodes,
                     uint32_t *shapes)
{
	const size_t roles = problem->role_count, numbers = 2 * roles + problem->stock_count;
	AUTO_FREE int64_t *key = xcalloc(numbers + problem->stock_count, sizeof(*key));
	struct intern cache = { .row_bytes = sizeof(uint32_t) };
	struct filler filler = { problem, key + numbers, { key, (role_set *)key + roles, key + 2 * roles } };
	int32_t wanted[JOB_MAX_ROLES];

	for (size_t role = 0; role < pass->roles; role++) {
		wanted[role] = role < roles ? problem->wanted[role] : 1;
		filler.pattern[role] = role >= roles;
	}
	for (size_t i = 0; i < problem->stock_count; i++)
		for (size_t role = 0; role < roles; role++)
			filler.units[i] = common_divisor(filler.units[i], problem->stocks[i].amounts[role]);
	filler.found = pattern_set_new(pass->roles, wanted);
	filler.most_tried = LISTED_PER_WIDTH * pass->width;
	for (size_t i = 0; i < nodes.count && spend(pass->budget, NODE_COST + numbers / 4); i++) {
		read_node(&filler, nodes.slots[i]);

		uint32_t id = intern_hold(&cache, (struct str){ (const char *)key, numbers * sizeof(*key) });
		uint32_t *shape = intern_row(&cache, id);
		shapes[i] = *shape = *shape ?: shape_of_node(pass, &filler);
	}
	pattern_set_free(&filler.found);
	intern_free(&cache);
	return pass->budget->steps >= 0;
}
