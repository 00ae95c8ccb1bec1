/* Suppression by quota and by cpuset, and the dry run, on a fake node. test_adaptive.c has `adaptive`. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "agent_rig.h"

#define POLICY(name)                                                                                         \
	"resourceUsedThresholdWithBE: {cpuSuppressPolicy: " name ", cpuSuppressThresholdPercent: 75}"

static void the_quota_follows_what_services_leave_and_goes_with_the_agent(void **state)
{
	struct fake_pod *service = add_service(.mcpu = 1000);
	struct fake_pod *batch = add_batch_pod(.resources = ASKS_BATCH("1500", "10Mi"), .mcpu = 100);

	start_agent(POLICY("cfsQuota"));
	pass_seconds(2);
	assert_int_equal(quota_us_of(BEST_EFFORT), 200000);
	assert_int_equal(quota_us_of(batch->container), 150000);

	service->mcpu = 2500;
	pass_seconds(2);
	assert_int_equal(quota_us_of(BEST_EFFORT), 50000);
	/* On v1 nothing below may have more. */
	assert_int_equal(quota_us_of(batch->container), fake.v2 ? 150000 : 50000);
	assert_int_equal(quota_us_of(service->cgroup), NO_LIMIT);

	stop_agent();
	assert_int_equal(quota_us_of(BEST_EFFORT), NO_LIMIT);
	assert_int_equal(quota_us_of(batch->container), 150000);
}

static void a_batch_pod_outside_the_best_effort_cgroup_gets_its_own_quota(void **state)
{
	struct fake_pod *sidecars = add_service(.labelled_batch = true, .mcpu = 3000);

	add_service(.mcpu = 1000);
	start_agent(POLICY("cfsQuota"));
	pass_seconds(3);
	assert_int_equal(quota_us_of(sidecars->cgroup), 200000);
}

static void containers_are_narrowed_and_get_their_cpus_back(void **state)
{
	struct fake_pod *service = add_service(.mcpu = 1000), *batch = add_batch_pod(.mcpu = 100);
	struct cpuset cpus;
	struct err err;

	start_agent(POLICY("cpuset"));
	pass_seconds(2);
	const char *list = get(batch->container, "cpuset.cpus");
	assert_int_equal(cpuset_parse(list, strlen(list), &cpus, &err), 0);
	assert_int_equal(cpuset_count(&cpus), 2);
	assert_string_equal(get(batch->cgroup, "cpuset.cpus"), "0-3");
	assert_string_equal(get(service->container, "cpuset.cpus"), "0-3");
	stop_agent();
	assert_string_equal(get(batch->container, "cpuset.cpus"), "0-3");
}

static struct fake_pod *pod_narrowed_by_koordlet(void)
{
	struct fake_pod *pod = add_batch_pod(.mcpu = 100);

	put(BEST_EFFORT, "cpuset.cpus", "2-3");
	put(pod->cgroup, "cpuset.cpus", "2-3");
	put(pod->container, "cpuset.cpus", "2-3");
	return pod;
}

static void what_koordlet_has_narrowed_is_widened(void **state)
{
	struct fake_pod *pod = pod_narrowed_by_koordlet();

	start_agent("{}");
	assert_string_equal(get(BEST_EFFORT, "cpuset.cpus"), "0-3");
	assert_string_equal(get(pod->cgroup, "cpuset.cpus"), "0-3");
	assert_string_equal(get(pod->container, "cpuset.cpus"), "0-3");
}

static void under_the_static_policy_only_as_far_as_the_shared_pool(void **state)
{
	struct fake_pod *pod = add_batch_pod(.mcpu = 100);

	put(pod->container, "cpuset.cpus", "2-3");
	put_host("kubelet/cpu_manager_state", "{\"policyName\": \"static\", \"defaultCpuSet\": \"1-3\", "
	                                      "\"entries\": {\"a\": {\"c\": \"0\"}}}");
	start_agent("{}");
	assert_string_equal(get(pod->container, "cpuset.cpus"), "1-3");
}

static void other_cpusets_stay(void **state)
{
	struct fake_pod *own = add_batch_pod(.mcpu = 100);

	put(own->container, "cpuset.cpus", "1");
	start_agent("{}");
	assert_string_equal(get(own->container, "cpuset.cpus"), "1");
	stop_agent();

	struct fake_pod *pod = pod_narrowed_by_koordlet();
	start_agent("gleaner: {widenCpusets: false}");
	assert_string_equal(get(pod->container, "cpuset.cpus"), "2-3");
}

static void a_dry_run_decides_the_same_and_writes_nothing(void **state)
{
	struct fake_pod *pod = add_batch_pod(.resources = ASKS_BATCH("500", "10Mi"), .mcpu = 100);
	struct batch_note note;

	pod_narrowed_by_koordlet();
	add_service(.mcpu = 1000);
	rig.options.dry_run = true;
	start_agent(POLICY("cfsQuota"));
	pass_seconds(3);
	assert_int_equal(rig.agent.parts.budget->limit_mcpu, 2000);
	assert_int_equal(enforcement_of(pod).state->cgroups.at->controls[CONTROL_CPU_QUOTA].desired, 500);
	assert_int_equal(times_said("would hold", pod->uid), 1);
	assert_false(batch_note_read((struct cgroup){ &rig.seen->view.cgroupfs, pod->cgroup }, &note));
	stop_agent();
	assert_int_equal(fake.writes, 0);
}

static void containers_outside_the_pod_are_limited_where_they_are(void **state)
{
	struct fake_pod *pod = add_pod_at(
		(struct fake_pod){ ASKS_BATCH("500", "64Mi"), .qos = QOS_BEST_EFFORT, .mcpu = 300 },
		"system.slice");

	set_memory(pod->container, 20, 0, 0);
	start_agent("{}");
	pass_seconds(2);
	assert_int_equal(quota_us_of(pod->container), 50000);
	assert_int_equal(memory_limit_of(pod->container), 64 * MIB);
	assert_true(enforcement_of(pod).in_force);
	assert_int_equal(rig.seen->view.sample.batch[AMOUNT_CPU], 300);
	assert_int_equal(rig.seen->view.sample.batch[AMOUNT_MEMORY], 20 * MIB);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		on_v1_and_v2(the_quota_follows_what_services_leave_and_goes_with_the_agent),
		on_v1_and_v2(a_batch_pod_outside_the_best_effort_cgroup_gets_its_own_quota),
		on_v1_and_v2(containers_are_narrowed_and_get_their_cpus_back),
		on_v1_and_v2(what_koordlet_has_narrowed_is_widened),
		on_v1_and_v2(under_the_static_policy_only_as_far_as_the_shared_pool),
		on_v1_and_v2(other_cpusets_stay),
		on_v1_and_v2(a_dry_run_decides_the_same_and_writes_nothing),
		on_v1_and_v2(containers_outside_the_pod_are_limited_where_they_are),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
