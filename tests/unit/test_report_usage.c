#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "agent/context.h"
#include "agent/koordinator/device.h"
#include "agent/koordinator/usage.h"
#include "base/timestamp.h"
#include "cpus.h"
#include "json_text.h"
#include "scratch.h"

#define MIB (INT64_C(1) << 20)
#define USAGE(cpu, memory) "{'resources':{'cpu':'" cpu "','memory':'" memory "'}}"

static struct rig {
	struct context context;
	struct node_view view;
	struct agent_options options;
	struct usage_history history;
	struct gpu_set gpus;
	struct node_pod pods[3];
	struct pod specs[3];
	json_t *status, *ignored;
} rig;

static void set_policy(const char *text)
{
	json_t *object = json_pack("{s{so}}", "spec", "metricCollectPolicy", json_of(text));
	struct usage_policy policy = usage_policy_of(object, rig.ignored);

	usage_history_set_policy(&rig.history, &policy);
	json_decref(object);
}

static int setup(void **state)
{
	static char *const names[] = { "web", "unsampled", "etl" };

	if (scratch_setup(state) < 0)
		return -1;
	rig = (struct rig){ .options = { .sysfs = *state, .procfs = *state }, .ignored = json_array() };
	rig.context = (struct context){ .options = &rig.options, .view = &rig.view };
	rig.view = (struct node_view){ .topology = machine_of(2, 2, 2, 1) };
	rig.view.sample = (struct node_sample){ .used = { 2000, 900 * MIB },
		                                .system = { 500, 100 * MIB },
		                                .with_cache_bytes = 1000 * MIB };
	for (int i = 0; i < 3; i++) {
		rig.specs[i] = (struct pod){ .namespace = "default",
			                     .name = names[i],
			                     .phase = POD_RUNNING,
			                     .qos = i ? KOORD_QOS_BE : KOORD_QOS_LS,
			                     .class = i ? KOORD_CLASS_BATCH : KOORD_CLASS_PROD };
		rig.pods[i] = (struct node_pod){ .uid = { (char)('a' + i) },
			                         .spec = &rig.specs[i],
			                         .used = { i == 1 ? UNSET : 750, 400 * MIB },
			                         .with_cache_bytes = 450 * MIB };
		map_put(&rig.view.pods.by_uid, str_of(rig.pods[i].uid), &rig.pods[i]);
	}
	set_policy("{}");
	return 0;
}

static int teardown(void **state)
{
	usage_history_clear(&rig.history);
	map_free(&rig.view.pods.by_uid);
	topology_clear(&rig.view.topology);
	gpu_set_clear(&rig.gpus);
	json_decref(rig.status);
	json_decref(rig.ignored);
	return scratch_teardown(state);
}

#define rig_test(name) cmocka_unit_test_setup_teardown(name, setup, teardown)

static void pass(int seconds)
{
	for (int i = 0; i < seconds; i++) {
		rig.view.sample.at_ns += NS_PER_S;
		usage_history_add(&rig.history, &rig.context, &rig.gpus);
	}
}

/* A part of the status, by a path such as "podsMetric/0/name"; NULL if there is none. */
static const json_t *status(const char *path)
{
	AUTO_BUF struct buf text = BUF(1 << 20);
	struct str rest = str_of(path), step;
	int64_t index;

	json_decref(rig.status);
	rig.status = usage_describe(&text, &rig.history, &rig.context, &rig.gpus, 0)
	                     ? json_loads(text.at, 0, NULL)
	                     : NULL;
	const json_t *value = rig.status;
	while (str_next(&rest, '/', &step))
		value = str_to_int(step, &index) ? json_array_get(value, (size_t)index)
		                                 : json_object_getn(value, step.at, step.len);
	return value;
}

static void means_of_the_node_the_system_and_each_sampled_pod(void **state)
{
	pass(10);
	rig.view.sample.used[AMOUNT_CPU] = 3000;
	pass(10);
	assert_json_is(status("nodeMetric/nodeUsage"), USAGE("2500m", "900Mi"));
	assert_json_is(status("nodeMetric/systemUsage"), USAGE("500m", "100Mi"));
	assert_json_is(
		status("podsMetric"),
		"[{'namespace':'default','name':'etl','priority':'koord-batch','qos':'BE','podUsage':" USAGE(
			"750m", "400Mi") "},"
					 "{'namespace':'default','name':'web','priority':'koord-prod','qos':'"
					 "LS','podUsage':" USAGE("750m", "400Mi") "}]");
}

static void unknown_usage_is_not_reported_as_zero(void **state)
{
	pass(10);
	rig.view.sample.used[AMOUNT_CPU] = UNSET;
	pass(100);
	assert_json_is(status("nodeMetric/nodeUsage"), USAGE("2", "900Mi"));
	pass(200);
	assert_null(status(""));
}

static void windows_fill_in_turn_and_survive_a_new_policy(void **state)
{
	for (int second = 1; second <= 300; second++) {
		rig.view.sample.used[AMOUNT_CPU] = second;
		pass(1);
	}
	assert_json_is(status("nodeMetric/aggregatedNodeUsages/0/usage/p95"), USAGE("285m", "900Mi"));
	assert_json_is(status("nodeMetric/aggregatedSystemUsages/0/usage/p50"), USAGE("500m", "100Mi"));
	assert_json_is(status("nodeMetric/aggregatedNodeUsages/2"),
	               "{'duration':'30m0s','usage':{'avg':{},'p50':{},'p90':{},'p95':{},'p99':{}}}");

	set_policy("{'nodeAggregatePolicy':{'durations':['90m','soon','300s','25h']}}");
	assert_int_equal(json_array_size(rig.ignored), 2);
	assert_json_is(status("nodeMetric/aggregatedNodeUsages/0/duration"), "'1h30m0s'");
	assert_json_is(status("nodeMetric/aggregatedNodeUsages/1/usage/p99"), USAGE("297m", "900Mi"));
	assert_null(status("nodeMetric/aggregatedNodeUsages/2"));
}

static void the_policy_has_floors_and_picks_the_kind_of_memory(void **state)
{
	set_policy("{'reportIntervalSeconds':1,'aggregateDurationSeconds':-5,'nodeMemoryCollectPolicy':'"
	           "usageWithPageCache'}");
	assert_int_equal(rig.history.policy.report_s, 30);
	assert_int_equal(rig.history.policy.mean_s, 60);
	pass(1);
	assert_json_is(status("nodeMetric/nodeUsage"), USAGE("2", "1000Mi"));
	assert_json_is(status("podsMetric/0/podUsage"), USAGE("750m", "450Mi"));
	set_policy("{'nodeMemoryCollectPolicy':'usageWithHotPageCache'}");
	assert_json_is(rig.ignored, "['NodeMetric nodeMemoryCollectPolicy usageWithHotPageCache']");
}

static void a_restart_does_not_replace_a_good_report_with_a_glance(void **state)
{
	json_t *written = json_of("{'status':{'updateTime':'1970-01-01T00:01:40Z'}}");

	pass(4);
	assert_false(usage_report_due(NULL, &rig.history, 1000));
	pass(1);
	assert_true(usage_report_due(NULL, &rig.history, 1000));
	assert_false(usage_report_due(written, &rig.history, 1000));
	pass(25);
	assert_false(usage_report_due(written, &rig.history, 159));
	assert_true(usage_report_due(written, &rig.history, 160));
	assert_true(usage_report_due(written, &rig.history, 99));
	json_decref(written);
}

static void a_pod_that_goes_takes_its_history_along(void **state)
{
	pass(1);
	map_remove(&rig.view.pods.by_uid, STR("a"));
	rig.view.pods.generation++;
	pass(1);
	assert_int_equal(rig.history.pods.len, 2);
	assert_null(status("podsMetric/1"));
}

static void gpu_use_goes_to_the_node_its_windows_and_the_pod(void **state)
{
	const char *card = "[{'type':'gpu','id':'u','minor':3,'health':false,'resources':{'" GPU_CORE
			   "':'80','" GPU_MEMORY "':'2Mi','" GPU_MEMORY_RATIO "':'25'}}]";

	gpu_set_remember(&rig.gpus, &(struct gpu){ .card = { .uuid = "u",
	                                                     .minor = 3,
	                                                     .memory_bytes = 8 * MIB,
	                                                     .used_bytes = 2 * MIB,
	                                                     .busy_pct = 80 } });
	*VEC_PUSH(&rig.gpus.uses) = (struct gpu_use){ "c", 0, MIB, GPU_UNKNOWN };
	pass(200);
	assert_json_is(status("nodeMetric/nodeUsage/devices"), card);
	assert_json_is(status("nodeMetric/aggregatedNodeUsages/0/usage/p90/devices"), card);
	assert_json_is(status("podsMetric/0/podUsage/devices/0/resources"),
	               "{'" GPU_MEMORY "':'1Mi','" GPU_MEMORY_RATIO "':'12'}");
	assert_null(status("podsMetric/1/podUsage/devices"));
}

static void each_numa_node_has_its_own_usage(void **state)
{
	const char *root = *state;
	AUTO_FD int memory = open(root, O_PATH | O_CLOEXEC);

	rig.view.cgroupfs = (struct cgroupfs){ .mode = CGROUP_V2, .fd[CTRL_MEMORY] = memory };
	rig.view.kubepods.path[QOS_GUARANTEED] = "kubepods";
	scratch_write("anon N0=9 N1=9\ninactive_anon N0=0 N1=1048576\nactive_anon N0=0 N1=2097152\n",
	              "%s/kubepods/memory.numa_stat", root);
	scratch_write("MemTotal: 8192 kB\nMemFree: 1024 kB\nActive(file): 0 kB\nInactive(file): 0 "
	              "kB\nSReclaimable: 0 kB\n",
	              "%s/devices/system/node/node1/meminfo", root);
	scratch_write("cpu 0\ncpu0 0 0 0 0 0 0 0\ncpu1 0 0 0 0 0 0 0\n", "%s/stat", root);
	pass(1);
	scratch_write("cpu 0\ncpu0 200 0 0 0 0 0 0\ncpu1 100 10 20 30 10 10 20 7\nintr 1\n", "%s/stat", root);
	pass(2);
	assert_json_is(status("nodeMetric/numaUsages"),
	               "[{'numaNodeID':1,'nodeUsage':" USAGE("800m", "7Mi") ",'systemUsage':" USAGE(
			       "200m", "4Mi") "}]");
}

static void host_applications_are_listed_and_leave_the_system(void **state)
{
	struct host_app apps[] = {
		{ { "yarn", KOORD_CLASS_BATCH, KOORD_QOS_BE }, .used = { 200, 30 * MIB } },
		{ { "unsampled" }, .used = { UNSET, UNSET } },
		{ { "nginx" }, .used = { 100, 10 * MIB } },
	};

	rig.view.host_apps.at = apps;
	rig.view.host_apps.len = ARRAY_LEN(apps);
	pass(10);
	assert_json_is(status("nodeMetric/systemUsage"), USAGE("200m", "60Mi"));
	assert_json_is(status("hostApplicationMetric/0"),
	               "{'name':'nginx','usage':" USAGE("100m", "10Mi") "}");
	assert_json_is(
		status("hostApplicationMetric/1"),
		"{'name':'yarn','priority':'koord-batch','qos':'BE','usage':" USAGE("200m", "30Mi") "}");
	assert_null(status("hostApplicationMetric/2"));

	rig.view.host_apps.len = 0;
	pass(1);
	assert_null(status("hostApplicationMetric"));
	assert_int_equal(rig.history.apps.len, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		rig_test(means_of_the_node_the_system_and_each_sampled_pod),
		rig_test(unknown_usage_is_not_reported_as_zero),
		rig_test(windows_fill_in_turn_and_survive_a_new_policy),
		rig_test(the_policy_has_floors_and_picks_the_kind_of_memory),
		rig_test(a_restart_does_not_replace_a_good_report_with_a_glance),
		rig_test(a_pod_that_goes_takes_its_history_along),
		rig_test(gpu_use_goes_to_the_node_its_windows_and_the_pod),
		rig_test(host_applications_are_listed_and_leave_the_system),
		rig_test(each_numa_node_has_its_own_usage),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
