/* Each service is judged by its own wait. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "base/timestamp.h"
#include "policy/adaptive_group.h"

enum {
	CAPACITY_MCPU = 32000,
	SPARE_MCPU = 8000,
};

struct service {
	int64_t used_mcpu, own_wait_mcpu;
	int64_t harm_mcpu; /* the wait that batch work adds at its fullest */
	bool unreadable;
};

struct node {
	struct service services[2];
	size_t count;
	int64_t batch_wants_mcpu;
	struct adaptive_group group;
	struct group_decision last;
	uint64_t last_cut_for;
	int actions[ADAPTIVE_LIFT + 1];
};

static void run_for(struct node *node, int64_t ms)
{
	if (!node->last.why)
		node->last.decision = (struct adaptive_decision){ NO_LIMIT, 100 * NS_PER_MS };
	while (ms > 0) {
		int64_t batch_mcpu =
			MIN(node->batch_wants_mcpu ?: SPARE_MCPU, node->last.decision.budget_mcpu);
		struct adaptive_sample sample = { node->last.decision.next_ns, true,
			                          .batch_used_mcpu = batch_mcpu,
			                          .capacity_mcpu = CAPACITY_MCPU, .ceiling_mcpu = NO_LIMIT };
		struct service_wait waits[ARRAY_LEN(node->services)];

		for (size_t i = 0; i < node->count; i++) {
			const struct service *each = &node->services[i];
			int64_t wait_mcpu = each->own_wait_mcpu + each->harm_mcpu * batch_mcpu / SPARE_MCPU;

			waits[i] =
				(struct service_wait){ i + 1, !each->unreadable,
				                       each->unreadable ? 0 : wait_mcpu, 0, each->used_mcpu };
		}
		ms -= sample.interval_ns / NS_PER_MS;
		node->last = adaptive_group_step(&node->group, &sample, waits, node->count);
		node->actions[node->last.decision.action]++;
		if (node->last.decision.action == ADAPTIVE_CUT)
			node->last_cut_for = node->last.service->id;
	}
}

static int64_t budget_of(const struct node *node)
{
	return node->last.decision.budget_mcpu;
}

static void a_large_calm_service_does_not_hide_a_small_starved_one(void **unused)
{
	static const struct service small[] = { { 220, 0, 780 }, { 20, 0, 70 }, { 0, 0, 1000 } };

	for (size_t i = 0; i < ARRAY_LEN(small); i++) {
		struct node node = { { { 20000, 100, 100 }, small[i] }, 2 };

		run_for(&node, 5000);
		assert_in_range(node.actions[ADAPTIVE_CONFIRM], 1, 2);
		assert_int_equal(node.last_cut_for, 2);
		assert_in_range(budget_of(&node), 1, SPARE_MCPU / 2);
		adaptive_group_clear(&node.group);
	}
}

static void one_services_own_wait_is_no_excuse_for_anothers(void **unused)
{
	struct node node = { { { 1000, 3000 }, { 500 } }, 2 };

	run_for(&node, 5000);
	assert_int_equal(node.actions[ADAPTIVE_UNDO], 1);
	assert_int_equal(budget_of(&node), NO_LIMIT);
	node.services[1].harm_mcpu = 400;
	run_for(&node, 1000);
	assert_int_equal(node.actions[ADAPTIVE_CONFIRM], 1);
	adaptive_group_clear(&node.group);
}

static void a_wait_that_cannot_be_read_keeps_the_budget_until_its_service_has_gone(void **unused)
{
	struct node node = { { { 1000 }, { 500, 0, 900 } }, 2 };

	run_for(&node, 3000);
	int64_t budget_mcpu = budget_of(&node);
	node.services[1].unreadable = true;
	run_for(&node, 60000);
	assert_int_equal(budget_of(&node), budget_mcpu);
	assert_in_range(budget_mcpu, 1, SPARE_MCPU / 2);

	node.count = 1;
	run_for(&node, 30000);
	assert_int_equal(budget_of(&node), NO_LIMIT);
	assert_int_equal(node.group.services.len, 1);
	adaptive_group_clear(&node.group);
}

static void a_burst_of_waiting_that_ends_by_itself_confirms_nothing(void **unused)
{
	for (int64_t burst_ms = 100; burst_ms <= 400; burst_ms += 50) {
		struct node node = { { { 1000, 900 } }, 1 };

		run_for(&node, burst_ms);
		node.services[0].own_wait_mcpu = 0;
		run_for(&node, 1000);
		assert_int_equal(node.actions[ADAPTIVE_CONFIRM], 0);
		assert_int_equal(budget_of(&node), NO_LIMIT);
		adaptive_group_clear(&node.group);
	}
}

static void the_reason_never_denies_a_long_wait(void **unused)
{
	static const struct {
		struct service service;
		int64_t batch_wants_mcpu;
		const char *why;
	} cases[] = {
		{ { 200, 20 }, 0, "no service waits longer than is tolerated" },
		{ { 200, 780 }, 0, "a service waits, but as long without the batch work" },
		{ { 200, 780 }, 50, "a service waits, but batch work uses too little to be the cause" },
		{ { 200, 0, 780 }, 0, "a service waits while batch work runs" },
		{ { 200, .unreadable = true }, 0, "how long a service waits cannot be read" },
	};

	for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
		struct node node = { { { 20000 }, cases[i].service }, 2, cases[i].batch_wants_mcpu };

		run_for(&node, 3000);
		assert_string_equal(node.last.why, cases[i].why);
		adaptive_group_clear(&node.group);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_large_calm_service_does_not_hide_a_small_starved_one),
		cmocka_unit_test(one_services_own_wait_is_no_excuse_for_anothers),
		cmocka_unit_test(a_wait_that_cannot_be_read_keeps_the_budget_until_its_service_has_gone),
		cmocka_unit_test(a_burst_of_waiting_that_ends_by_itself_confirms_nothing),
		cmocka_unit_test(the_reason_never_denies_a_long_wait),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
