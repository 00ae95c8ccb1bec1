/* The scheduler's CPU placements, CPU burst and normalization, through the whole agent. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "policy/burst.h"
#include "qos_rig.h"

#define WEB .resources = ASKS("500m", "100Mi", "1", "300Mi")
#define PLACED(json) .annotations = NOTED(RESOURCE_STATUS_KEY, json)
#define ON_CPUS(list) PLACED("{\\'cpuset\\': \\'" list "\\'}")
#define BURSTS(members) .annotations = NOTED("koordinator.sh/cpuBurst", "{" members "}")
#define add_pinned(class, cpus, ...)                                                                         \
	add_pod_at((struct fake_pod){ ASKS(cpus, "64Mi", cpus, "64Mi"), .qos = QOS_GUARANTEED,               \
	                              .labels = CLASS(class), __VA_ARGS__ },                                 \
	           NULL)

static void assert_cpus(const struct fake_pod *pod, const char *list)
{
	assert_string_equal(get(pod->container, "cpuset.cpus"), list);
}

static void annotate_node(const char *annotations)
{
	AUTO_JV_PARSER struct jv_parser *parser = jv_parser_new();
	AUTO_FREE char *text = xasprintf("{'metadata': {'uid': 'n', 'annotations': {%s}}}", annotations),
		       *json = requoted(text);
	struct jv object;
	struct err err;

	node_free(rig.seen->view.node);
	assert_int_equal(jv_parse(parser, str_of(json), &object, &err), 0);
	assert_int_equal(node_parse(object, &rig.seen->view.node, &err), 0);
	pass_seconds(1);
}

static void pinned_pods_have_their_cpus_and_the_others_share_the_rest(void **state)
{
	struct fake_pod *lse = add_pinned("LSE", "1", ON_CPUS("3")),
			*lsr = add_pinned("LSR", "1", ON_CPUS("2"));
	struct fake_pod *web = add_service(WEB), *etl = add_batch_pod();

	set_quota(lse, 100000);
	start_agent("{}");
	assert_cpus(lse, "0-3");
	set_nodeslo("{}");
	assert_cpus(lse, "3");
	assert_cpus(lsr, "2");
	assert_cpus(web, "0-1");
	assert_cpus(etl, "0-2");
	assert_int_equal(quota_us_of(lse->container), NO_LIMIT);
	assert_int_equal(quota_us_of(lse->cgroup), NO_LIMIT);

	put(lsr->container, "cpuset.cpus", "0-3");
	settle();
	assert_cpus(lsr, "2");
	remove_pod(lsr);
	assert_cpus(web, "0-2");

	reset_node();
	assert_cpus(lse, "0-3");
	assert_cpus(web, "0-3");
	assert_cpus(etl, "0-3");
	assert_int_equal(quota_us_of(lse->container), 100000);
	assert_no_notes(lse->container);
	assert_no_notes(web->cgroup);
}

static void a_placement_that_an_author_could_gain_by_is_refused(void **state)
{
	struct fake_pod *first = add_pinned("LSR", "1", ON_CPUS("3"));
	const struct {
		struct fake_pod *pod;
		const char *why;
	} cases[] = {
		{ add_pinned("LSE", "1", ON_CPUS("0-2")), "it names 3 CPUs, and the pod requests 1000m" },
		{ add_pinned("LSR", "1", ON_CPUS("3")), "an earlier pod has CPU 3" },
		{ add_pinned("LSR", "1", ON_CPUS("0")), "CPU 0 is reserved" },
		{ add_pinned("LSR", "1", ON_CPUS("77")), "none of CPUs 77 is online" },
		{ add_pinned("LSR", "1", ON_CPUS("one")), "cpuset: " },
		{ add_pinned("LSR", "1", PLACED("[")), "not a JSON object" },
		{ add_pinned("LSR", "1", PLACED("{\\'cpuset\\': 1}")), "must be text" },
	};
	struct fake_pod *etl = add_batch_pod(.resources = "{'requests': {'cpu': '1'}}", ON_CPUS("1"));

	for (size_t i = 0; i < ARRAY_LEN(cases); i++)
		set_quota(cases[i].pod, 100000);
	start_agent("{}");
	annotate_node(NOTED("node.koordinator.sh/reservation", "{\\'reservedCPUs\\': \\'0\\'}"));
	set_nodeslo("{}");
	pass_seconds(2);
	assert_cpus(first, "3");
	assert_cpus(etl, "1-3");
	for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
		assert_int_equal(times_said(cases[i].pod->uid, cases[i].why), 1);
		assert_cpus(cases[i].pod, "1-2");
		assert_int_equal(quota_us_of(cases[i].pod->container), 100000);
	}
}

static void a_pod_placed_by_numa_node_shares_that_nodes_cpus(void **state)
{
#define ON_NODE_1                                                                                            \
	PLACED("{\\'numaNodeResources\\': [{\\'node\\': 1, \\'resources\\': {\\'cpu\\': \\'500m\\'}}]}")
	struct fake_pod *near = add_service(WEB, ON_NODE_1), *etl = add_batch_pod(ON_NODE_1);
	struct fake_pod *memory_only =
		add_service(WEB, PLACED("{\\'numaNodeResources\\': [{\\'node\\': 1, \\'resources\\': "
	                                "{\\'memory\\': \\'1Gi\\'}}]}"));

	add_pinned("LSR", "1", ON_CPUS("3"));
	for (int node = 0; node < 2; node++) {
		scratch_write(node ? "2-3" : "0-1", "%s/sys/devices/system/node/node%d/cpulist", fake.dir,
		              node);
		scratch_write("Node 0 MemTotal: 512000 kB\n", "%s/sys/devices/system/node/node%d/meminfo",
		              fake.dir, node);
	}
	put_host("sys/devices/system/node/online", "0-1");
	start_agent("{gleaner: {trustAnnotations: true}}");
	assert_cpus(near, "2");
	assert_cpus(memory_only, "0-2");
	assert_cpus(etl, "0-3");
	stop_agent();
	start_agent("{gleaner: {trustAnnotations: true, features: {BECPUManager: true}}}");
	assert_cpus(etl, "2-3");
}

static void the_kubelets_pins_stay_and_koordlets_leftovers_go(void **state)
{
	struct fake_pod *pinned =
		add_pod_at((struct fake_pod){ ASKS("1", "64Mi", "1", "64Mi"), .qos = QOS_GUARANTEED }, NULL);
	struct fake_pod *web = add_service(WEB);
	AUTO_FREE char *checkpoint = xasprintf("{\"policyName\": \"static\", \"defaultCpuSet\": \"0-2\", "
	                                       "\"entries\": {\"%s\": {\"main\": \"3\"}}}",
	                                       pinned->uid);

	put_host("kubelet/cpu_manager_state", checkpoint);
	put(pinned->container, "cpuset.cpus", "3");
	put(web->container, "cpuset.cpus", "0");
	start_agent("{}");
	assert_cpus(web, "0");
	stop_agent();
	rig.options.dry_run = true;
	start_agent("{}");
	set_nodeslo("{}");
	rig.agent.setup->writer.dry_run = false;
	pass_seconds(2);
	assert_cpus(web, "0-2");
	add_pinned("LSR", "1", ON_CPUS("2"));
	assert_cpus(web, "0-1");
	assert_cpus(pinned, "3");
}

static void during_an_outage_placements_stay(void **state)
{
	struct fake_pod *lsr = add_pinned("LSR", "1", ON_CPUS("2")), *web = add_service(WEB);

	start_agent("{gleaner: {trustAnnotations: true}}");
	stop_agent();
	rig.n_pods = 0;
	start_agent("{gleaner: {trustAnnotations: true}}");
	rig.seen->view.pods_live = false;
	pass_seconds(3);
	assert_cpus(lsr, "2");
	assert_cpus(web, "0-1,3");
}

static int64_t burst_us_of(const char *cgroup)
{
	return number_at(cgroup, by_version("cpu.cfs_burst_us", "cpu.max.burst"));
}

static void pass_throttled(const struct fake_pod *pod, int seconds)
{
	static int64_t total;

	for (int i = 0; i < seconds; i++) {
		total += 1000;
		put(pod->container, "cpu.stat",
		    "usage_usec %" PRId64 "\nthrottled_usec %" PRId64 "\nthrottled_time %" PRId64 "\n", total,
		    total, total);
		pass_seconds(1);
	}
}

static void a_throttled_service_is_raised_while_the_node_has_room(void **state)
{
	struct fake_pod *web = add_service(
		WEB, .mcpu = 1000, BURSTS("\\'policy\\': \\'auto\\', \\'cfsQuotaBurstPercent\\': 900"));
	struct fake_pod *plain = add_service(WEB);

	set_quota(web, 100000);
	set_quota(plain, 100000);
	start_agent("{}");
	pass_throttled(web, 3);
	assert_int_equal(burst_us_of(web->container), 100000);
	assert_int_equal(burst_us_of(plain->container), 0);
	assert_int_equal(quota_us_of(web->container), 100000);
	assert_int_equal(times_said(web->uid, "this node raises no quota"), 1);

	set_nodeslo("{}");
	pass_throttled(web, 1);
	assert_int_equal(quota_us_of(web->container), 120000);
	pass_throttled(web, 10);
	assert_int_equal(quota_us_of(web->container), 300000);
	assert_int_equal(quota_us_of(web->cgroup), 300000);
	rig.system_mcpu = 1000;
	pass_throttled(web, 1);
	assert_int_equal(quota_us_of(web->cgroup), 240000);

	reset_node();
	assert_int_equal(quota_us_of(web->container), 100000);
	assert_int_equal(quota_us_of(web->cgroup), 100000);
	assert_int_equal(burst_us_of(web->cgroup), 0);
}

static void a_burst_ends_with_its_allowance_and_rest_earns_it_back(void **state)
{
	const struct burst_settings settings = { BURST_QUOTA, 1000, 300, 20 };
	struct burst_input busy = { 1000, 2000, true, POOL_IDLE }, resting = { 1000, 0, false, POOL_IDLE };
	struct burst burst = { 0 };

	for (int second = 0; second < 9; second++)
		burst_step(&burst, &settings, &busy);
	assert_int_equal(burst.raised_mcpu, 2000);
	for (int second = 0; second < 5; second++)
		burst_step(&burst, &settings, &busy);
	assert_int_equal(burst.raised_mcpu, 0);
	for (int second = 0; second < 6; second++)
		burst_step(&burst, &settings, &resting);
	burst_step(&burst, &settings, &busy);
	assert_int_equal(burst.raised_mcpu, 200);
	for (busy.load = POOL_UNKNOWN, busy.used_mcpu = 1000; busy.load <= POOL_NEAR_THRESHOLD;
	     busy.load += POOL_NEAR_THRESHOLD)
		burst_step(&burst, &settings, &busy);
	assert_int_equal(burst.raised_mcpu, 200);
	assert_int_equal(burst_within((struct burst_settings){ .period_s = -1 }, &settings).period_s, 20);
}

static void quotas_are_divided_by_the_normalization_ratio(void **state)
{
	struct fake_pod *web = add_service(WEB), *unlimited = add_service(WEB), *lsr = add_pinned("LSR", "1");
	struct fake_pod *etl = add_batch_pod(.resources = ASKS_BATCH("500", "64Mi"));

	set_quota(web, 100000);
	set_quota(lsr, 100000);
	start_agent("{}");
	annotate_node("'node.koordinator.sh/cpu-normalization-ratio': '1.25'");
	assert_int_equal(quota_us_of(web->container), 80000);
	/* On v1 the runtime must still be able to give a restarted container its whole limit. */
	assert_int_equal(quota_us_of(web->cgroup), fake.v2 ? 80000 : 100000);
	assert_int_equal(quota_us_of(etl->container), 40000);
	assert_int_equal(quota_us_of(lsr->container), 100000);
	/* A kubelet with cpuCFSQuota off has set none. */
	assert_int_equal(quota_us_of(unlimited->container), NO_LIMIT);
	annotate_node("");
	assert_int_equal(quota_us_of(web->container), 100000);
	assert_int_equal(quota_us_of(etl->container), 50000);
	assert_int_equal(quota_us_of(unlimited->container), NO_LIMIT);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_burst_ends_with_its_allowance_and_rest_earns_it_back),
		on_v1_and_v2(pinned_pods_have_their_cpus_and_the_others_share_the_rest),
		cmocka_unit_test_setup_teardown(a_placement_that_an_author_could_gain_by_is_refused,
		                                set_up_v1, tear_down),
		cmocka_unit_test_setup_teardown(a_pod_placed_by_numa_node_shares_that_nodes_cpus, set_up_v2,
		                                tear_down),
		cmocka_unit_test_setup_teardown(the_kubelets_pins_stay_and_koordlets_leftovers_go, set_up_v1,
		                                tear_down),
		cmocka_unit_test_setup_teardown(during_an_outage_placements_stay, set_up_v1, tear_down),
		on_v1_and_v2(a_throttled_service_is_raised_while_the_node_has_room),
		on_v1_and_v2(quotas_are_divided_by_the_normalization_ratio),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
