#include "capacity/packing/trial.h"

#include <string.h>

/* The pods that one tie sees. */
struct tally {
	int32_t *matched, *carriers; /* in each domain */
	int64_t all_matched;

	int64_t least; /* of a spread's counted domains */
	size_t at_least;

	int32_t *members[JOB_MAX_ROLES]; /* of groups, in each domain */
	int64_t groups;                  /* begun so far */
};

static void find_least(const struct tie *tie, struct tally *tally)
{
	tally->least = INT64_MAX;
	for (size_t domain = 1; domain < tie->partition->bound; domain++) {
		if (!tie->counted[domain] || tally->matched[domain] > tally->least)
			continue;
		tally->at_least = tally->matched[domain] < tally->least ? 1 : tally->at_least + 1;
		tally->least = tally->matched[domain];
	}
}

static void begin_tally(struct arena *arena, const struct tie *tie, struct tally *tally)
{
	size_t bound = tie->partition->bound;

	tally->matched = ARENA_NEW(arena, int32_t, bound);
	tally->carriers = ARENA_NEW(arena, int32_t, bound);
	for (size_t domain = 1; tie->running && domain < bound; domain++)
		tally->all_matched += tally->matched[domain] = tie->running[domain];
	if (tie->counted)
		find_least(tie, tally);
	ROLE_EACH (role, tie->kind == TIE_GROUPS ? tie->carriers : 0)
		tally->members[role] = ARENA_NEW(arena, int32_t, bound);
}

void trial_begin(struct trial *trial, const struct problem *problem)
{
	struct arena *arena = &trial->arena;

	*trial = (struct trial){ .problem = problem, .limits = problem->room };
	for (size_t role = 0; role < problem->role_count; role++) {
		trial->counts[role] = ARENA_NEW(arena, int32_t, problem->slots);
		trial->left[role] = problem->wanted[role];
	}
	trial->free = ARENA_NEW(arena, int64_t *, problem->stock_count);
	for (size_t i = 0; i < problem->stock_count; i++)
		trial->free[i] = memcpy(ARENA_NEW(arena, int64_t, problem->slots), problem->stocks[i].free,
		                        problem->slots * sizeof(int64_t));
	trial->tallies = ARENA_NEW(arena, struct tally, problem->tie_count);
	for (size_t i = 0; i < problem->tie_count; i++)
		begin_tally(arena, &problem->ties[i], &trial->tallies[i]);
}

void trial_free(struct trial *trial)
{
	arena_free(&trial->arena);
	free(trial->bindings.at);
}

int32_t trial_room(const struct trial *trial, size_t role, uint32_t slot)
{
	int64_t room = MIN(trial->limits[role][slot] - trial->counts[role][slot], trial->left[role]);

	for (size_t i = 0; room > 0 && i < trial->problem->stock_count; i++) {
		int64_t amount = trial->problem->stocks[i].amounts[role];

		if (amount)
			room = MIN(room, MAX(trial->free[i][slot], 0) / amount);
	}
	return (int32_t)room;
}

static int64_t groups_in(const struct tie *tie, const struct tally *tally, uint32_t domain)
{
	int64_t groups = 0;

	ROLE_EACH (role, tie->carriers)
		groups = MAX(groups, ((int64_t)tally->members[role][domain] + tie->sizes[role] - 1) /
		                             tie->sizes[role]);
	return groups;
}

static int64_t groups_allow(const struct tie *tie, const struct tally *tally, size_t role, uint32_t domain)
{
	int64_t most = groups_in(tie, tally, domain) + tie->groups - tally->groups;

	return (tie->exclusive ? MIN(most, 1) : most) * tie->sizes[role] - tally->members[role][domain];
}

static int64_t tie_allows(const struct tie *tie, const struct tally *tally, size_t role, uint32_t domain)
{
	bool carries = tie->carriers & ROLE(role), matches = tie->matched & ROLE(role);

	if (tie->kind == TIE_APART && domain) {
		if ((carries && tally->matched[domain]) || (matches && tally->carriers[domain]))
			return 0;
		return carries && matches ? 1 : INT64_MAX;
	}
	if (tie->kind == TIE_SPREAD && carries) {
		int64_t spare = tally->least + tie->max_skew - tally->matched[domain];

		return matches || spare < 0 ? MAX(spare, 0) : INT64_MAX;
	}
	return tie->kind == TIE_GROUPS && carries ? groups_allow(tie, tally, role, domain) : INT64_MAX;
}

int32_t trial_allows(const struct trial *trial, size_t role, uint32_t slot, int32_t pods)
{
	/* A pod that matches its own affinity may go anywhere while no other pod matches it. */
	bool near = true, first = true;

	for (size_t i = 0; pods && i < trial->problem->tie_count; i++) {
		const struct tie *tie = &trial->problem->ties[i];
		const struct tally *tally = &trial->tallies[i];
		uint32_t domain = tie->partition->domains[slot];
		int64_t allowed = tie_allows(tie, tally, role, domain);

		pods = (int32_t)MIN(pods, allowed);
		if (tie->kind == TIE_NEAR && tie->carriers & ROLE(role)) {
			near &= tally->matched[domain] > 0;
			first &= !tally->all_matched && tie->matched & ROLE(role);
		}
	}
	return near || first ? pods : 0;
}

static void add_matched(const struct tie *tie, struct tally *tally, uint32_t domain, int32_t pods)
{
	int32_t before = tally->matched[domain], after = tally->matched[domain] += pods;

	tally->all_matched += pods;
	if (!tie->counted)
		return;
	if (after < tally->least) {
		tally->least = after;
		tally->at_least = 1;
	} else if (after == tally->least) {
		tally->at_least++;
	} else if (before == tally->least && --tally->at_least == 0) {
		find_least(tie, tally);
	}
}

/* A negative number takes pods back. */
static void add_pods(struct trial *trial, size_t role, uint32_t slot, int32_t pods)
{
	const struct problem *problem = trial->problem;

	trial->counts[role][slot] += pods;
	trial->left[role] -= pods;
	for (size_t i = 0; i < problem->stock_count; i++)
		trial->free[i][slot] -= pods * problem->stocks[i].amounts[role];
	for (size_t i = 0; i < problem->tie_count; i++) {
		const struct tie *tie = &problem->ties[i];
		struct tally *tally = &trial->tallies[i];
		uint32_t domain = tie->partition->domains[slot];

		if (domain && tie->matched & ROLE(role) && (!tie->counts_on || tie->counts_on[slot]))
			add_matched(tie, tally, domain, pods);
		if (tie->kind == TIE_APART && tie->carriers & ROLE(role))
			tally->carriers[domain] += pods;
		if (tally->members[role]) {
			tally->groups -= groups_in(tie, tally, domain);
			tally->members[role][domain] += pods;
			tally->groups += groups_in(tie, tally, domain);
		}
	}
}

void trial_bind(struct trial *trial, struct binding binding)
{
	*VEC_PUSH(&trial->bindings) = binding;
	add_pods(trial, binding.role, binding.slot, binding.pods);
}

void trial_unbind(struct trial *trial)
{
	struct binding binding = trial->bindings.at[--trial->bindings.len];

	add_pods(trial, binding.role, binding.slot, -binding.pods);
}

void trial_clear(struct trial *trial)
{
	while (trial->bindings.len)
		trial_unbind(trial);
}

role_set trial_waiting(const struct trial *trial)
{
	role_set roles = 0;

	for (size_t role = 0; role < trial->problem->role_count; role++)
		roles |= trial->left[role] ? ROLE(role) : 0;
	return roles;
}

size_t trial_cost(const struct trial *trial)
{
	return 1 + (trial->problem->stock_count + trial->problem->tie_count) / 4;
}
