#include "capacity/packing/search.h"

#include <string.h>

#include "capacity/packing/orders.h"
#include "capacity/packing/sharing.h"
#include "capacity/packing/tree.h"

/* The budget of each means, in steps. */
enum {
	FIRST_FIT_STEPS = 8000000,
	TREE_STEPS = 20000000,
	FEWER_ROLES_STEPS = 4000000,
	EXHAUSTIVE_STEPS = 8000000,
	COPIES_STEPS = 1000000,
};

enum {
	FIRST_WIDTH = 16,
	WIDENING = 16,
	LAST_WIDTH = 65536,
};

/* Nodes that might hold the whole job: all, or those of one domain. */
struct area {
	struct node_list nodes;
	struct decision decision;
	bool too_narrow;
};

struct areas {
	struct area *items;
	size_t count;
};

static struct areas areas_of(struct arena *arena, const struct partition *within, struct node_list nodes)
{
	AUTO_FREE uint32_t *numbers = xcalloc(within ? within->bound : 2, sizeof(*numbers));
	struct areas areas = { 0 };

	for (size_t i = 0; i < nodes.count; i++) {
		uint32_t domain = within ? within->domains[nodes.slots[i]] : 1;

		if (!domain)
			continue;
		if (!numbers[domain]) {
			ARENA_PUSH(arena, areas.items, areas.count)->too_narrow = true;
			numbers[domain] = (uint32_t)areas.count;
		}
		struct node_list *own = &areas.items[numbers[domain] - 1].nodes;
		uint32_t *slots = (uint32_t *)own->slots;
		*ARENA_PUSH(arena, slots, own->count) = nodes.slots[i];
		own->slots = slots;
	}
	return areas;
}

static int64_t room_of(const struct problem *problem, size_t role, struct node_list nodes)
{
	int64_t room = 0;

	for (size_t i = 0; i < nodes.count; i++)
		room += problem->room[role][nodes.slots[i]];
	return room;
}

/* The sum of a stock over the nodes on which a role that uses it has room. */
static struct decision total_of(const struct problem *problem, const struct stock *stock,
                                struct node_list nodes)
{
	struct decision total = { OUTCOME_OPEN, PROOF_TOTAL, .stock = stock };

	ROLE_EACH (role, problem_roles(problem)) {
		total.roles |= stock->amounts[role] ? ROLE(role) : 0;
		total.needed = add_saturating(total.needed,
		                              mul_saturating(stock->amounts[role], problem->wanted[role]));
	}
	for (size_t i = 0; i < nodes.count; i++) {
		int32_t usable = 0;

		ROLE_EACH (role, total.roles)
			usable |= problem->room[role][nodes.slots[i]];
		total.free = add_saturating(total.free, usable ? stock->free[nodes.slots[i]] : 0);
	}
	if (total.needed > total.free)
		total.outcome = OUTCOME_IMPOSSIBLE;
	return total;
}

static struct decision check_sums(const struct problem *problem, struct node_list nodes)
{
	ROLE_EACH (role, problem_roles(problem)) {
		int64_t room = room_of(problem, role, nodes);

		if (room < problem->wanted[role])
			return (struct decision){ OUTCOME_IMPOSSIBLE,    PROOF_ROLE, ROLE(role), NULL,
				                  problem->wanted[role], room };
	}
	for (size_t i = 0; i < problem->stock_count; i++) {
		struct decision total = total_of(problem, &problem->stocks[i], nodes);

		if (total.outcome == OUTCOME_IMPOSSIBLE)
			return total;
	}
	return (struct decision){ OUTCOME_OPEN };
}

/* --- The means. Each may settle an area that is still open. --- */

struct attempt {
	struct trial *trial;
	struct budget budget;
	size_t width;
};

static void try_first_fit(struct attempt *attempt, struct area *area)
{
	area->decision = check_sums(attempt->trial->problem, area->nodes);
	if (area->decision.outcome == OUTCOME_OPEN &&
	    bind_greedily(attempt->trial, area->nodes, &attempt->budget))
		area->decision.outcome = OUTCOME_FOUND;
}

static struct decision decision_of(struct tree_result result)
{
	return (struct decision){ result.outcome, result.scarce ? PROOF_BOUND : PROOF_SEARCH, result.scarce };
}

static void try_tree(struct attempt *attempt, struct area *area)
{
	if (!area->too_narrow)
		return;

	struct tree_result result = search_tree(attempt->trial->problem, area->nodes, attempt->width,
	                                        attempt->trial, &attempt->budget);
	area->decision = decision_of(result);
	area->too_narrow = result.too_narrow;
}

/* Small pods multiply the patterns, yet are seldom why a job does not fit. So this leaves out the roles with
 * most room, and the ties that another role could help to meet. */
static void try_fewer_roles(struct attempt *attempt, struct area *area)
{
	const struct problem *problem = attempt->trial->problem;
	AUTO_FREE struct tie *ties = xcalloc(problem->tie_count + 1, sizeof(*ties));
	struct problem part = *problem;
	int64_t rooms[JOB_MAX_ROLES];

	part.ties = ties;
	part.tie_count = 0;
	for (size_t i = 0; i < problem->tie_count; i++)
		if (problem->ties[i].kind == TIE_APART)
			ties[part.tie_count++] = problem->ties[i];
	memset(part.wanted, 0, sizeof(part.wanted));
	ROLE_EACH (role, problem_roles(problem))
		rooms[role] = room_of(problem, role, area->nodes);
	for (role_set out = problem_roles(problem);
	     out & (out - 1) && area->decision.outcome == OUTCOME_OPEN;) {
		size_t next = (size_t)__builtin_ctzll(out);

		ROLE_EACH (role, out)
			next = rooms[role] < rooms[next] ? role : next;
		out &= ~ROLE(next);
		part.wanted[next] = problem->wanted[next];
		area->decision = decision_of(
			search_tree(&part, area->nodes, FIRST_WIDTH * WIDENING, NULL, &attempt->budget));
	}
}

static void try_every_order(struct attempt *attempt, struct area *area)
{
	area->decision = (struct decision){ bind_exhaustively(attempt->trial, area->nodes, &attempt->budget),
		                            PROOF_SEARCH };
}

/* True once a packing is found. */
static bool try_areas(struct areas areas, struct attempt *attempt,
                      void (*means)(struct attempt *, struct area *))
{
	for (struct area *area = areas.items; area < areas.items + areas.count && attempt->budget.steps >= 0;
	     area++) {
		if (area->decision.outcome == OUTCOME_OPEN)
			means(attempt, area);
		if (area->decision.outcome == OUTCOME_FOUND)
			return true;
	}
	return false;
}

static bool try_all_means(struct areas areas, struct trial *trial)
{
	struct attempt tree = { trial, { TREE_STEPS } };

	if (try_areas(areas, &(struct attempt){ trial, { FIRST_FIT_STEPS } }, try_first_fit))
		return true;
	for (tree.width = FIRST_WIDTH; tree.width <= LAST_WIDTH; tree.width *= WIDENING)
		if (try_areas(areas, &tree, try_tree))
			return true;
	try_areas(areas, &(struct attempt){ trial, { FEWER_ROLES_STEPS } }, try_fewer_roles);
	return try_areas(areas, &(struct attempt){ trial, { EXHAUSTIVE_STEPS } }, try_every_order);
}

struct decision search(struct trial *trial, struct node_list nodes)
{
	AUTO_ARENA struct arena arena = { 0 };
	const struct problem *problem = trial->problem;
	struct decision all = check_sums(problem, nodes);

	if (!problem_roles(problem))
		return (struct decision){ OUTCOME_FOUND };
	if (all.outcome == OUTCOME_IMPOSSIBLE)
		return all;

	struct areas areas = areas_of(&arena, problem->within, nodes);
	if (areas.count && try_all_means(areas, trial))
		return (struct decision){ OUTCOME_FOUND };
	if (!problem->within)
		return areas.items[0].decision;
	all = (struct decision){ OUTCOME_IMPOSSIBLE };
	for (size_t i = 0; i < areas.count; i++) {
		all.outcome = areas.items[i].decision.outcome == OUTCOME_OPEN ? OUTCOME_OPEN : all.outcome;
		all.proof = MAX(all.proof, areas.items[i].decision.proof);
	}
	return all;
}

/* --- Copies. --- */

static struct problem times(const struct problem *problem, int64_t copies)
{
	struct problem many = *problem;

	for (size_t role = 0; role < problem->role_count; role++)
		many.wanted[role] = (int32_t)(problem->wanted[role] * copies);
	return many;
}

static int64_t most_by_sums(const struct problem *problem, struct node_list nodes, int64_t most)
{
	ROLE_EACH (role, problem_roles(problem)) {
		int64_t room = room_of(problem, role, nodes);

		most = MIN(most, MIN(room, PROBLEM_MAX_PODS) / problem->wanted[role]);
	}
	for (size_t i = 0; i < problem->stock_count; i++) {
		struct decision total = total_of(problem, &problem->stocks[i], nodes);

		if (total.needed && total.free < INT64_MAX)
			most = MIN(most, total.free / total.needed);
	}
	return most;
}

/* One pass. It starts from the top, as the relaxation is seldom off by more than a copy or two. */
static void narrow_copies(struct pass *pass, const struct problem *problem, struct node_list nodes,
                          int64_t *least, int64_t *most)
{
	AUTO_ARENA struct arena arena = { 0 };
	uint32_t *shapes = ARENA_NEW(&arena, uint32_t, nodes.count);
	struct problem many = times(problem, *most);
	int64_t high = *most, step = 0;

	if (!shapes_of_nodes(pass, &many, nodes, shapes))
		return;
	for (bool sampled = pass->lossy; *least < high && pass->budget->steps >= 0; pass->lossy = sampled) {
		int64_t copies = high - MIN(step, (high - *least) / 2);

		many = times(problem, copies);
		struct sharing sharing = share_out(&arena, pass, shapes, nodes.count, many.wanted);
		if (sharing.outcome == OUTCOME_FOUND) {
			*least = copies;
			continue;
		}
		high = (int64_t)MIN((double)copies - 1, sharing.copies * (double)copies + 1e-3);
		step = sharing.scarce ? step : 2 * step + 1;
		if (sharing.outcome == OUTCOME_IMPOSSIBLE)
			*most = high;
	}
}

int64_t search_copies(const struct problem *problem, struct node_list nodes, int64_t least, int64_t most)
{
	struct budget budget = { COPIES_STEPS };

	most = most_by_sums(problem, nodes, most);
	/* Whether there is any room at all deserves the whole search. */
	if (!least && most) {
		AUTO_TRIAL struct trial trial;

		trial_begin(&trial, problem);
		most = search(&trial, nodes).outcome == OUTCOME_FOUND ? most : 0;
		least = most > 0;
	}
	for (size_t width = FIRST_WIDTH; width <= LAST_WIDTH && least < most && budget.steps >= 0;
	     width *= WIDENING) {
		AUTO_PASS struct pass pass = { .width = width,
			                       .budget = &budget,
			                       .roles = problem->role_count };

		narrow_copies(&pass, problem, nodes, &least, &most);
	}
	return least;
}
