/* Tests named koordinator_* take their figures from Koordinator's test tables (a7a1b76b, Apache-2.0). */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/mem.h"
#include "base/str.h"
#include "model/topology.h"
#include "policy/suppress.h"

static void koordinator_budget(void **state)
{
	struct threshold_settings settings = threshold_defaults();
	struct budget_input known = { 20000, 0, 12000, 8000, 2000 },
			    lagging = { 20000, 0, 11000, 8000, 4000 };

	settings.suppress_pct = 70;
	assert_int_equal(suppress_budget(&settings, &known).budget_mcpu, 4000);
	assert_int_equal(suppress_budget(&settings, &known).system_mcpu, 2000);
	assert_int_equal(suppress_budget(&settings, &lagging).budget_mcpu, 6000);
	settings.suppress_min_pct = 60;
	assert_int_equal(suppress_budget(&settings, &known).budget_mcpu, 12000);
}

static void the_reservation_counts_and_the_budget_stops_at_zero(void **state)
{
	struct threshold_settings settings = threshold_defaults();

	assert_int_equal(
		suppress_budget(&settings, &(struct budget_input){ 20000, 3000, 9000, 8000, 0 }).budget_mcpu,
		2000);
	assert_int_equal(suppress_budget(&settings, &(struct budget_input){ 20000, INT64_MAX, 9000, 8000, 0 })
	                         .budget_mcpu,
	                 0);
}

static void koordinator_quota(void **state)
{
	assert_int_equal(suppress_quota_us(20000, 80000, 1000000), 1800000);
	assert_int_equal(suppress_quota_us(20000, 80000, 1900000), 2000000);
	assert_int_equal(suppress_quota_us(20000, 80000, 2400000), 2000000);
	assert_int_equal(suppress_quota_us(20000, 80000, 1980000), 1980000);
	assert_int_equal(suppress_quota_us(20000, 80000, NO_LIMIT), 2000000);
	assert_int_equal(suppress_quota_us(1, 80000, 80000), 2000);
}

static void a_small_budget_is_not_mistaken_for_no_quota(void **state)
{
	assert_int_equal(suppress_quota_us(500, 80000, NO_LIMIT), 50000);
}

static struct topology_cpu cpus[2048];

static struct topology machine(int count, int per_core, int per_socket, int per_node)
{
	for (int i = 0; i < count; i++)
		cpus[i] = (struct topology_cpu){ i, i / per_core, i / per_socket, i / per_node };
	return (struct topology){ .cpus = cpus, .n_cpus = (size_t)count };
}

static struct cpuset set_of(const char *list)
{
	struct cpuset set;

	assert_int_equal(cpuset_parse(list, strlen(list), &set, NULL), 0);
	return set;
}

static void assert_picks(const struct topology *topology, const char *excluded_list, const char *lsr_list,
                         int64_t budget_mcpu, int current, const char *expected)
{
	struct cpuset excluded = set_of(excluded_list), lsr = set_of(lsr_list), picked;
	int count = suppress_cpuset(&(struct cpuset_input){ topology, &excluded, &lsr, budget_mcpu, current },
	                            &picked);
	AUTO_FREE char *list = cpuset_format(&picked);

	assert_string_equal(list, expected);
	assert_int_equal(count, cpuset_count(&picked));
}

static void koordinator_picking(void **state)
{
	struct topology topology = machine(8, 2, 4, 4);

	assert_picks(&topology, "", "", 3000, 8, "0-1,4");
	assert_picks(&topology, "7", "0,6", 3000, 4, "2-4");
	assert_picks(&topology, "7", "0,6", 3000, 2, "2-4");
	for (int i = 0; i < 8; i++)
		cpus[i] = (struct topology_cpu){ i, i % 4, i % 4 / 2, i % 4 / 2 };
	assert_picks(&topology, "", "", 3000, 8, "0,2,4");
	topology = machine(16, 2, 4, 8);
	assert_picks(&topology, "", "", 5000, 16, "0-1,4-5,8");
}

static void grows_by_a_tenth_and_keeps_two_cpus(void **state)
{
	struct topology topology = machine(16, 1, 16, 16);

	assert_picks(&topology, "", "", 16000, 2, "0-3");
	assert_picks(&topology, "", "", 4001, 0, "0-4");
	assert_picks(&topology, "", "", 0, 16, "0-1");
}

static void stays_off_pinned_cpus_when_few_are_left(void **state)
{
	struct topology topology = machine(2, 1, 2, 2);

	assert_picks(&topology, "1", "", 2000, 2, "0");
	assert_picks(&topology, "0-1", "", 2000, 2, "");
}

static void any_machine_yields_the_wanted_count_from_allowed_cpus(void **state)
{
	unsigned seed = 1;

	for (int round = 0; round < 300; round++) {
		int count = 1 + rand_r(&seed) % (round % 50 ? 64 : 2048), threads = 1 << rand_r(&seed) % 3;
		struct topology topology = machine(count, threads, threads * (1 + rand_r(&seed) % 16),
		                                   threads * (1 + rand_r(&seed) % 16));
		struct cpuset excluded = { 0 }, lsr = { 0 }, picked;
		int wanted = 2 + rand_r(&seed) % count;

		for (int i = 0; i < count; i++) {
			cpus[i].id += i > count / 2 ? 20 : 0; /* a gap of offline CPUs */
			if (rand_r(&seed) % 2)
				cpuset_add(rand_r(&seed) % 2 ? &excluded : &lsr, cpus[i].id);
		}
		struct cpuset allowed = topology_online(&topology);
		cpuset_subtract(&allowed, &excluded);
		suppress_cpuset(
			&(struct cpuset_input){ &topology, &excluded, &lsr, wanted * INT64_C(1000), 0 },
			&picked);
		assert_int_equal(cpuset_count(&picked), MIN(wanted, cpuset_count(&allowed)));
		cpuset_subtract(&picked, &allowed);
		assert_true(cpuset_is_empty(&picked));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(koordinator_budget),
		cmocka_unit_test(the_reservation_counts_and_the_budget_stops_at_zero),
		cmocka_unit_test(koordinator_quota),
		cmocka_unit_test(a_small_budget_is_not_mistaken_for_no_quota),
		cmocka_unit_test(koordinator_picking),
		cmocka_unit_test(grows_by_a_tenth_and_keeps_two_cpus),
		cmocka_unit_test(stays_off_pinned_cpus_when_few_are_left),
		cmocka_unit_test(any_machine_yields_the_wanted_count_from_allowed_cpus),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
