/* The `adaptive` policy through the whole agent, on a fake node whose service waits as the test says. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "agent/budget/waits.h"
#include "agent_rig.h"

#define STEP_MS 10

static struct scene {
	struct fake_pod *service, *batch;
	int64_t for_batch_permille; /* how much the service waits for each CPU that batch work uses */
	int64_t anyway_permille;
	bool throttled; /* that is why it waits anyway */
	bool asleep;
	size_t calm_services; /* each busier than a sleeping one, so that they are watched first */
	int64_t wait_us, batch_ns, calm_ns, least_quota_us;
} scene;

static void set_pressure(const char *cgroup, int64_t total_us)
{
	put(cgroup, "cpu.pressure", "some avg10=0.00 avg60=0.00 avg300=0.00 total=%" PRId64 "\n", total_us);
}

static void advance(void)
{
	int64_t quota_us = quota_us_of(scene.batch->cgroup);
	int64_t batch_mcpu = MIN(quota_us / 100, 2000);

	scene.least_quota_us = MIN(scene.least_quota_us, quota_us);
	scene.batch_ns += batch_mcpu * STEP_MS * NS_PER_US;
	if (!scene.asleep) {
		scene.service->cpu_ns += 500 * STEP_MS * NS_PER_US;
		scene.wait_us +=
			(scene.anyway_permille + scene.for_batch_permille * batch_mcpu / 1000) * STEP_MS;
	}
	for (struct fake_pod *calm = rig.pods; calm < rig.pods + scene.calm_services; calm++) {
		calm->cpu_ns += 10 * STEP_MS * NS_PER_US;
		scene.calm_ns += 10 * STEP_MS * NS_PER_US;
		set_cpu_counter(calm->cgroup, calm->cpu_ns);
	}
	set_cpu_counter(scene.batch->cgroup, scene.batch_ns);
	set_cpu_counter(BEST_EFFORT, scene.batch_ns);
	set_cpu_counter(scene.service->cgroup, scene.service->cpu_ns);
	set_cpu_counter(KUBEPODS, scene.batch_ns + scene.calm_ns + scene.service->cpu_ns);
	set_busy_counter(scene.batch_ns + scene.calm_ns + scene.service->cpu_ns);
	set_pressure(BURSTABLE, scene.wait_us);
	set_pressure(scene.service->cgroup, scene.wait_us);
	put(scene.service->container, "cpu.stat", "usage_usec 0\nthrottled_usec %" PRId64 "\n",
	    scene.throttled ? scene.wait_us : 0);
}

static void run_for_ms(int ms)
{
	for (int step = 0; step < ms / STEP_MS; step++) {
		fake.now_ns += STEP_MS * NS_PER_MS;
		advance();
		if (fake.now_ns % NS_PER_S == 0)
			agent_tick(&rig.agent);
		event_base_loop(rig.agent.setup->base, EVLOOP_ONCE | EVLOOP_NONBLOCK);
	}
}

static void run_for(int seconds)
{
	run_for_ms(seconds * 1000);
}

static void begin(struct scene how)
{
	scene = how;
	scene.least_quota_us = NO_LIMIT;
	for (size_t i = 0; i < scene.calm_services; i++)
		set_pressure(add_service()->cgroup, 0);
	scene.service = add_service(.resources = scene.throttled ? "{'limits': {'cpu': '500m'}}" : NULL);
	scene.batch = add_batch_pod();
	put_host("proc/pressure/cpu", "some avg10=0.00 avg60=0.00 avg300=0.00 total=0\n");
	advance();
	start_agent("{}");
}

static void batch_work_that_keeps_a_service_waiting_is_cut_and_later_let_go(void **state)
{
	begin((struct scene){ .for_batch_permille = 200 });
	run_for(5);
	assert_in_range(quota_us_of(scene.batch->cgroup), 1, 100000);
	assert_int_equal(quota_us_of(scene.service->cgroup), NO_LIMIT);
	scene.for_batch_permille = 0;
	run_for(40);
	assert_int_equal(quota_us_of(scene.batch->cgroup), NO_LIMIT);
}

static void a_service_that_its_own_limit_holds_back_causes_no_cut(void **state)
{
	begin((struct scene){ .anyway_permille = 400, .throttled = true });
	run_for(10);
	assert_int_equal(scene.least_quota_us, NO_LIMIT);
	assert_non_null(strstr(rig.agent.parts.budget->why, "its own CPU limit"));
}

static void a_cut_that_does_not_help_is_taken_back(void **state)
{
	begin((struct scene){ .anyway_permille = 400 });
	run_for(10);
	assert_in_range(rig.agent.parts.budget->cuts, 1, 3);
	assert_int_equal(quota_us_of(scene.batch->cgroup), NO_LIMIT);
	assert_non_null(strstr(rig.agent.parts.budget->why, "as long without the batch work"));
}

/* The clock is the test's own. Two long waits make a cut: 100 ms for a step that sees one, and 50 more. */
static void wake_at_each_point_of_a_second(size_t calm_services)
{
	for (int offset_ms = 0; offset_ms < 1000; offset_ms += 130) {
		begin((struct scene){
			.for_batch_permille = 300, .asleep = true, .calm_services = calm_services });
		run_for_ms(3000 + offset_ms);
		assert_int_equal(scene.least_quota_us, NO_LIMIT);
		scene.asleep = false;
		run_for_ms(250);
		assert_in_range(scene.least_quota_us, 1, 100000);
		tear_down(NULL);
		set_up_v2(NULL);
	}
}

static void a_service_that_wakes_is_seen_in_the_next_step(void **state)
{
	wake_at_each_point_of_a_second(0);
}

static void so_is_one_among_more_than_are_watched(void **state)
{
	wake_at_each_point_of_a_second(WATCHED_SERVICES_MAX + 2);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(
			batch_work_that_keeps_a_service_waiting_is_cut_and_later_let_go, set_up_v2,
			tear_down),
		cmocka_unit_test_setup_teardown(a_service_that_its_own_limit_holds_back_causes_no_cut,
		                                set_up_v2, tear_down),
		cmocka_unit_test_setup_teardown(a_cut_that_does_not_help_is_taken_back, set_up_v2, tear_down),
		cmocka_unit_test_setup_teardown(a_service_that_wakes_is_seen_in_the_next_step, set_up_v2,
		                                tear_down),
		cmocka_unit_test_setup_teardown(so_is_one_among_more_than_are_watched, set_up_v2, tear_down),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
