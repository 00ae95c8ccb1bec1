/* Packings that are too large for brute force, and the limits of the search. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "capacity/packing/packing.h"
#include "capacity/packing/search.h"
#include "fit_support.h"

enum {
	NODES_MAX = 2000,
	STOCKS = 2,
	TABLE_SIDE = 13,
};

/* Nodes that all differ, and roles that want GPUs and CPU in different proportions. */
struct farm {
	struct problem problem;
	struct stock stocks[STOCKS];
	int64_t free[STOCKS][NODES_MAX];
	int32_t room[JOB_MAX_ROLES][NODES_MAX];
	uint32_t slots[NODES_MAX];
};

static struct farm *draw_farm(unsigned *seed, size_t nodes, size_t roles)
{
	struct farm *farm = xcalloc(1, sizeof(*farm));

	farm->problem = (struct problem){ nodes, roles, .stocks = farm->stocks, .stock_count = STOCKS };
	for (uint32_t slot = 0; slot < nodes; slot++) {
		farm->slots[slot] = slot;
		farm->free[0][slot] = draw(seed, 9);
		farm->free[1][slot] = 20000 + draw(seed, 70000);
	}
	for (size_t i = 0; i < STOCKS; i++)
		farm->stocks[i].free = farm->free[i];
	for (size_t role = 0; role < roles; role++) {
		int64_t gpus = farm->stocks[0].amounts[role] = 1 + draw(seed, 5);
		int64_t mcpu = farm->stocks[1].amounts[role] = gpus * (4000 + draw(seed, 8000));

		farm->problem.room[role] = farm->room[role];
		for (size_t slot = 0; slot < nodes; slot++)
			farm->room[role][slot] =
				(int32_t)MIN(farm->free[0][slot] / gpus, farm->free[1][slot] / mcpu);
	}
	return farm;
}

static bool node_holds(const struct farm *farm, size_t slot, const int32_t *pods)
{
	for (size_t i = 0; i < STOCKS; i++) {
		int64_t used = 0;

		for (size_t role = 0; role < farm->problem.role_count; role++)
			used += pods[role] * farm->stocks[i].amounts[role];
		if (used > farm->free[i][slot])
			return false;
	}
	return true;
}

/* Fails unless the search decides, and unless a packing that it finds is one. */
static bool fits(const struct farm *farm)
{
	const struct problem *problem = &farm->problem;
	int32_t pods[JOB_MAX_ROLES], totals[JOB_MAX_ROLES] = { 0 };
	AUTO_TRIAL struct trial trial;

	trial_begin(&trial, problem);

	enum outcome outcome = search(&trial, (struct node_list){ farm->slots, problem->slots }).outcome;
	assert_int_not_equal(outcome, OUTCOME_OPEN);
	if (outcome == OUTCOME_IMPOSSIBLE)
		return false;
	for (size_t slot = 0; slot < problem->slots; slot++) {
		for (size_t role = 0; role < problem->role_count; role++)
			totals[role] += pods[role] = trial.counts[role][slot];
		assert_true(node_holds(farm, slot, pods));
	}
	assert_memory_equal(totals, problem->wanted, sizeof(totals));
	return true;
}

/* most[a][b]: the most pods of the third role beside that many of the first two, or a negative number. */
static void add_to_table(const struct farm *farm, size_t slot, int most[TABLE_SIDE][TABLE_SIDE])
{
	for (int cell = TABLE_SIDE * TABLE_SIDE - 1; cell >= 0; cell--) {
		const int a = cell / TABLE_SIDE, b = cell % TABLE_SIDE;
		int32_t pods[3];
		int best = most[a][b];

		for (pods[0] = 0; pods[0] <= MIN(a, farm->room[0][slot]); pods[0]++)
			for (pods[1] = 0; pods[1] <= MIN(b, farm->room[1][slot]); pods[1]++)
				for (pods[2] = 0; node_holds(farm, slot, pods); pods[2]++)
					best = MAX(best, most[a - pods[0]][b - pods[1]] + pods[2]);
		most[a][b] = best;
	}
}

static void the_last_pod_that_fits_is_that_of_a_full_table(void **state)
{
	unsigned seed = 1;
	int compared = 0;

	for (int round = 0; round < 20; round++) {
		AUTO_FREE struct farm *farm = draw_farm(&seed, 25, 3);
		int most[TABLE_SIDE][TABLE_SIDE];

		for (int cell = 0; cell < TABLE_SIDE * TABLE_SIDE; cell++)
			most[cell / TABLE_SIDE][cell % TABLE_SIDE] = cell ? INT32_MIN / 2 : 0;
		for (size_t slot = 0; slot < farm->problem.slots; slot++)
			add_to_table(farm, slot, most);
		for (int sample = 0; sample < 30; sample++) {
			int32_t *wanted = farm->problem.wanted;

			wanted[0] = draw(&seed, TABLE_SIDE);
			wanted[1] = draw(&seed, TABLE_SIDE);
			wanted[2] = MAX(most[wanted[0]][wanted[1]], 0);
			assert_int_equal(fits(farm), most[wanted[0]][wanted[1]] >= 0);
			wanted[2]++;
			assert_false(fits(farm));
			compared += wanted[2] > 1;
		}
	}
	assert_true(compared > 300);
}

static void tight_jobs_on_thousands_of_nodes_are_decided(void **state)
{
	unsigned seed = 2;

	for (size_t roles = 2; roles <= 5; roles++) {
		AUTO_FREE struct farm *farm = draw_farm(&seed, NODES_MAX, roles);
		int32_t low = 0, high = 8192;

		while (low + 1 < high) {
			int32_t each = (low + high) / 2;

			for (size_t role = 0; role < roles; role++)
				farm->problem.wanted[role] = each;
			*(fits(farm) ? &low : &high) = each;
		}
		assert_in_range(low, 100, 8000);
	}
}

/* --- Through a cluster. --- */

#define RACKS(a, b, c) NODE("a", "rack: a", a) NODE("b", "rack: b", b) NODE("c", "rack: c", c)

static struct role role_of(const char *pod, int64_t pods)
{
	struct role role = { .name = "role", .pod = workload_of(pod) };

	role.pod.wanted = pods;
	return role;
}

/* Frees the roles. */
static enum verdict verdict_in(const char *objects, struct role *roles, size_t count)
{
	AUTO_CLUSTER struct cluster *cluster = cluster_of(objects);
	AUTO_JOB struct job job = { .roles = roles, .role_count = count };
	AUTO_PACKING struct packing packing;

	packing_find(cluster, &job, &packing);
	assert_int_equal(packing.uncounted.count > 0, packing.verdict == VERDICT_UNDETERMINED);
	return packing.verdict;
}

static enum verdict verdict_in_threes(const char *objects, int64_t pods)
{
	struct role role = role_of(POD(ONE_CPU), pods);

	role.topology_key = "rack";
	role.group_size = 3;
	return verdict_in(objects, &role, 1);
}

static void the_last_group_may_be_smaller(void **state)
{
	assert_int_equal(verdict_in_threes(RACKS(1, 2, 3), 5), VERDICT_YES);
	assert_int_equal(verdict_in_threes(RACKS(2, 2, 2), 5), VERDICT_NO);
}

static void a_job_too_large_to_search_can_still_be_ruled_out(void **state)
{
	struct role roles[] = { role_of(POD(ONE_CPU), 1), role_of(POD(ONE_CPU), INT32_MAX) };

	assert_int_equal(verdict_in(RACKS(1, 2, 3), roles, 2), VERDICT_NO);
}

static void a_rule_on_another_roles_generated_label_is_left_out(void **state)
{
	struct role roles[] = { role_of(POD(ONE_CPU), 1),
		                role_of(POD(ONE_CPU APART(TERM("host", "x", ""))), 1) };

	labels_set(&roles[0].pod.arena, &roles[0].pod.labels, "app", LABEL_PER_POD);
	assert_int_equal(verdict_in(RACKS(1, 2, 3), roles, 2), VERDICT_UNDETERMINED);
}

#define CLASS(name, value) "{kind: PriorityClass, metadata: {name: " name "}, value: " #value "},"
#define KEPT_FOR_NOMINEE                                                                                     \
	NODE("a", "", 4)                                                                                     \
	CLASS("high", 10)                                                                                    \
	"{kind: Pod, metadata: {name: waiting}, spec: {priority: 5, " ASKING(                                \
		"cpu: 2") "}, status: {phase: Pending, nominatedNodeName: a}},"

static void room_kept_for_a_nominated_pod_goes_only_to_a_higher_priority(void **state)
{
	struct role two[] = { role_of(POD(ONE_CPU "priorityClassName: high"), 2), role_of(POD(ONE_CPU), 2) };
	struct role three[] = { role_of(POD(ONE_CPU "priorityClassName: high"), 1), role_of(POD(ONE_CPU), 2),
		                role_of(POD(ASKING("cpu: 500m")), 1) };

	assert_int_equal(verdict_in(KEPT_FOR_NOMINEE, two, 2), VERDICT_YES);
	assert_int_equal(verdict_in(KEPT_FOR_NOMINEE, three, 3), VERDICT_NO);
}

static void a_search_that_is_cut_short_proves_nothing(void **state)
{
	unsigned seed = 3;
	AUTO_FREE struct farm *farm = draw_farm(&seed, 100, 3);
	atomic_bool off = true;
	AUTO_TRIAL struct trial trial;

	farm->problem.wanted[0] = farm->problem.wanted[1] = farm->problem.wanted[2] = 5;
	assert_true(fits(farm));
	trial_begin(&trial, &farm->problem);
	cancel_watch(&off);
	assert_int_equal(search(&trial, (struct node_list){ farm->slots, 100 }).outcome, OUTCOME_OPEN);
	cancel_watch(NULL);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_last_pod_that_fits_is_that_of_a_full_table),
		cmocka_unit_test(tight_jobs_on_thousands_of_nodes_are_decided),
		cmocka_unit_test(the_last_group_may_be_smaller),
		cmocka_unit_test(a_job_too_large_to_search_can_still_be_ruled_out),
		cmocka_unit_test(a_rule_on_another_roles_generated_label_is_left_out),
		cmocka_unit_test(room_kept_for_a_nominated_pod_goes_only_to_a_higher_priority),
		cmocka_unit_test(a_search_that_is_cut_short_proves_nothing),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
