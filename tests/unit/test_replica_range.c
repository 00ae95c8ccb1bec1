#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "capacity/replica_range.h"
#include "fit_support.h"

enum {
	NODES = 6,
	DOMAINS = NODES + 1,
	RULES_MAX = 4,
	ROOM_MAX = 4,
	STATES = 15625, /* (ROOM_MAX + 1) to the power of NODES */
};

/* A problem as the scheduler's documentation states it, to be solved by trying every order. */
struct problem {
	int rule_count;
	struct {
		uint32_t domain[NODES];
		int running[NODES];
		int max_skew; /* 0: anti-affinity */
		int min_domains;
	} rules[RULES_MAX];
	int32_t fitting[NODES];

	int placed[NODES];
	bool seen[STATES];
	struct replica_range ends;
};

static bool allows(const struct problem *problem, int index, int node)
{
	const __typeof__(problem->rules[0]) *rule = &problem->rules[index];
	int pods[DOMAINS] = { 0 }, nodes[DOMAINS] = { 0 }, domains = 0, min = INT32_MAX;

	for (int other = 0; other < NODES; other++) {
		pods[rule->domain[other]] += problem->placed[other] + rule->running[other];
		domains += nodes[rule->domain[other]]++ == 0;
	}
	if (!rule->max_skew)
		return !rule->domain[node] || !pods[rule->domain[node]];
	for (int other = 0; other < NODES; other++)
		min = MIN(min, pods[rule->domain[other]]);
	return pods[rule->domain[node]] + 1 - (domains < rule->min_domains ? 0 : min) <= rule->max_skew;
}

static void explore(struct problem *problem, int state, int total)
{
	bool stuck = true;

	if (problem->seen[state])
		return;
	problem->seen[state] = true;
	for (int node = 0, step = 1; node < NODES; node++, step *= ROOM_MAX + 1) {
		bool allowed = problem->placed[node] < problem->fitting[node];

		for (int i = 0; allowed && i < problem->rule_count; i++)
			allowed = allows(problem, i, node);
		if (!allowed)
			continue;
		stuck = false;
		problem->placed[node]++;
		explore(problem, state + step, total + 1);
		problem->placed[node]--;
	}
	if (stuck)
		problem->ends = (struct replica_range){ MIN(problem->ends.least, total),
			                                MAX(problem->ends.most, total) };
}

/* Hosts, racks and zones nest. With `crossing`, pools cut across them. */
static void make_problem(struct problem *problem, unsigned *seed, bool crossing)
{
	uint32_t keys[4][NODES];

	*problem = (struct problem){ .rule_count = 1 + draw(seed, RULES_MAX), .ends.least = INT64_MAX };
	for (int node = 0; node < NODES; node++) {
		problem->fitting[node] = draw(seed, 8) ? 1 + draw(seed, ROOM_MAX) : 0;
		keys[0][node] = node + 1;
		keys[1][node] = 1 + draw(seed, 4);
		keys[2][node] = (keys[1][node] + 1) / 2;
		keys[3][node] = 1 + draw(seed, 3);
	}
	for (int i = 0; i < problem->rule_count; i++) {
		__typeof__(problem->rules[0]) *rule = &problem->rules[i];

		memcpy(rule->domain, keys[draw(seed, crossing ? 4 : 3)], sizeof(rule->domain));
		rule->max_skew = draw(seed, 6) ? 1 + draw(seed, 3) : 0;
		rule->min_domains = draw(seed, 8) ? 1 : 3;
		for (int node = 0; node < NODES; node++) {
			rule->running[node] = rule->max_skew && !draw(seed, 4) ? 1 + draw(seed, 2) : 0;
			if (crossing && !rule->max_skew && !draw(seed, 6))
				rule->domain[node] = 0;
		}
	}
}

static struct replica_range solve(const struct problem *problem)
{
	AUTO_ARENA struct arena arena = { 0 };
	struct rule rules[RULES_MAX];
	uint32_t nodes[NODES];
	uint8_t causes[NODES];
	struct candidates candidates = { .nodes = nodes, .fitting = problem->fitting };

	for (int i = 0; i < problem->rule_count; i++) {
		const __typeof__(problem->rules[0]) *stated = &problem->rules[i];

		if (!stated->max_skew) {
			rules[i] = rule_one_each(&arena, stated->domain, DOMAINS, NODES);
			continue;
		}
		rules[i] = rule_new(&arena, stated->domain, DOMAINS);
		rules[i].max_skew = stated->max_skew;
		for (int node = 0; node < NODES; node++) {
			rules[i].counted[stated->domain[node]] = 1;
			rules[i].pods[stated->domain[node]] += stated->running[node];
		}
		rule_settle(&rules[i], stated->min_domains);
	}
	for (uint32_t node = 0; node < NODES; node++)
		if (problem->fitting[node])
			nodes[candidates.count++] = node;
	return replica_range_count(rules, problem->rule_count, &candidates, causes);
}

/* Returns the percentage of problems with only one ending for which the range is that one number. */
static int check_against_every_order(bool crossing)
{
	AUTO_FREE struct problem *problem = xcalloc(1, sizeof(*problem));
	int single = 0, recognised = 0, varied = 0;
	unsigned seed = 7;

	for (int round = 0; round < 4000; round++) {
		make_problem(problem, &seed, crossing);
		explore(problem, 0, 0);

		struct replica_range range = solve(problem);
		if (range.least > problem->ends.least || range.most < problem->ends.most)
			fail_msg("round %d: %" PRId64 " to %" PRId64 " does not cover %" PRId64
			         " to %" PRId64,
			         round, range.least, range.most, problem->ends.least, problem->ends.most);
		assert_true(problem->rule_count > 1 || range.least == range.most);
		single += problem->ends.least == problem->ends.most;
		varied += problem->ends.least != problem->ends.most;
		recognised += range.least == range.most;
	}
	print_message("%d with one ending, %d of them recognised; %d with several\n", single, recognised,
	              varied);
	assert_true(varied > 100);
	return recognised * 100 / single;
}

static void nested_domains_are_nearly_always_settled(void **state)
{
	assert_in_range(check_against_every_order(false), 95, 100);
}

static void crossing_domains_stay_within_the_range(void **state)
{
	assert_in_range(check_against_every_order(true), 70, 100);
}

/* Host and zone take turns to let each other rise, a step at a time, far past the limit on work. */
static void endless_room_ends_in_a_range(void **state)
{
	struct problem *problem = test_calloc(1, sizeof(*problem));

	problem->rule_count = 2;
	problem->rules[0].max_skew = problem->rules[1].max_skew = 1;
	for (int node = 0; node < NODES; node++) {
		problem->fitting[node] = INT32_MAX;
		problem->rules[0].domain[node] = node + 1;
		problem->rules[1].domain[node] = node % 2 + 1;
	}
	struct replica_range range = solve(problem);
	assert_int_equal(range.most, (int64_t)NODES * INT32_MAX);
	assert_in_range(range.least, 1, range.most);
	test_free(problem);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(nested_domains_are_nearly_always_settled),
		cmocka_unit_test(crossing_domains_stay_within_the_range),
		cmocka_unit_test(endless_room_ends_in_a_range),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
