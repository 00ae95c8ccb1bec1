#include "capacity/packing/domain_ties.h"

#include <string.h>

/* --- The least count that a spread can end with. --- */

static int64_t *room_by_domain(struct arena *arena, const struct tie *tie, role_set roles,
                               const struct problem *problem, struct node_list nodes)
{
	int64_t *room = ARENA_NEW(arena, int64_t, tie->partition->bound);

	ROLE_EACH (role, roles)
		for (const uint32_t *slot = nodes.slots; slot < nodes.slots + nodes.count; slot++)
			if (tie->counts_on[*slot])
				room[tie->partition->domains[*slot]] += problem->room[role][*slot];
	return room;
}

/* The pods that it takes to bring every domain up to a level, as far as its room allows. */
static int64_t pods_to_fill(const struct tie *tie, const int64_t *room, int64_t level)
{
	int64_t pods = 0;

	for (size_t domain = 1; domain < tie->partition->bound; domain++)
		pods += CLAMP(level - tie->running[domain], 0, room[domain]);
	return pods;
}

/* The lowest level from `low` to `high` that takes at least that many pods; else one more than `high`. */
static int64_t level_for(const struct tie *tie, const int64_t *room, int64_t pods, int64_t low, int64_t high)
{
	while (low <= high) {
		int64_t level = low + (high - low) / 2;

		if (pods_to_fill(tie, room, level) >= pods)
			high = level - 1;
		else
			low = level + 1;
	}
	return low;
}

static void bound_least(struct demand *demand, const struct problem *problem, struct node_list nodes)
{
	AUTO_ARENA struct arena arena = { 0 };
	const struct tie *tie = demand->tie;
	const role_set both = tie->carriers & tie->matched;
	const int64_t *room = room_by_domain(&arena, tie, tie->matched, problem, nodes);
	const int64_t matched = problem_pods(problem, tie->matched);
	int64_t low = tie->counted ? INT32_MAX : 0, high = low;

	for (size_t domain = 1; tie->counted && domain < tie->partition->bound; domain++) {
		if (tie->counted[domain]) {
			low = MIN(low, tie->running[domain]);
			high = MIN(high, tie->running[domain] + MIN(room[domain], matched));
		}
	}
	demand->highest = level_for(tie, room, matched + 1, low, high) - 1;
	room = room_by_domain(&arena, tie, both, problem, nodes);
	demand->lowest = level_for(tie, room, problem_pods(problem, both), low + tie->max_skew,
	                           demand->highest + tie->max_skew) -
	                 tie->max_skew;
	demand->least = demand->lowest;
}

bool demand_begin(struct demand *demand, const struct tie *tie, const struct problem *problem,
                  struct node_list nodes, struct pass *pass)
{
	*demand = (struct demand){ .tie = tie, .anchors = tie->matched & ~tie->carriers };
	spend(pass->budget, nodes.count + tie->partition->bound);
	if (tie->kind == TIE_SPREAD)
		bound_least(demand, problem, nodes);
	if (tie->kind == TIE_NEAR && tie->carriers & tie->matched && !tie_has_running(tie))
		demand->anchors |= pass->roles < JOB_MAX_ROLES ? ROLE(pass->roles++) : tie->carriers;
	return demand->lowest <= demand->highest;
}

/* --- Filters. --- */

struct cut {
	struct pattern_set *met;
	struct budget *budget;
	int32_t pattern[PATTERN_MAX_NUMBERS];
};

static int64_t sum_of(const int32_t *numbers, role_set roles)
{
	int64_t sum = 0;

	ROLE_EACH (role, roles)
		sum += numbers[role];
	return sum;
}

static void keep(struct cut *cut)
{
	int32_t copy[PATTERN_MAX_NUMBERS];

	pattern_set_add(cut->met, memcpy(copy, cut->pattern, 2 * cut->met->roles * sizeof(*copy)));
}

/* Keeps the parts of the pattern in which the roles together have at most that many pods. */
// NOLINTNEXTLINE(misc-no-recursion): a level for each role
static void keep_at_most(struct cut *cut, role_set roles, int64_t pods)
{
	int32_t *most = cut->pattern, *least = most + cut->met->roles;

	if (sum_of(least, roles) > pods || !pattern_set_spend(cut->met, cut->budget, 1))
		return;
	if (sum_of(most, roles) <= pods) {
		keep(cut);
		return;
	}

	const int role = __builtin_ctzll(roles), before = most[role];
	const role_set others = roles & ~ROLE(role);
	const int64_t high = MIN(before, pods - sum_of(least, others));
	const int64_t low = CLAMP(pods - sum_of(most, others), least[role], high);
	for (most[role] = (int32_t)high; most[role] >= low && cut->budget->steps >= 0; most[role]--)
		keep_at_most(cut, others, pods - most[role]);
	most[role] = before;
}

// NOLINTNEXTLINE(misc-no-recursion): a level for each role
static void keep_at_least(struct cut *cut, role_set roles, int64_t pods)
{
	int32_t *most = cut->pattern, *least = most + cut->met->roles;

	if (sum_of(most, roles) < pods || !pattern_set_spend(cut->met, cut->budget, 1))
		return;
	if (sum_of(least, roles) >= pods) {
		keep(cut);
		return;
	}

	const int role = __builtin_ctzll(roles), before = least[role];
	const role_set others = roles & ~ROLE(role);
	const int64_t low = MAX(before, pods - sum_of(most, others));
	const int64_t high = CLAMP(pods - sum_of(least, others), low, most[role]);
	for (least[role] = (int32_t)low; least[role] <= high && cut->budget->steps >= 0; least[role]++)
		keep_at_least(cut, others, pods - least[role]);
	least[role] = before;
}

/* Keeps the part that is this many groups. False once the pattern is too small for them. */
static bool keep_groups(struct cut *cut, const struct tie *tie, const int32_t *wanted, int64_t groups)
{
	int32_t part[PATTERN_MAX_NUMBERS], *least = part + cut->met->roles;

	memcpy(part, cut->pattern, 2 * cut->met->roles * sizeof(*part));
	ROLE_EACH (role, tie->carriers) {
		int64_t elsewhere = (tie->groups - groups) * tie->sizes[role];

		if (wanted[role] - elsewhere > part[role])
			return false;
		part[role] = (int32_t)MIN(part[role], groups * tie->sizes[role]);
		least[role] = (int32_t)MAX(least[role], wanted[role] - elsewhere);
	}
	pattern_set_add(cut->met, part);
	return pattern_set_spend(cut->met, cut->budget, 1);
}

static void load(struct cut *cut, struct patterns patterns, size_t index)
{
	memcpy(cut->pattern, pattern_at(patterns, index), 2 * patterns.roles * sizeof(int32_t));
}

/* How many more matched pods a spread lets a domain take; negative if it is closed to all carriers. */
static int64_t spare_in(const struct demand *demand, uint32_t domain)
{
	return demand->least + demand->tie->max_skew - demand->tie->running[domain];
}

static void keep_spread(struct cut *cut, const struct demand *demand, uint32_t domain,
                        struct patterns patterns)
{
	const struct tie *tie = demand->tie;
	AUTO_PATTERN_SET struct pattern_set low = pattern_set_new(cut->met->roles, cut->met->wanted);
	struct cut first = { &low, cut->budget };
	int64_t spare = spare_in(demand, domain);
	int64_t lacking = tie->counted && tie->counted[domain] ? demand->least - tie->running[domain] : 0;

	for (size_t i = 0; i < patterns.count; i++) {
		load(&first, patterns, i);
		keep_at_most(&first, spare < 0 ? tie->carriers : tie->carriers & tie->matched, MAX(spare, 0));
	}
	for (size_t i = 0; i < low.count; i++) {
		load(cut, pattern_set_list(&low), i);
		keep_at_least(cut, tie->matched, lacking);
	}
}

void demand_filter(const struct demand *demand, uint32_t domain, struct patterns patterns,
                   const int32_t *wanted, struct pattern_set *met, struct budget *budget)
{
	const struct tie *tie = demand->tie;
	struct cut cut = { met, budget };

	if (tie->kind == TIE_SPREAD) {
		keep_spread(&cut, demand, domain, patterns);
		return;
	}
	for (size_t i = 0; i < patterns.count; i++) {
		load(&cut, patterns, i);
		if (tie->kind == TIE_APART) {
			keep_at_most(&cut, tie->carriers, 0);
			keep_at_most(&cut, tie->matched, 0);
			keep_at_most(&cut, tie->carriers | tie->matched, 1);
		} else if (tie->kind == TIE_NEAR) {
			keep_at_most(&cut, tie->running[domain] ? 0 : tie->carriers, 0);
			keep_at_least(&cut, demand->anchors, 1);
		} else {
			for (int64_t groups = 0; groups <= (tie->exclusive ? 1 : tie->groups); groups++)
				if (!keep_groups(&cut, tie, wanted, groups))
					break;
		}
	}
}

void demand_limit(const struct demand *demand, uint32_t domain, int32_t *most)
{
	const struct tie *tie = demand->tie;

	ROLE_EACH (role, tie->carriers) {
		int64_t limit = most[role];

		if (tie->kind == TIE_GROUPS && tie->exclusive)
			limit = tie->sizes[role];
		else if (tie->kind == TIE_APART && tie->matched & ROLE(role))
			limit = 1;
		else if (tie->kind == TIE_SPREAD && tie->matched & ROLE(role))
			limit = MAX(spare_in(demand, domain), 0);
		most[role] = (int32_t)MIN(most[role], limit);
	}
}
