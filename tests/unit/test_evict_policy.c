/* Tests named koordinator_* take their figures from Koordinator's test tables (a7a1b76b, Apache-2.0). */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/buf.h"
#include "base/mem.h"
#include "policy/release.h"
#include "policy/victims.h"

#define G INT64_C(1000000000)

static struct threshold_settings satisfaction_settings(void)
{
	struct threshold_settings settings = threshold_defaults();

	settings.satisfaction_lower_pct = 30;
	settings.satisfaction_upper_pct = 40;
	return settings;
}

static struct cpu_reading reading(double limit, double used)
{
	return (struct cpu_reading){ .batch_limit = limit, .batch_used = used, .batch_request = 50000 };
}

static void koordinator_satisfaction(void **state)
{
	struct threshold_settings s = satisfaction_settings();

	assert_int_equal(release_by_satisfaction(&s, reading(10000, 9500), reading(14000, 13000), UNSET),
	                 6000);
	assert_int_equal(release_by_satisfaction(&s, reading(13000, 12000), reading(11000, 10000), UNSET),
	                 7000);
	assert_int_equal(release_by_satisfaction(&s, reading(10000, 6000), reading(14000, 8000), UNSET), 0);
	s.be_usage_pct = 50;
	assert_int_equal(release_by_satisfaction(&s, reading(10000, 6000), reading(14000, 8000), UNSET),
	                 6000);
	assert_int_equal(release_by_satisfaction(&s, reading(10000, 6000), reading(10000, 4000), UNSET), 0);
	s.cpu_evict_policy = EVICT_BY_ALLOCATABLE;
	assert_int_equal(release_by_satisfaction(&s, reading(10000, 6000), reading(10000, 4000), 8000),
	                 12000);
	assert_int_equal(release_by_satisfaction(&s, reading(10000, 6000), reading(10000, 4000), 0), 19999);
	assert_int_equal(release_by_satisfaction(&s, reading(10000, 6000), reading(10000, 4000), UNSET), 0);
}

static void satisfaction_is_idle_without_bounds_or_shortage(void **state)
{
	struct threshold_settings unset = threshold_defaults(), s = satisfaction_settings();

	assert_int_equal(release_by_satisfaction(&unset, reading(1000, 1000), reading(1000, 1000), UNSET), 0);
	assert_int_equal(release_by_satisfaction(&s, reading(15001, 15001), reading(15001, 15001), UNSET), 0);
	assert_int_equal(release_by_satisfaction(&s, reading(0, 0), reading(0, 0), UNSET), 0);
	assert_int_equal(
		release_by_satisfaction(&s, (struct cpu_reading){ .batch_limit = 1 }, reading(1, 1), UNSET),
		0);
}

static void the_window_needs_a_third_and_forgets(void **state)
{
	struct cpu_window window = { 0 };
	struct cpu_reading mean;

	assert_false(cpu_window_mean(&window, &mean));
	cpu_window_add(&window, 6, reading(100, 10));
	assert_false(cpu_window_mean(&window, &mean));
	cpu_window_add(&window, 6, reading(300, 30));
	assert_true(cpu_window_mean(&window, &mean));
	assert_int_equal(mean.batch_limit, 200);
	for (int i = 0; i < 6; i++)
		cpu_window_add(&window, 6, reading(700, 70));
	assert_true(cpu_window_mean(&window, &mean));
	assert_int_equal(mean.batch_used, 70);
	cpu_window_add(&window, 60, reading(700, 70));
	assert_false(cpu_window_mean(&window, &mean));
	cpu_window_clear(&window);
}

static void an_offer_of_zero_for_one_report_releases_nothing(void **state)
{
	struct band band = { 110, 100 };
	struct peak peak = { 0 };
	int64_t allocatable = 0;

	for (int second = 1; second < 120; second++)
		assert_int_equal(release_by_allocatable(band, peak_add(&peak, 120, 0), 4000), 0);
	peak_add(&peak, 120, 4000);
	for (int second = 1; second < 120; second++)
		assert_int_equal(release_by_allocatable(band, peak_add(&peak, 120, 0), 4000), 0);
	for (int second = 0; second < 16; second++)
		allocatable = peak_add(&peak, 120, 0);
	assert_int_equal(release_by_allocatable(band, allocatable, 4000), 4000);
	assert_int_equal(peak_add(&peak, 120, UNSET), UNSET);
	assert_int_equal(peak_add(&peak, 120, 0), UNSET);
}

static void amounts_at_their_edges(void **state)
{
	assert_int_equal(release_by_allocatable((struct band){ 110, 90 }, 1000, 1100), 0);
	assert_int_equal(release_by_allocatable((struct band){ 110, 90 }, 1000, 1101), 201);
	assert_int_equal(release_by_allocatable((struct band){ 110, 90 }, 0, INT64_MAX), INT64_MAX);
	assert_int_equal(release_by_usage((struct band){ 70, UNSET }, 1000, 699), 0);
	assert_int_equal(release_by_usage((struct band){ 70, UNSET }, 1000, 700), 20);
	assert_int_equal(release_by_usage((struct band){ 70, UNSET }, 1000, UNSET), 0);
	assert_int_equal(release_by_usage((struct band){ 70, UNSET }, 0, 700), 0);
	assert_int_equal(release_by_usage((struct band){ UNSET, UNSET }, 1000, 1000), 0);
}

static void assert_victims(struct evict_need need, struct evict_pod *pods, size_t count, const char *expected)
{
	struct evict_pod *victims[16];
	AUTO_BUF struct buf names = BUF(256);
	size_t chosen = victims_choose(&need, pods, count, victims);

	for (size_t i = 0; i < chosen; i++)
		buf_printf(&names, "%s%s", i ? " " : "", victims[i]->name);
	assert_string_equal(buf_cstr(&names), expected);
}

static void koordinator_cpu_victims(void **state)
{
	struct evict_pod pods[] = {
		{ "lsr", .used = { 12000 } },
		{ "ls", .used = { 12000 } },
		{ "be1", .batch = true, .spec_priority = 100, .used = { 3000 }, .request = { { 16000 } } },
		{ "be2", .batch = true, .spec_priority = 100, .used = { 4000 }, .request = { { 16000 } } },
		{ "be3", .batch = true, .spec_priority = 10, .used = { 4000 }, .request = { { 16000 } } },
	};

	assert_victims((struct evict_need){ EVICT_BE_CPU, .amount = INT64_MAX }, pods, 5, "be3 be2 be1");
	assert_victims((struct evict_need){ EVICT_BE_CPU, .amount = 16001 }, pods, 5, "be3 be2");
	assert_victims((struct evict_need){ EVICT_BE_CPU, .amount = 16000 }, pods, 5, "be3");
}

static void koordinator_memory_victims(void **state)
{
	static const struct {
		struct band band;
		int64_t release;
		const char *victims;
	} rows[] = {
		{ { 82, UNSET }, 18 * G, "y" },
		{ { 80, UNSET }, 204 * G / 10, "y x" },
		{ { 82, 74 }, 252 * G / 10, "y x z" },
	};
	struct evict_pod pods[] = {
		{ "lsr", .spec_priority = 1000, .used = { 0, 40 * G } },
		{ "ls", .spec_priority = 500, .used = { 0, 30 * G } },
		{ "plain", .spec_priority = 100, .used = { 0, 10 * G } },
		{ "x", .batch = true, .spec_priority = 100, .used = { 0, 5 * G } },
		{ "y", .batch = true, .spec_priority = 100, .used = { 0, 20 * G } },
		{ "z", .batch = true, .spec_priority = 120, .used = { 0, 10 * G } },
	};

	for (size_t i = 0; i < ARRAY_LEN(rows); i++) {
		int64_t release = release_by_usage(rows[i].band, 120 * G, 115 * G);

		assert_int_equal(release, rows[i].release);
		assert_victims((struct evict_need){ EVICT_BE_MEMORY, .amount = release }, pods, 6,
		               rows[i].victims);
	}
}

static void only_eligible_pods_are_victims(void **state)
{
	struct evict_need need = { EVICT_BE_MEMORY, .amount = INT64_MAX };
	struct evict_pod pods[] = {
		{ "critical", .batch = true, .untouchable = true, .used = { 0, G } },
		{ "leaving", .batch = true, .leaving = true, .used = { 0, 2 * G } },
		{ "refused", .batch = true, .passed_over = true, .used = { 0, G } },
		{ "barred", .batch = true, .bars_rules = 1U << EVICT_BE_MEMORY, .used = { 0, G } },
		{ "unsampled", .batch = true, .used = { 0, UNSET } },
		{ "empty", .batch = true },
		{ "service", .opted_in = true, .used = { 0, G } },
		{ "fair", .batch = true, .bars_rules = 1U << EVICT_BE_CPU, .used = { 0, G } },
	};

	assert_victims(need, pods, ARRAY_LEN(pods), "fair");
	assert_int_equal(victims_credit(&need, pods, ARRAY_LEN(pods)), 2 * G);
	pods[1].used[AMOUNT_MEMORY] = UNSET;
	assert_int_equal(victims_credit(&need, pods, ARRAY_LEN(pods)), UNSET);
	pods[1].passed_over = true;
	assert_int_equal(victims_credit(&need, pods, ARRAY_LEN(pods)), 0);
}

static void priority_rules_take_pods_that_ask_in_order(void **state)
{
	struct evict_pod pods[] = {
		{ "silent", .batch = true, .priority = 1, .used = { 9, 9 } },
		{ "prod", .opted_in = true, .priority = 9500, .eviction_priority = -9, .used = { 9, 9 } },
		{ "small", .opted_in = true, .priority = 5500, .label_priority = 2, .used = { 1, 1 },
		  .request = { { 7 } } },
		{ "big", .opted_in = true, .priority = 5500, .label_priority = 2, .used = { 5, 5 },
		  .request = { { 3 } } },
		{ "label", .opted_in = true, .priority = 5500, .label_priority = 1, .used = { 1, 1 } },
		{ "free", .opted_in = true, .priority = 3500, .label_priority = 9, .used = { 1, 1 } },
		{ "first", .opted_in = true, .priority = 7500, .eviction_priority = -1, .used = { 1, 1 },
		  .request = { { 0 }, { 4 } } },
		{ "unsampled", .opted_in = true, .used = { UNSET, UNSET }, .request = { { 7 } } },
	};
	size_t count = ARRAY_LEN(pods);

	assert_victims((struct evict_need){ EVICT_CPU_USED, 0, 7999, 100 }, pods, count,
	               "first free label big small");
	assert_victims((struct evict_need){ EVICT_MEMORY_USED, 0, 5999, 3 }, pods, count, "free label big");
	assert_victims((struct evict_need){ EVICT_CPU_ALLOCATABLE, TIER_BATCH, 7999, 100 }, pods, count,
	               "small big");
	assert_victims((struct evict_need){ EVICT_CPU_ALLOCATABLE, TIER_MID, 7999, 100 }, pods, count,
	               "first");
}

static void crumbs_of_memory_wait_for_what_is_being_released(void **state)
{
	struct evict_pod pods[] = { { .used = { 200, 200 } }, { .used = { 15, 15 } }, { .used = { 5, 5 } } };
	struct evict_pod *largest_first[] = { &pods[0], &pods[1], &pods[2] };
	struct evict_pod *by_priority[] = { &pods[2], &pods[1], &pods[0] };
	const struct evict_need memory = { EVICT_BE_MEMORY }, cpu = { EVICT_CPU_USED };

	assert_int_equal(victims_at_once(&memory, 0, largest_first, 3), 2);
	assert_int_equal(victims_at_once(&memory, 10, largest_first, 3), 1);
	assert_int_equal(victims_at_once(&memory, 2210, largest_first, 3), 0);
	assert_int_equal(victims_at_once(&memory, 0, by_priority, 3), 3);
	assert_int_equal(victims_at_once(&memory, 0, largest_first + 2, 1), 1);
	assert_int_equal(victims_at_once(&cpu, 2210, largest_first, 3), 3);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(koordinator_satisfaction),
		cmocka_unit_test(satisfaction_is_idle_without_bounds_or_shortage),
		cmocka_unit_test(the_window_needs_a_third_and_forgets),
		cmocka_unit_test(an_offer_of_zero_for_one_report_releases_nothing),
		cmocka_unit_test(amounts_at_their_edges),
		cmocka_unit_test(koordinator_cpu_victims),
		cmocka_unit_test(koordinator_memory_victims),
		cmocka_unit_test(only_eligible_pods_are_victims),
		cmocka_unit_test(priority_rules_take_pods_that_ask_in_order),
		cmocka_unit_test(crumbs_of_memory_wait_for_what_is_being_released),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
