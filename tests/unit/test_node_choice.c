#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "capacity/node_choice.h"
#include "fit_support.h"

enum {
	SLOTS_MAX = 40,
	RULES_MAX = 3,
};

struct problem {
	size_t slots, rule_count;
	int32_t fitting[SLOTS_MAX], counts[SLOTS_MAX];
	struct rule rules[RULES_MAX];
	int64_t replicas;
};

/* Domains in blocks, interleaved, at random, or one for each node. */
static struct rule draw_rule(struct arena *arena, unsigned *seed, size_t slots)
{
	uint32_t *domains = ARENA_NEW(arena, uint32_t, slots), size = 1 + draw(seed, 6);
	int layout = draw(seed, 4);

	for (uint32_t slot = 0; slot < slots; slot++) {
		uint32_t by_layout[] = { slot / size, slot % size, draw(seed, (int)size), slots - slot };

		domains[slot] = by_layout[layout];
	}
	if (draw(seed, 5) == 0)
		return rule_one_each(arena, domains, SLOTS_MAX + 1, slots);

	struct rule rule = rule_new(arena, domains, SLOTS_MAX + 1);
	for (size_t slot = 0; slot < slots; slot++) {
		rule.counted[domains[slot]] = 1;
		rule.pods[domains[slot]] = draw(seed, 3);
	}
	rule.max_skew = 1 + draw(seed, 4);
	rule_settle(&rule, draw(seed, 10) ? 1 : SLOTS_MAX);
	return rule;
}

static void draw_problem(struct arena *arena, unsigned seed, struct problem *ret)
{
	*ret = (struct problem){ .slots = draw(&seed, SLOTS_MAX + 1) };
	int spread = 1 + draw(&seed, 8), least = draw(&seed, 4);

	for (size_t slot = 0; slot < ret->slots; slot++)
		ret->fitting[slot] = draw(&seed, 20) ? least + draw(&seed, spread) : 100;
	ret->rule_count = draw(&seed, RULES_MAX + 1);
	for (size_t i = 0; i < ret->rule_count; i++)
		ret->rules[i] = draw_rule(arena, &seed, ret->slots);
	ret->replicas = draw(&seed, 200);
}

static bool allows(const struct problem *problem, uint32_t slot, int32_t room)
{
	return problem->fitting[slot] >= room && !rules_refusing(problem->rules, problem->rule_count, slot);
}

/* The rule as node_choice.h states it, with two walks over all nodes in each round. */
static int64_t choose_by_walking(struct problem *problem)
{
	for (int64_t placed = 0;;) {
		int32_t most = 0;

		for (uint32_t slot = 0; slot < problem->slots; slot++)
			if (allows(problem, slot, most))
				most = problem->fitting[slot];
		if (!most || placed == problem->replicas)
			return placed;
		for (uint32_t slot = 0; slot < problem->slots && placed < problem->replicas; slot++) {
			if (!allows(problem, slot, most))
				continue;
			rules_place(problem->rules, problem->rule_count, slot);
			problem->fitting[slot]--;
			problem->counts[slot]++;
			placed++;
		}
	}
}

static void test_the_same_nodes_as_by_walking(void **state)
{
	int64_t under_rules = 0;

	(void)state;
	for (unsigned seed = 0; seed < 5000; seed++) {
		AUTO_ARENA struct arena arena = { 0 };
		struct problem walked, own;

		draw_problem(&arena, seed, &walked);
		draw_problem(&arena, seed, &own);

		struct node_choice choice = { own.rules, own.rule_count, own.fitting, own.slots };
		int64_t placed = choose_nodes(&choice, own.replicas, own.counts);
		if (placed != choose_by_walking(&walked) ||
		    memcmp(own.counts, walked.counts, sizeof(own.counts)) != 0)
			fail_msg("seed %u", seed);
		under_rules += own.rule_count > 1 ? placed : 0;
	}
	assert_true(under_rules > 10000);
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(test_the_same_nodes_as_by_walking) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
