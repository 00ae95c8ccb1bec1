/* Under a NodeSLO, a surge of services cuts batch work between two samples, and only while it lasts. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "agent/config/store.h"
#include "agent_rig.h"

static struct fake_pod *batch, *service;

/* With the rig's own counters still, time passes by tenths of a second, and every tenth of them brings a
 * pass. */
static void pass_tenths(int tenths, int64_t service_mcpu, int64_t batch_mcpu)
{
	for (int i = 0; i < tenths; i++) {
		service->cpu_ns += service_mcpu * NS_PER_MS / 10;
		batch->cpu_ns += batch_mcpu * NS_PER_MS / 10;
		set_cpu_counter(service->cgroup, service->cpu_ns);
		set_cpu_counter(batch->cgroup, batch->cpu_ns);
		set_cpu_counter(BEST_EFFORT, batch->cpu_ns);
		set_cpu_counter(KUBEPODS, service->cpu_ns + batch->cpu_ns);
		set_busy_counter(service->cpu_ns + batch->cpu_ns);
		settle();
		if (fake.now_ns % NS_PER_S == 0)
			agent_tick(&rig.agent);
	}
}

static void start(const char *threshold, bool as_nodeslo, int64_t batch_mcpu)
{
	AUTO_FREE char *json = requoted(threshold);
	AUTO_FREE char *text = xasprintf("{\"resourceUsedThresholdWithBE\": %s}", json);
	json_auto_t *spec = json_loads(text, 0, NULL);

	service = add_service();
	batch = add_batch_pod();
	start_agent(as_nodeslo ? "{}" : text);
	if (as_nodeslo)
		config_set_nodeslo(rig.agent.setup->config_store, spec);
	pass_tenths(9, 1000, batch_mcpu); /* up to the next whole second */
	pass_tenths(50, 200, batch_mcpu);
}

#define QUOTA(more)                                                                                          \
	"{'enable': true, 'cpuSuppressPolicy': 'cfsQuota', 'cpuSuppressThresholdPercent': 80" more "}"

static void a_short_surge_is_met_at_once_and_leaves_no_mark(void **state)
{
	start(QUOTA(""), true, 1000);
	assert_int_equal(quota_us_of(BEST_EFFORT), 300000);
	pass_tenths(1, 2200, 1000);
	assert_int_equal(quota_us_of(BEST_EFFORT), 100000);
	assert_int_equal(times_said("1000m for now, from 3000m", "2000m more"), 1);
	pass_tenths(1, 200, 1000);
	assert_int_equal(quota_us_of(BEST_EFFORT), 300000);
	pass_tenths(8, 200, 1000);
	assert_int_equal(quota_us_of(BEST_EFFORT), 280000); /* the second's mean, as koordlet has it */
}

static void a_pass_that_sees_only_its_start_keeps_the_cut(void **state)
{
	start(QUOTA(""), true, 1000);
	pass_tenths(8, 200, 1000);
	for (int i = 0; i < 25; i++) {
		pass_tenths(1, 2200, 1000);
		assert_int_equal(quota_us_of(BEST_EFFORT), 100000);
	}
	stop_agent();
	assert_int_equal(quota_us_of(BEST_EFFORT), NO_LIMIT);
}

static void the_floor_holds_and_small_rises_wait(void **state)
{
	start(QUOTA(", 'cpuSuppressMinPercent': 25"), true, 1000);
	pass_tenths(1, 500, 1000);
	assert_int_equal(quota_us_of(BEST_EFFORT), 300000);
	pass_tenths(1, 3900, 100);
	assert_int_equal(quota_us_of(BEST_EFFORT), 100000);
}

static void batch_works_own_surge_cuts_nothing(void **state)
{
	start(QUOTA(""), true, 1000);
	pass_tenths(2, 200, 3000);
	assert_int_equal(quota_us_of(BEST_EFFORT), 300000);
}

static void idle_batch_work_is_not_watched(void **state)
{
	start(QUOTA(""), true, 100);
	pass_tenths(2, 2200, 100);
	assert_int_equal(quota_us_of(BEST_EFFORT), 300000);
}

static void the_config_files_policy_waits_for_the_sample(void **state)
{
	start(QUOTA(""), false, 1000);
	pass_tenths(2, 2200, 1000);
	assert_int_equal(quota_us_of(BEST_EFFORT), 300000);
}

static void cpus_are_taken_and_given_back(void **state)
{
	start("{'enable': true, 'cpuSuppressPolicy': 'cpuset', 'cpuSuppressThresholdPercent': 100}", true,
	      1000);
	assert_string_equal(get(batch->container, "cpuset.cpus"), "0-3");
	pass_tenths(1, 2200, 1000);
	assert_int_equal(rig.agent.parts.budget->limit_mcpu, 2000);
	assert_string_equal(get(batch->container, "cpuset.cpus"), rig.agent.parts.budget->cpus);
	pass_tenths(1, 200, 1000);
	assert_string_equal(get(batch->container, "cpuset.cpus"), "0-3");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		on_v1_and_v2(a_short_surge_is_met_at_once_and_leaves_no_mark),
		on_v1_and_v2(a_pass_that_sees_only_its_start_keeps_the_cut),
		on_v1_and_v2(the_floor_holds_and_small_rises_wait),
		on_v1_and_v2(batch_works_own_surge_cuts_nothing),
		on_v1_and_v2(idle_batch_work_is_not_watched),
		on_v1_and_v2(the_config_files_policy_waits_for_the_sample),
		on_v1_and_v2(cpus_are_taken_and_given_back),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
