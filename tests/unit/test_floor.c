/* The floor against starvation, in a closed loop with a node whose services want every CPU. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/mem.h"
#include "policy/floor.h"

struct node {
	int64_t capacity_mcpu, services_weight, least_weight;
	bool full;
	struct floor_state pod;
	int64_t weight;
};

/* Under sched_ext the pod gets nothing on a full node. Else it gets its weight's part. */
static int64_t run_second(struct node *node, int64_t floor_mcpu)
{
	int64_t share_mcpu = node->capacity_mcpu * node->weight / (node->weight + node->services_weight);
	struct floor_sample sample = { floor_mcpu, node->pod.relieved ? share_mcpu : 0, node->full,
		                       node->full };
	struct floor_demand demand = { 0 };

	if (!node->full)
		sample.used_mcpu = node->capacity_mcpu / 2;
	floor_step(&node->pod, &sample, &demand);
	node->weight = floor_weight(node->weight, demand, node->least_weight, node->services_weight);
	return sample.used_mcpu;
}

static void a_starved_pod_reaches_its_floor_keeps_it_and_gives_it_up(void **unused)
{
	static const struct node nodes[] = {
		{ 1000, 2000, 1, true },   /* a service that requests far more than the node has */
		{ 64000, 65536, 2, true }, /* cgroup v1, where the least weight is worth 2m */
		{ 2000, 262144, 2, true },
	};

	for (size_t i = 0; i < ARRAY_LEN(nodes); i++) {
		struct node node = nodes[i];

		node.weight = node.least_weight;
		for (int second = 0; second < 7; second++)
			run_second(&node, 20);
		for (int second = 0; second < 600; second++)
			assert_in_range(run_second(&node, 20), 16, 60);
		node.full = false;
		for (int second = 0; second < 15; second++)
			run_second(&node, 20);
		assert_false(node.pod.relieved);
		assert_int_equal(node.weight, node.least_weight);
	}
}

static void only_a_pod_that_waits_and_gets_less_than_its_floor_is_starved(void **unused)
{
	static const struct {
		struct floor_sample sample;
		bool starved;
	} cases[] = {
		{ { 20, 0, true, true }, true },
		{ { 20, 15, true, false }, true }, /* pinned to a full CPU */
		{ { 20, 0, false, true }, false }, /* asleep */
		{ { 10, 9, true, true }, false },  /* at its own limit */
		{ { 20, 500, true, true }, false },
		{ { 0, 0, true, true }, false },
	};

	for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
		struct floor_demand demand = { 0 };
		struct floor_state state = { 0 };

		assert_int_equal(floor_step(&state, &cases[i].sample, &demand), cases[i].starved);
		assert_int_equal(state.relieved, cases[i].starved);
		assert_int_equal(demand.raise_by, 0);
	}
}

static void batch_work_never_gets_more_than_a_tenth(void **unused)
{
	assert_int_equal(floor_each_mcpu(20, 4000, 0), 20);
	assert_int_equal(floor_each_mcpu(20, 4000, 20), 20);
	assert_int_equal(floor_each_mcpu(20, 4000, 100), 4);
	assert_int_equal(floor_weight(50, (struct floor_demand){ 8 }, 1, 900), 100);
	assert_int_equal(floor_weight(1, (struct floor_demand){ 8 }, 1, 0), 1);
}

static void switching_it_off_ends_a_relief(void **unused)
{
	struct floor_state state = { true, 10 };

	floor_step(&state, &(struct floor_sample){ 0, 0, true, true }, &(struct floor_demand){ 0 });
	assert_false(state.relieved);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_starved_pod_reaches_its_floor_keeps_it_and_gives_it_up),
		cmocka_unit_test(only_a_pod_that_waits_and_gets_less_than_its_floor_is_starved),
		cmocka_unit_test(batch_work_never_gets_more_than_a_tenth),
		cmocka_unit_test(switching_it_off_ends_a_relief),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
