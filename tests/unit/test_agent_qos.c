/* Memory QoS, process ids, sysctls and host applications, through the whole agent. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "policy/desired_qos.h"
#include "qos_rig.h"

#define MEMORY_QOS(class, members)                                                                           \
	"{'resourceQOSStrategy': {'" class "': {'memoryQOS': {'enable': true, " members "}}}}"
#define WEB .resources = ASKS("1", "100Mi", "2", "300Mi")

static void assert_memory(const char *cgroup, int64_t min_mib, int64_t low_mib, int64_t high_mib)
{
	assert_int_equal(number_at(cgroup, "memory.min"), min_mib * MIB);
	assert_int_equal(number_at(cgroup, "memory.low"), low_mib * MIB);
	assert_int_equal(number_at(cgroup, "memory.high"), high_mib ? high_mib * MIB : NO_LIMIT);
}

static void a_service_is_left_alone_by_default(void **state)
{
	struct fake_pod *web = add_service(WEB);

	start_agent("{}");
	pass_seconds(3);
	assert_int_equal(fake.writes, 0);
	assert_no_notes(web->cgroup);
}

static void memory_qos_goes_by_class_and_adds_up(void **state)
{
	struct fake_pod *web = add_service(WEB),
			*api = add_service(.resources = "{'requests': {'memory': '200Mi'}}");
	struct fake_pod *db = add_pod_at((struct fake_pod){ ASKS("1", "64Mi", "1", "64Mi"),
	                                                    .qos = QOS_GUARANTEED, .labels = CLASS("LS") },
	                                 NULL);
	struct fake_pod *other =
		add_pod_at((struct fake_pod){ ASKS("1", "64Mi", "1", "64Mi"), .qos = QOS_GUARANTEED }, NULL);

	start_agent(MEMORY_QOS("lsClass",
	                       "'minLimitPercent': 50, 'lowLimitPercent': 25, 'throttlingPercent': 80"));
	assert_memory(web->container, 50, 50, 260);
	assert_memory(web->cgroup, 50, 50, 0);
	assert_memory(api->container, 100, 100, 840);
	assert_memory(db->container, 32, 32, 64);
	assert_memory(other->container, 0, 0, 0);
	assert_memory(BURSTABLE, 150, 150, 0);
	assert_memory(KUBEPODS, 182, 182, 0);
	assert_control("memoryHigh", "inForce", "on 3 pods");
	int writes = fake.writes;
	pass_seconds(3);
	assert_int_equal(fake.writes, writes);

	reset_node();
	const char *const cgroups[] = { web->container, web->cgroup, api->container,
		                        db->cgroup,     BURSTABLE,   KUBEPODS };
	for (size_t i = 0; i < ARRAY_LEN(cgroups); i++) {
		assert_memory(cgroups[i], 0, 0, 0);
		assert_no_notes(cgroups[i]);
	}
}

static void the_kubelets_own_values_bound_ours_and_come_back(void **state)
{
	struct fake_pod *web = add_service(WEB);

	put(web->container, "memory.min", "%" PRId64, 100 * MIB);
	put(web->container, "memory.high", "%" PRId64, 200 * MIB);
	start_agent(MEMORY_QOS("lsClass", "'minLimitPercent': 50, 'throttlingPercent': 80"));
	assert_memory(web->container, 50, 0, 200);
	put(web->container, "memory.high", "%" PRId64, 280 * MIB);
	settle();
	assert_memory(web->container, 50, 0, 260);
	stop_agent();
	start_agent("{}");
	assert_memory(web->container, 100, 0, 280);
	assert_no_notes(web->cgroup);
}

static void under_koordinator_what_koordlet_left_is_not_the_kubelets(void **state)
{
	struct fake_pod *web = add_service(WEB);

	put(web->container, "memory.high", "%" PRId64, 200 * MIB);
	start_agent("{}");
	set_nodeslo(MEMORY_QOS("lsClass", "'throttlingPercent': 50"));
	set_nodeslo(MEMORY_QOS("lsClass", "'throttlingPercent': 80"));
	assert_memory(web->container, 0, 0, 260);
	set_nodeslo("{}");
	assert_memory(web->container, 0, 0, 0);
}

static void services_cache_is_protected_while_batch_work_runs(void **state)
{
	struct fake_pod *web = add_service(WEB);

	set_memory(web->cgroup, 10, 22, 0);
	start_agent("{}");
	struct fake_pod *etl = add_batch_pod(.resources = ASKS_BATCH("500", "64Mi"));
	pass_seconds(1);
	assert_memory(web->container, 0, 100, 0);
	assert_memory(etl->container, 0, 0, 0);
	/* No more than it holds and a little, or the rest would be lent to batch pods. */
	assert_memory(KUBEPODS, 0, 40, 0);
	assert_memory(BEST_EFFORT, 0, 0, 0);
	remove_pod(etl);
	pass_seconds(1);
	assert_memory(web->container, 0, 0, 0);
	assert_memory(KUBEPODS, 0, 0, 0);
}

static void an_annotation_cannot_protect_or_free_batch_work(void **state)
{
	struct fake_pod *greedy =
		add_batch_pod(.resources = "{'requests': {'kubernetes.io/batch-memory': '200Mi'}}",
	                      .annotations = NOTED("koordinator.sh/memoryQOS",
	                                           "{\\'policy\\': \\'auto\\', \\'minLimitPercent\\': 100, "
	                                           "\\'throttlingPercent\\': 0}"));
	struct fake_pod *web = add_service(
		WEB, .annotations = NOTED("koordinator.sh/memoryQOS", "{\\'minLimitPercent\\': 100}"));
	struct fake_pod *typo = add_service(
		WEB, .annotations = NOTED("koordinator.sh/memoryQOS", "{\\'minLimitPercent\\': 900}"));

	start_agent("{}");
	assert_int_equal(number_at(web->container, "memory.min"), 0);
	set_nodeslo(MEMORY_QOS("beClass", "'throttlingPercent': 50"));
	assert_memory(greedy->container, 0, 0, 600);
	assert_int_equal(number_at(web->container, "memory.min"), 100 * MIB);
	assert_int_equal(number_at(typo->container, "memory.min"), 0);
	assert_int_equal(times_said(typo->uid, "minLimitPercent must be a whole number from 0 to 100"), 1);
}

static void memory_qos_on_v1_is_reported_as_unsupported(void **state)
{
	add_service(WEB);
	start_agent(MEMORY_QOS("lsClass", "'minLimitPercent': 50"));
	assert_control("memoryMin", "unsupported", "cgroup v2");
	assert_control("memoryProtection", "unsupported", "cgroup v2");
	assert_int_equal(fake.writes, 0);
}

static void a_dry_run_changes_nothing(void **state)
{
	struct fake_pod *web = add_service(WEB);

	put_host("proc/sys/vm/watermark_scale_factor", "10");
	rig.options.dry_run = true;
	start_agent("{resourceQOSStrategy: {lsClass: {memoryQOS: {enable: true, minLimitPercent: 50}}}, "
	            "cpuBurstStrategy: {policy: auto},"
	            " systemStrategy: {watermarkScaleFactor: 150}}");
	pass_seconds(2);
	assert_control("memoryMin", "inForce", "would be on 1 pod");
	assert_int_equal(fake.writes, 0);
	AUTO_FREE char *path = xasprintf("%s/proc/sys/vm/watermark_scale_factor", fake.dir);
	assert_string_equal(word_at(path), "10");
	assert_no_notes(web->cgroup);
	assert_no_notes(KUBEPODS);
}

static void the_pids_limit_shares_a_pool(void **state)
{
	static const int64_t cases[][5] = {
		/* capacity, used, percent, pods: limit */
		{ 4194304, 0, 25, 1, 1048576 }, { 4194304, 0, 25, 3, 262144 }, { 32768, 0, 25, 1, 8192 },
		{ 32768, 20000, 25, 50, 4096 }, { 32768, 25000, 25, 50, 128 }, { 1000, 0, 25, 8, 250 },
		{ 100, 100, 1, 110, 1 },        { 32768, 0, 0, 1, 0 },         { 0, 0, 25, 1, 0 },
	};

	for (size_t i = 0; i < ARRAY_LEN(cases); i++)
		assert_int_equal(batch_pids_limit(cases[i][0], cases[i][1], cases[i][2], cases[i][3]),
		                 cases[i][4]);
}

static void batch_pods_alone_get_a_pids_limit_and_never_a_looser_one(void **state)
{
	struct fake_pod *etl = add_batch_pod(), *small = add_batch_pod(), *web = add_service(WEB);

	put_host("proc/sys/kernel/pid_max", "4194304");
	put_host("proc/sys/kernel/threads-max", "80000");
	put(small->cgroup, "pids.max", "500");
	start_agent("{}");
	assert_int_equal(number_at(etl->cgroup, "pids.max"), 10000);
	assert_int_equal(number_at(small->cgroup, "pids.max"), 500);
	assert_int_equal(number_at(web->cgroup, "pids.max"), NO_LIMIT);
	reset_node();
	assert_int_equal(number_at(etl->cgroup, "pids.max"), NO_LIMIT);
	assert_int_equal(number_at(small->cgroup, "pids.max"), 500);
	assert_no_notes(etl->cgroup);
}

static const char *sysctl(const char *name)
{
	AUTO_FREE char *path = xasprintf("%s/proc/sys/vm/%s", fake.dir, name);

	return word_at(path);
}

static void sysctls_are_set_within_bounds_and_put_back(void **state)
{
	put_host("proc/sys/vm/min_free_kbytes", "4000");
	put_host("proc/sys/vm/watermark_scale_factor", "10");
	start_agent("{systemStrategy: {minFreeKbytesFactor: 200, watermarkScaleFactor: 150}}");
	assert_string_equal(sysctl("min_free_kbytes"), "20480");
	assert_string_equal(sysctl("watermark_scale_factor"), "150");
	set_nodeslo("{'systemStrategy': {'minFreeKbytesFactor': 5000}}");
	assert_control("systemStrategy", "failing", "minFreeKbytesFactor would make min_free_kbytes 512000");
	assert_string_equal(sysctl("min_free_kbytes"), "20480");
	assert_string_equal(sysctl("watermark_scale_factor"), "10");
	reset_node();
	assert_string_equal(sysctl("min_free_kbytes"), "4000");
	assert_no_notes(KUBEPODS);
}

static void a_bad_block_of_a_nodeslo_spoils_no_other(void **state)
{
	start_agent("{}");
	set_nodeslo("{'cpuBurstStrategy': {'policy': 'auto'}}");
	set_nodeslo("{'cpuBurstStrategy': {'policy': 'sometimes'}, 'systemStrategy': "
	            "{'totalNetworkBandwidth': '10G'},"
	            " 'resourceUsedThresholdWithBE': {'cpuSuppressThresholdPercent': 40}}");
	assert_true(config_store_failing(rig.agent.setup->config_store));
	assert_int_equal(rig.agent.context->config->qos.burst.policy, BURST_AUTO);
	assert_int_equal(rig.agent.context->config->qos.system.network_bandwidth, 10000000000);
	assert_int_equal(rig.agent.context->config->threshold.suppress_pct, 40);
}

static void host_applications_are_found_sampled_and_kept_off_pinned_cpus(void **state)
{
	static const char *const paths[] = {
		"host-latency-sensitive/nginx", "kubepods/besteffort/yarn/nm", "", "", "", ""
	};

	make_cgroup("host-latency-sensitive");
	make_cgroup(paths[0]);
	set_memory(paths[0], 30, 5, 0);
	add_pod_at((struct fake_pod){ ASKS("1", "64Mi", "1", "64Mi"), .qos = QOS_GUARANTEED,
	                              .labels = CLASS("LSR"),
	                              .annotations = NOTED(RESOURCE_STATUS_KEY, "{\\'cpuset\\': \\'3\\'}") },
	           NULL);
	start_agent("{}");
	set_nodeslo("{'hostApplications': [{'name': 'nginx', 'qos': 'LS', 'priority': 'koord-prod'},"
	            " {'name': 'yarn', 'qos': 'BE', 'cgroupPath': {'base': 'KubepodsBesteffort', "
	            "'parentDir': 'yarn/', 'relativePath': '/nm'}},"
	            " {'name': 'up', 'qos': 'LS', 'cgroupPath': {'parentDir': '../..'}},"
	            " {'name': 'pods', 'qos': 'LS', 'cgroupPath': {'base': 'Kubepods'}},"
	            " {'name': 'root', 'qos': 'LS', 'cgroupPath': {'base': 'CgroupRoot'}}, {'name': 'nginx', "
	            "'qos': 'LS'}]}");
	set_cpu_counter(paths[0], 250 * NS_PER_MS);
	pass_seconds(1);
	const struct host_app *apps = rig.seen->view.host_apps.at;
	for (size_t i = 0; i < ARRAY_LEN(paths); i++)
		assert_string_equal(apps[i].path, paths[i]);
	assert_int_equal(apps[0].used[AMOUNT_CPU], 250);
	assert_int_equal(apps[0].used[AMOUNT_MEMORY], 30 * MIB);
	assert_int_equal(apps[1].used[AMOUNT_MEMORY], UNSET);
	assert_string_equal(get(paths[0], "cpuset.cpus"), "0-2");
	assert_control("hostApplications", "failing", "must name a cgroup of its own");
	set_nodeslo("{}");
	assert_string_equal(get(paths[0], "cpuset.cpus"), "0-3");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_pids_limit_shares_a_pool),
		on_v1_and_v2(a_service_is_left_alone_by_default),
		cmocka_unit_test_setup_teardown(memory_qos_goes_by_class_and_adds_up, set_up_v2, tear_down),
		cmocka_unit_test_setup_teardown(the_kubelets_own_values_bound_ours_and_come_back, set_up_v2,
		                                tear_down),
		cmocka_unit_test_setup_teardown(under_koordinator_what_koordlet_left_is_not_the_kubelets,
		                                set_up_v2, tear_down),
		cmocka_unit_test_setup_teardown(services_cache_is_protected_while_batch_work_runs, set_up_v2,
		                                tear_down),
		cmocka_unit_test_setup_teardown(an_annotation_cannot_protect_or_free_batch_work, set_up_v2,
		                                tear_down),
		cmocka_unit_test_setup_teardown(memory_qos_on_v1_is_reported_as_unsupported, set_up_v1,
		                                tear_down),
		cmocka_unit_test_setup_teardown(a_dry_run_changes_nothing, set_up_v2, tear_down),
		on_v1_and_v2(batch_pods_alone_get_a_pids_limit_and_never_a_looser_one),
		cmocka_unit_test_setup_teardown(sysctls_are_set_within_bounds_and_put_back, set_up_v2,
		                                tear_down),
		cmocka_unit_test_setup_teardown(a_bad_block_of_a_nodeslo_spoils_no_other, set_up_v2,
		                                tear_down),
		on_v1_and_v2(host_applications_are_found_sampled_and_kept_off_pinned_cpus),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
