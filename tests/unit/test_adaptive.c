/* The controller in a closed loop with a model of a node. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/mem.h"
#include "base/timestamp.h"
#include "policy/adaptive.h"

enum {
	CAPACITY_MCPU = 7000,
	SERVICE_MCPU = 1000,
	SPARE_MCPU = CAPACITY_MCPU - SERVICE_MCPU
};

struct node {
	int64_t batch_wants_mcpu;
	int64_t own_wait_mcpu, throttled_mcpu;
	int64_t own_wait_every_ms;    /* if set, the own wait fills only 500 ms of each such period */
	int64_t harm_pct;             /* the wait that batch work adds, as a part of its usage */
	int64_t harmless_to_mcpu;     /* up to this usage it adds none */
	int64_t noise_pct, stall_pct; /* jitter on the wait; the chance of one long stall in a step */
	int64_t floor_mcpu, ceiling_mcpu;

	struct adaptive state;
	struct adaptive_decision last;
	int64_t now_ms;
	unsigned short seed[3];
};

struct outcome {
	int actions[ADAPTIVE_LIFT + 1];
	int64_t first_cut_ms, mean_batch_mcpu, mean_wait_mcpu, largest_raise_mcpu;
};

static struct node quiet_node(void)
{
	return (struct node){
		.batch_wants_mcpu = SPARE_MCPU,
		.ceiling_mcpu = NO_LIMIT,
		.last = { .budget_mcpu = NO_LIMIT, .next_ns = 100 * NS_PER_MS },
	};
}

static struct adaptive_sample measure(struct node *node)
{
	int64_t batch_mcpu = MIN(node->batch_wants_mcpu, node->last.budget_mcpu);
	int64_t wait_mcpu = batch_mcpu > node->harmless_to_mcpu ? batch_mcpu * node->harm_pct / 100 : 0;

	if (!node->own_wait_every_ms || node->now_ms % node->own_wait_every_ms < 500)
		wait_mcpu += node->own_wait_mcpu;
	wait_mcpu += wait_mcpu * (nrand48(node->seed) % (2 * node->noise_pct + 1) - node->noise_pct) / 100;
	if (nrand48(node->seed) % 100 < node->stall_pct)
		wait_mcpu += 1000;
	return (struct adaptive_sample){
		.interval_ns = node->last.next_ns,
		.known = true,
		.service_wait_mcpu = wait_mcpu + node->throttled_mcpu,
		.service_throttled_mcpu = node->throttled_mcpu,
		.service_used_mcpu = SERVICE_MCPU,
		.batch_used_mcpu = batch_mcpu,
		.capacity_mcpu = CAPACITY_MCPU,
		.floor_mcpu = node->floor_mcpu,
		.ceiling_mcpu = node->ceiling_mcpu,
	};
}

static struct outcome run_for(struct node *node, int64_t seconds)
{
	struct outcome outcome = { 0 };
	int64_t ms = 0;

	do {
		struct adaptive_sample sample = measure(node);
		int64_t step_ms = sample.interval_ns / NS_PER_MS, before_mcpu = node->last.budget_mcpu;

		ms += step_ms;
		node->now_ms += step_ms;
		outcome.mean_batch_mcpu += sample.batch_used_mcpu * step_ms;
		outcome.mean_wait_mcpu += sample.service_wait_mcpu * step_ms;
		node->last = adaptive_step(&node->state, &sample);
		if (++outcome.actions[node->last.action] == 1 && node->last.action == ADAPTIVE_CUT)
			outcome.first_cut_ms = ms;
		if (node->last.action == ADAPTIVE_RAISE)
			outcome.largest_raise_mcpu =
				MAX(outcome.largest_raise_mcpu, node->last.budget_mcpu - before_mcpu);
	} while (ms < seconds * 1000);
	outcome.mean_batch_mcpu /= ms;
	outcome.mean_wait_mcpu /= ms;
	return outcome;
}

static void harmless_batch_work_has_no_budget(void **unused)
{
	struct node node = quiet_node();

	node.harm_pct = 2;
	node.noise_pct = 50;
	assert_int_equal(run_for(&node, 600).actions[ADAPTIVE_CUT], 0);
	assert_int_equal(node.last.budget_mcpu, NO_LIMIT);
}

static void harm_is_cut_at_once_and_cpu_given_back_gradually(void **unused)
{
	struct node node = quiet_node();

	run_for(&node, 5);
	node.harm_pct = 20;
	struct outcome harmed = run_for(&node, 10);

	assert_in_range(harmed.first_cut_ms, 1, 150);
	assert_int_equal(harmed.actions[ADAPTIVE_UNDO], 0);
	assert_in_range(run_for(&node, 1).mean_wait_mcpu, 0, SERVICE_MCPU / 5);

	node.harm_pct = 0;
	run_for(&node, 2);
	assert_in_range(node.last.budget_mcpu, 1, SPARE_MCPU - 1);
	struct outcome relieved = run_for(&node, 5);

	assert_in_range(relieved.largest_raise_mcpu, 1, CAPACITY_MCPU / 10);
	assert_int_equal(relieved.actions[ADAPTIVE_LIFT], 1);
	assert_int_equal(node.last.budget_mcpu, NO_LIMIT);
}

static void the_budget_settles_at_any_strength_of_harm(void **unused)
{
	for (int64_t harm_pct = 5; harm_pct <= 300; harm_pct += 5) {
		struct node node = quiet_node();

		node.harm_pct = harm_pct;
		node.noise_pct = 20;
		node.seed[0] = (unsigned short)harm_pct;
		run_for(&node, 20);
		struct outcome settled = run_for(&node, 120);

		assert_in_range(settled.actions[ADAPTIVE_CUT], 0, 3); /* noise can fail a retest */
		assert_in_range(settled.mean_wait_mcpu, SERVICE_MCPU * 8 / 100, SERVICE_MCPU / 4);
	}
}

static void a_level_that_does_harm_is_tried_ever_less_often(void **unused)
{
	struct node node = quiet_node();

	node.harm_pct = 30;
	node.harmless_to_mcpu = 4000;
	run_for(&node, 180);
	struct outcome later = run_for(&node, 600);

	assert_in_range(later.actions[ADAPTIVE_CUT], 1, 10);
	assert_in_range(later.mean_batch_mcpu, 3000, 4000);
}

static void a_service_throttled_by_its_own_limit_is_no_reason(void **unused)
{
	struct node node = quiet_node();

	node.throttled_mcpu = 3000;
	assert_int_equal(run_for(&node, 60).actions[ADAPTIVE_CUT], 0);
}

static void services_that_fill_the_node_are_no_reason(void **unused)
{
	struct node node = quiet_node();

	node.own_wait_mcpu = 5000;
	node.batch_wants_mcpu = 60; /* what the kernel leaves it */
	assert_int_equal(run_for(&node, 60).actions[ADAPTIVE_CUT], 0);
}

static void a_wait_from_before_the_batch_work_is_no_reason(void **unused)
{
	struct node node = quiet_node();

	node.own_wait_mcpu = 900;
	node.noise_pct = 15;
	node.batch_wants_mcpu = 0;
	run_for(&node, 5);
	node.batch_wants_mcpu = SPARE_MCPU;
	assert_int_equal(run_for(&node, 120).actions[ADAPTIVE_CUT], 0);
}

static void services_waiting_for_each_other_cost_one_short_trial(void **unused)
{
	for (int64_t every_ms = 0; every_ms <= 3000; every_ms += 1000) {
		struct node node = quiet_node();

		node.own_wait_mcpu = 900;
		node.own_wait_every_ms = every_ms;
		node.noise_pct = 10;
		struct outcome outcome = run_for(&node, 240);

		assert_int_equal(outcome.actions[ADAPTIVE_CUT], 1);
		assert_int_equal(outcome.actions[ADAPTIVE_UNDO], 1);
		assert_in_range(outcome.mean_batch_mcpu, SPARE_MCPU * 998 / 1000, SPARE_MCPU);
	}
}

static void harm_on_top_of_their_own_wait_is_still_cut(void **unused)
{
	struct node node = quiet_node();

	node.own_wait_mcpu = 600;
	run_for(&node, 30);
	node.harm_pct = 30;
	assert_in_range(run_for(&node, 10).first_cut_ms, 1, 150);
	assert_in_range(run_for(&node, 60).mean_wait_mcpu, 600, 600 * 3 / 2 + SERVICE_MCPU / 5);
}

static void an_old_excuse_does_not_hide_new_harm(void **unused)
{
	struct node node = quiet_node();

	node.own_wait_mcpu = 1200;
	run_for(&node, 10);
	node.own_wait_mcpu = 0;
	run_for(&node, 60);
	node.harm_pct = 10;
	assert_in_range(run_for(&node, 1).first_cut_ms, 1, 150);

	/* Even when the one follows the other with no gap. */
	node = quiet_node();
	node.own_wait_mcpu = 1200;
	run_for(&node, 10);
	node.own_wait_mcpu = 0;
	node.harm_pct = 20;
	assert_int_not_equal(run_for(&node, 320).actions[ADAPTIVE_CONFIRM], 0);
}

static void a_wait_that_begins_after_a_cut_does_not_keep_batch_work_down(void **unused)
{
	for (int64_t wait_mcpu = 50; wait_mcpu <= 3000; wait_mcpu += 50) {
		struct node node = quiet_node();

		node.harm_pct = 100;
		run_for(&node, 10);
		node.harm_pct = 0;
		node.own_wait_mcpu = wait_mcpu;
		run_for(&node, 60);
		assert_int_equal(node.last.budget_mcpu, NO_LIMIT);
	}
}

static void stray_stalls_cost_little(void **unused)
{
	struct node node = quiet_node();

	node.stall_pct = 3;
	assert_in_range(run_for(&node, 3600).mean_batch_mcpu, SPARE_MCPU * 97 / 100, SPARE_MCPU);
}

static void the_floor_and_the_ceiling_hold(void **unused)
{
	struct node node = quiet_node();

	node.ceiling_mcpu = 3200;
	node.floor_mcpu = 800;
	run_for(&node, 5);
	assert_int_equal(node.last.budget_mcpu, 3200);
	node.harm_pct = 100;
	assert_int_equal(run_for(&node, 60).actions[ADAPTIVE_CUT], 1);
	assert_int_equal(node.last.budget_mcpu, 800);
	node.ceiling_mcpu = -500;
	run_for(&node, 1);
	assert_int_equal(node.last.budget_mcpu, 800);
}

static void an_unknown_sample_changes_nothing(void **unused)
{
	struct node node = quiet_node();

	node.harm_pct = 20;
	run_for(&node, 10);
	for (int i = 0; i < 200; i++) {
		struct adaptive_sample sample = measure(&node);

		sample.known = false;
		sample.service_wait_mcpu = i < 100 ? 0 : 5000;
		assert_int_equal(adaptive_step(&node.state, &sample).budget_mcpu, node.last.budget_mcpu);
	}
}

static void wild_samples_give_a_usable_budget(void **unused)
{
	static const int64_t values[] = { INT64_MIN, -1, 0, 1, 50, 3000, 100 * NS_PER_MS, INT64_MAX };
	unsigned short seed[3] = { 7 };
	struct adaptive state = { 0 };

	for (int i = 0; i < 200000; i++) {
		int64_t v[8];

		for (size_t j = 0; j < ARRAY_LEN(v); j++)
			v[j] = values[(size_t)nrand48(seed) % ARRAY_LEN(values)];
		struct adaptive_sample sample = { v[0], true, v[1], v[2], v[3], v[4], v[5], v[6], v[7] };

		assert_in_range(adaptive_step(&state, &sample).budget_mcpu, 20, NO_LIMIT);
	}
}

enum {
	PODS = 3
};

/* Each second the kernel divides the spare CPU evenly among the pods that can use more. */
static void settle_shares(struct adaptive_claim *claims, const int64_t *requests_mcpu,
                          const int64_t *wants_mcpu, int64_t budget_mcpu)
{
	for (int i = 0; i < PODS; i++)
		claims[i] =
			(struct adaptive_claim){ .request_mcpu = requests_mcpu[i], .share_mcpu = NO_LIMIT };
	for (int second = 0; second < 20; second++) {
		int64_t idle_mcpu = SPARE_MCPU;

		for (int i = 0; i < PODS; i++)
			claims[i].used_mcpu = 0;
		for (int turn = 0; turn < SPARE_MCPU * PODS && idle_mcpu > 0; turn++) {
			struct adaptive_claim *claim = &claims[turn % PODS];

			if (claim->used_mcpu < MIN(wants_mcpu[turn % PODS], claim->share_mcpu)) {
				claim->used_mcpu++;
				idle_mcpu--;
			}
		}
		adaptive_share(claims, PODS, budget_mcpu, idle_mcpu);
	}
}

static void pods_get_cpu_in_proportion_to_their_requests(void **unused)
{
	static const struct {
		int64_t budget, requests[PODS], wants[PODS], gets[PODS];
	} cases[] = {
		{ 1200, { 1000, 2000, 3000 }, { 9000, 9000, 9000 }, { 200, 400, 600 } },
		{ 1200, { 1000, 2000, 3000 }, { 9000, 9000, 0 }, { 396, 793, 0 } },
		{ 1200, { 0, 0, 0 }, { 9000, 9000, 9000 }, { 400, 400, 400 } },
		{ 0, { 1000, 2000, 3000 }, { 9000, 9000, 9000 }, { 10, 10, 10 } },
		{ NO_LIMIT, { 1000, 2000, 3000 }, { 9000, 9000, 9000 }, { 1000, 2000, 3000 } },
		{ NO_LIMIT, { 1000, 1000, 8000 }, { 9000, 9000, 3000 }, { 1350, 1350, 3000 } },
	};

	for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
		struct adaptive_claim claims[PODS];

		settle_shares(claims, cases[i].requests, cases[i].wants, cases[i].budget);
		for (int j = 0; j < PODS; j++)
			assert_in_range(claims[j].used_mcpu, MAX(cases[i].gets[j] - 2, 0),
			                cases[i].gets[j] + 2);
	}
}

static void without_a_budget_or_a_crowd_no_pod_has_a_quota(void **unused)
{
	static const int64_t cases[][2][PODS] = {
		{ { 1000, 1000, 1000 }, { 9000, 9000, 9000 } }, /* equal requests */
		{ { 100, 2000, 3000 }, { 2000, 1500, 1500 } },  /* room for all */
		{ { 100, 2000, 3000 }, { 9000, 300, 0 } },      /* the larger ones want little */
	};

	for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
		struct adaptive_claim claims[PODS];

		settle_shares(claims, cases[i][0], cases[i][1], NO_LIMIT);
		for (int j = 0; j < PODS; j++)
			assert_int_equal(claims[j].share_mcpu, NO_LIMIT);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(harmless_batch_work_has_no_budget),
		cmocka_unit_test(harm_is_cut_at_once_and_cpu_given_back_gradually),
		cmocka_unit_test(the_budget_settles_at_any_strength_of_harm),
		cmocka_unit_test(a_level_that_does_harm_is_tried_ever_less_often),
		cmocka_unit_test(a_service_throttled_by_its_own_limit_is_no_reason),
		cmocka_unit_test(services_that_fill_the_node_are_no_reason),
		cmocka_unit_test(a_wait_from_before_the_batch_work_is_no_reason),
		cmocka_unit_test(services_waiting_for_each_other_cost_one_short_trial),
		cmocka_unit_test(harm_on_top_of_their_own_wait_is_still_cut),
		cmocka_unit_test(an_old_excuse_does_not_hide_new_harm),
		cmocka_unit_test(a_wait_that_begins_after_a_cut_does_not_keep_batch_work_down),
		cmocka_unit_test(stray_stalls_cost_little),
		cmocka_unit_test(the_floor_and_the_ceiling_hold),
		cmocka_unit_test(an_unknown_sample_changes_nothing),
		cmocka_unit_test(wild_samples_give_a_usable_budget),
		cmocka_unit_test(pods_get_cpu_in_proportion_to_their_requests),
		cmocka_unit_test(without_a_budget_or_a_crowd_no_pod_has_a_quota),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
