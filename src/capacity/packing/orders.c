#include "capacity/packing/orders.h"

#include "capacity/intern.h"

enum {
	EXHAUSTED_PODS_MAX = 256, /* each is a level of recursion */
	STATE_COST = 32,
};

static bool confirmed(const struct trial *trial, struct budget *budget)
{
	const struct problem *problem = trial->problem;

	return !problem->confirm || problem->confirm(problem->context, trial->counts, budget);
}

static role_set carriers_of(const struct problem *problem, enum tie_kind kind)
{
	role_set roles = 0;

	for (size_t i = 0; i < problem->tie_count; i++)
		roles |= problem->ties[i].kind == kind ? problem->ties[i].carriers : 0;
	return roles;
}

/* --- First fit. --- */

/* The nodes that still have room for a role. */
struct queue {
	uint32_t role;
	uint32_t *slots;
	size_t count;
	int64_t room;
};

static struct queue queue_of(struct arena *arena, const struct trial *trial, size_t role,
                             struct node_list nodes)
{
	struct queue queue = { role, ARENA_NEW(arena, uint32_t, nodes.count) };
	bool spreads = carriers_of(trial->problem, TIE_SPREAD) & ROLE(role);

	for (size_t i = 0; i < nodes.count; i++) {
		if (!trial->limits[role][nodes.slots[i]])
			continue;
		/* Neighbours mostly share a zone, so a spread would pass over most of them for each pod. */
		size_t at = spreads ? scramble(i) % (queue.count + 1) : queue.count;
		queue.slots[queue.count++] = queue.slots[at];
		queue.slots[at] = nodes.slots[i];
		queue.room += trial->limits[role][nodes.slots[i]];
	}
	return queue;
}

static int least_room_first(const void *left, const void *right)
{
	const struct queue *a = left, *b = right;

	return COMPARE(a->room, b->room) ?: COMPARE(a->role, b->role);
}

/* One pass over the nodes. False if it bound nothing. */
static bool bind_some(struct trial *trial, struct queue *queue, struct budget *budget)
{
	size_t before = trial->bindings.len, kept = 0;

	if (!trial->left[queue->role] || !spend(budget, queue->count * trial_cost(trial)))
		return false;
	for (size_t i = 0; i < queue->count && trial->left[queue->role]; i++) {
		uint32_t slot = queue->slots[i];
		int32_t room = trial_room(trial, queue->role, slot);
		int32_t pods = trial_allows(trial, queue->role, slot, room);

		if (pods)
			trial_bind(trial, (struct binding){ queue->role, slot, pods });
		if (pods < room)
			queue->slots[kept++] = slot;
	}
	queue->count = kept;
	return trial->bindings.len > before;
}

static bool bind_in_turn(struct trial *trial, struct node_list nodes, bool reversed, struct budget *budget)
{
	AUTO_ARENA struct arena arena = { 0 };
	struct queue queues[JOB_MAX_ROLES];
	size_t count = 0;

	ROLE_EACH (role, trial_waiting(trial))
		queues[count++] = queue_of(&arena, trial, role, nodes);
	sort_array(queues, count, sizeof(*queues), least_room_first);
	/* One role's pods can open domains to another's. */
	for (bool progress = true; progress;) {
		progress = false;
		for (size_t i = 0; i < count; i++)
			while (bind_some(trial, &queues[reversed ? count - 1 - i : i], budget))
				progress = true;
	}
	if (!trial_waiting(trial) && confirmed(trial, budget))
		return true;
	trial_clear(trial);
	return false;
}

bool bind_greedily(struct trial *trial, struct node_list nodes, struct budget *budget)
{
	role_set roles = trial_waiting(trial);

	return bind_in_turn(trial, nodes, false, budget) ||
	       (roles & (roles - 1) && bind_in_turn(trial, nodes, true, budget));
}

/* --- Every order. --- */

struct walk {
	struct trial *trial;
	struct node_list nodes;
	struct budget *budget;
	role_set ordered; /* the roles for which it matters when they are bound */
	struct intern seen;
	bool unconfirmed; /* a packing was turned down, which proves nothing */
};

static bool has_room_left(const struct walk *walk, role_set waiting)
{
	ROLE_EACH (role, waiting) {
		int64_t room = 0;

		for (size_t i = 0; i < walk->nodes.count && room < walk->trial->left[role]; i++)
			room += trial_room(walk->trial, role, walk->nodes.slots[i]);
		if (room < walk->trial->left[role])
			return false;
	}
	return true;
}

/* `state` is a sum of hashes, so the same pods on the same nodes give the same one in any order. */
// NOLINTNEXTLINE(misc-no-recursion): at most EXHAUSTED_PODS_MAX deep
static bool walk_on(struct walk *walk, unsigned __int128 state)
{
	struct trial *trial = walk->trial;
	role_set waiting = trial_waiting(trial);
	size_t looks = walk->nodes.count * (size_t)__builtin_popcountll(waiting);

	if (intern_holders(&walk->seen,
	                   intern_hold(&walk->seen, (struct str){ (const char *)&state, sizeof(state) })) > 1)
		return false;
	if (!spend(walk->budget, STATE_COST + 2 * looks * trial_cost(trial)))
		return false;
	if (!waiting) {
		bool found = confirmed(trial, walk->budget);

		walk->unconfirmed |= !found;
		return found;
	}
	if (!has_room_left(walk, waiting))
		return false;
	ROLE_EACH (role, waiting & walk->ordered ?: waiting & -waiting) {
		for (size_t i = 0; i < walk->nodes.count && walk->budget->steps >= 0; i++) {
			uint32_t slot = walk->nodes.slots[i];
			uint64_t hash = scramble(role << 32 | slot);

			if (!trial_room(trial, role, slot) || !trial_allows(trial, role, slot, 1))
				continue;
			trial_bind(trial, (struct binding){ role, slot, 1 });
			if (walk_on(walk, state + ((unsigned __int128)scramble(hash) << 64 | hash)))
				return true;
			trial_unbind(trial);
		}
	}
	return false;
}

enum outcome bind_exhaustively(struct trial *trial, struct node_list nodes, struct budget *budget)
{
	const struct problem *problem = trial->problem;
	struct walk walk = { trial, nodes, budget };

	if (problem_pods(problem, problem_roles(problem)) > EXHAUSTED_PODS_MAX)
		return OUTCOME_OPEN;
	for (const struct tie *tie = problem->ties; tie < problem->ties + problem->tie_count; tie++)
		if (tie->kind == TIE_NEAR || tie->kind == TIE_SPREAD)
			walk.ordered |= tie->carriers | tie->matched;

	bool found = walk_on(&walk, 0);
	intern_free(&walk.seen);
	if (found)
		return OUTCOME_FOUND;
	return budget->steps < 0 || walk.unconfirmed ? OUTCOME_OPEN : OUTCOME_IMPOSSIBLE;
}
