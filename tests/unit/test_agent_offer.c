/* The offer, from the files of a fake node. test_offer.c has the formula's own cases. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "agent_rig.h"

#define ALL_OF_IT "colocation: {cpuReclaimThresholdPercent: 100, memoryReclaimThresholdPercent: 50}"

static int64_t offered(enum amount resource)
{
	return offer()->of[resource].terms.offer;
}

static void what_services_and_the_system_use_is_not_offered(void **state)
{
	struct fake_pod *service = add_service(.mcpu = 500);
	struct fake_pod *batch = add_batch_pod(.mcpu = 900, .resources = ASKS_BATCH("1000", "100Mi"));

	set_memory(service->cgroup, 200, 300, 0);
	set_memory(batch->cgroup, 40, 0, 0);
	set_meminfo(200 + 40 + 50, 0);
	rig.system_mcpu = 100;
	start_agent("{}");
	pass_seconds(2);
	assert_int_equal(offered(AMOUNT_CPU), 2400 - 500 - 100);
	assert_int_equal(offered(AMOUNT_MEMORY), (650 - 200 - 50) * MIB);
	assert_int_equal(offer()->of[AMOUNT_CPU].held, 1000);
	assert_int_equal(offer()->of[AMOUNT_MEMORY].published, 400 * MIB);
}

static void a_dormant_service_is_charged_in_the_second_that_it_wakes(void **state)
{
	struct fake_pod *service = add_service();

	add_service(.mcpu = 100);
	start_agent(ALL_OF_IT);
	pass_seconds(7);
	service->mcpu = 20;
	set_memory(service->cgroup, 60, 0, 0);
	pass_seconds(1);
	assert_int_equal(offer()->of[AMOUNT_CPU].terms.services, 120);
	assert_int_equal(offer()->of[AMOUNT_MEMORY].terms.services, 60 * MIB);
}

static void a_pinned_cpu_is_not_offered_until_it_is_released(void **state)
{
	struct fake_pod *pinned = add_pod_at(
		(struct fake_pod){ "{'requests': {'cpu': '1'}}", .qos = QOS_GUARANTEED, .mcpu = 700 }, NULL);
	AUTO_FREE char *checkpoint = xasprintf("{\"policyName\": \"static\", \"defaultCpuSet\": \"0-2\", "
	                                       "\"entries\": {\"%s\": {\"main\": \"3\"}}}",
	                                       pinned->uid);

	put_host("kubelet/cpu_manager_state", checkpoint);
	start_agent(ALL_OF_IT);
	pass_seconds(8);
	assert_int_equal(offer()->of[AMOUNT_CPU].level, 3000);

	remove_pod(pinned);
	put_host("kubelet/cpu_manager_state", "{\"policyName\": \"static\", \"defaultCpuSet\": \"0-3\"}");
	pass_seconds(1);
	assert_int_equal(offer()->of[AMOUNT_CPU].level, 4000);
}

static void no_other_cpu_that_pods_cannot_run_on_is_offered(void **state)
{
	put_host("sys/devices/system/cpu/isolated", "3\n");
	start_agent(ALL_OF_IT);
	pass_seconds(1);
	assert_int_equal(offered(AMOUNT_CPU), 3000);

	put_host("kubelet/cpu_manager_state", "{\"policyName\": \"static\", \"defaultCpuSet\": \"1-3\"}");
	pass_seconds(1);
	assert_int_equal(offered(AMOUNT_CPU), 2000);

	put(KUBEPODS, by_version("cpuset.effective_cpus", "cpuset.cpus.effective"), "0-1");
	pass_seconds(5);
	assert_int_equal(offered(AMOUNT_CPU), 1000);
}

static void limits_above_the_pods_bound_the_offer(void **state)
{
	set_memory(add_service(.mcpu = 500)->cgroup, 50, 0, 0);
	set_memory_limit(KUBEPODS, 400);
	put(KUBEPODS, by_version("cpu.cfs_quota_us", "cpu.max"), "%s", by_version("200000", "200000 100000"));
	start_agent(ALL_OF_IT);
	pass_seconds(1);
	assert_int_equal(offered(AMOUNT_CPU), 2000 - 500);
	assert_int_equal(offered(AMOUNT_MEMORY), (200 - 50) * MIB);

	set_memory_limit(BEST_EFFORT, 100);
	pass_seconds(1);
	assert_int_equal(offered(AMOUNT_MEMORY), 50 * MIB);
}

static void the_offer_is_of_the_memory_that_hugepages_leave(void **state)
{
	set_meminfo(20, 800);
	start_agent(ALL_OF_IT);
	set_node("'cpu': '4', 'memory': '1000Mi', 'hugepages-2Mi': '800Mi'", "'cpu': '4', 'memory': '170Mi'");
	pass_seconds(1);
	assert_int_equal(offered(AMOUNT_MEMORY), (100 - 30) * MIB);
}

static void a_pod_whose_containers_cannot_be_found_closes_the_offer(void **state)
{
	struct fake_pod *pod = add_batch_pod(.resources = ASKS_BATCH("100", "10Mi"));

	remove_cgroup(pod->container);
	start_agent("{}");
	pass_seconds(9);
	assert_null(offer()->closed);
	pass_seconds(3);
	assert_int_equal(offer()->of[AMOUNT_CPU].published, 100);
	assert_int_equal(offer()->of[AMOUNT_MEMORY].published, 10 * MIB);
	assert_false(enforcement_of(pod).in_force);
	assert_non_null(strstr(enforcement_of(pod).problem, "cgroup driver"));
	assert_int_equal(times_said("holding", pod->uid), 0);

	remove_pod(pod);
	pass_seconds(1);
	assert_int_equal(offer()->of[AMOUNT_CPU].published, 2400);
}

static void a_failed_reading_leaves_the_offer_as_it_is(void **state)
{
	start_agent("{}");
	pass_seconds(2);
	put_host("proc/meminfo", "MemTotal: 1024000 kB\n");
	pass_seconds(2);
	assert_false(offer()->of[AMOUNT_MEMORY].current);
	assert_int_equal(offer()->of[AMOUNT_MEMORY].published, 550 * MIB);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		on_v1_and_v2(what_services_and_the_system_use_is_not_offered),
		on_v1_and_v2(a_dormant_service_is_charged_in_the_second_that_it_wakes),
		on_v1_and_v2(a_pinned_cpu_is_not_offered_until_it_is_released),
		on_v1_and_v2(no_other_cpu_that_pods_cannot_run_on_is_offered),
		on_v1_and_v2(limits_above_the_pods_bound_the_offer),
		on_v1_and_v2(the_offer_is_of_the_memory_that_hugepages_leave),
		on_v1_and_v2(a_pod_whose_containers_cannot_be_found_closes_the_offer),
		on_v1_and_v2(a_failed_reading_leaves_the_offer_as_it_is),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
