/* Tests named koordinator_* take their figures from Koordinator's test tables (a7a1b76b, Apache-2.0). */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "agent/context.h"
#include "agent/koordinator/topology.h"
#include "config/koordlet.h"
#include "cpus.h"
#include "json_text.h"

#define ALLOCS "node.koordinator.sh/pod-cpu-allocs"
#define POLICY "kubelet.koordinator.sh/cpu-manager-policy"
#define SHARED_POOLS "node.koordinator.sh/cpu-shared-pools"
#define BE_POOLS "node.koordinator.sh/be-cpu-shared-pools"
#define RESERVATION "node.koordinator.sh/reservation"

/* Two sockets of two cores of two threads: NUMA node 0 has CPUs 0-1,4-5. */
static struct rig {
	struct context context;
	struct node_view view;
	struct agent_options options;
	struct config config;
	struct kubelet_config kubelet;
	json_t *object;
} rig;

static struct jv parsed(struct jv_parser *parser, const char *text)
{
	AUTO_FREE char *json = requoted(text);
	struct jv value;

	assert_int_equal(jv_parse(parser, str_of(json), &value, NULL), 0);
	return value;
}

static void set_node(const char *text)
{
	AUTO_JV_PARSER struct jv_parser *parser = jv_parser_new();
	AUTO_FREE char *whole =
		xasprintf("{'metadata':{'uid':'n',%s},'status':{'capacity':{'cpu':'8','memory':'16Gi'},"
	                  "'allocatable':{'cpu':'6500m','memory':'15Gi'}}}",
	                  text);
	struct err err;

	node_free(rig.view.node);
	assert_int_equal(node_parse(parsed(parser, whole), &rig.view.node, &err), 0);
}

static void add_pod(const char *uid, const char *name, const char *qos, const char *scheduled_cpus)
{
	AUTO_JV_PARSER struct jv_parser *parser = jv_parser_new();
	AUTO_FREE char *text = xasprintf(
		"{'metadata':{'namespace':'default','name':'%s','uid':'%s','labels':{'koordinator.sh/"
		"qosClass':'%s'},"
		"'annotations':{'scheduling.koordinator.sh/resource-status':'{\\'cpuset\\':\\'%s\\'}'}},"
		"'spec':{'containers':[{'name':'main','resources':{'requests':{'cpu':'2'}}}]}}",
		name, uid, qos, scheduled_cpus);
	struct node_pod *pod = xcalloc(1, sizeof(*pod));
	struct err err;

	assert_int_equal(pod_parse(parsed(parser, text), &pod->spec, &err), 0);
	str_copy(pod->uid, sizeof(pod->uid), str_of(uid));
	map_put(&rig.view.pods.by_uid, str_of(pod->uid), pod);
}

static void set_checkpoint(const char *policy, const char *entries)
{
	AUTO_FREE char *text = xasprintf("{'policyName':'%s','entries':{%s}}", policy, entries),
		       *json = requoted(text);
	struct err err;

	assert_int_equal(kubelet_cpus_parse(&rig.view.kubelet_cpus, json, strlen(json), &err), 0);
}

static int set_kubelet(const char *settings)
{
	AUTO_FREE char *text = xasprintf("{'kubeletconfig':%s}", settings), *json = requoted(text);
	struct err err;

	kubelet_config_clear(&rig.kubelet);
	return kubelet_config_parse(str_of(json), &rig.kubelet, &err);
}

static int setup(void **state)
{
	rig = (struct rig){ .object = json_object(), .config.has_nodeslo = true };
	rig.context = (struct context){ .options = &rig.options, .config = &rig.config, .view = &rig.view };
	rig.view = (struct node_view){ .topology = machine_of(2, 2, 4, 2) };
	set_node("'name':'n'");
	return 0;
}

static int teardown(void **state)
{
	struct node_pod *pod;

	MAP_EACH (pod, &rig.view.pods.by_uid) {
		pod_free(pod->spec);
		free(pod);
	}
	map_free(&rig.view.pods.by_uid);
	node_free(rig.view.node);
	topology_clear(&rig.view.topology);
	kubelet_cpus_clear(&rig.view.kubelet_cpus);
	kubelet_config_clear(&rig.kubelet);
	json_decref(rig.object);
	return 0;
}

#define rig_test(name) cmocka_unit_test_setup_teardown(name, setup, teardown)

static const json_t *described(const char *key)
{
	topology_describe(rig.object, &rig.context, rig.kubelet.cpu_policy[0] ? &rig.kubelet : NULL);
	return json_object_get(rig.object, key);
}

/* To the byte. "" for no annotation. */
static void assert_annotation(const char *key, const char *expected)
{
	AUTO_FREE char *text = requoted(expected);

	assert_string_equal(report_text(json_object_get(described("metadata"), "annotations"), key), text);
}

static void koordinator_25_containers_of_an_unknown_pod_are_joined(void **state)
{
	set_checkpoint("static", "'pod':{'container1':'1-2','container2':'2-3'}");
	assert_annotation(ALLOCS, "[{'uid':'pod','cpuset':'1-3','managedByKubelet':true}]");
}

static void koordinator_26_pods_that_it_manages_are_left_out(void **state)
{
	set_checkpoint("static",
	               "'pod':{'container1':'1-2','container2':'2-3'},'ls':{'c':'3-4'},'be':{'c':'4-5'},"
	               "'lsr':{'c':'5-6'},'lse':{'c':'6-7'}");
	add_pod("pod", "test-pod", "", "");
	add_pod("ls", "ls", "LS", "3-4");
	add_pod("be", "be", "BE", "");
	add_pod("lsr", "lsr", "LSR", "4-5");
	add_pod("lse", "lse", "LSE", "5-6");
	assert_annotation(ALLOCS, "[{'namespace':'default','name':'test-pod','uid':'pod','cpuset':'1-3','"
	                          "managedByKubelet':true}]");
	assert_annotation(SHARED_POOLS,
	                  "[{'socket':0,'node':0,'cpuset':'0'},{'socket':1,'node':1,'cpuset':'7'}]");
	assert_annotation(BE_POOLS,
	                  "[{'socket':0,'node':0,'cpuset':'0,4'},{'socket':1,'node':1,'cpuset':'7'}]");
}

static void alone_a_pod_cannot_claim_cpus_by_annotation(void **state)
{
	rig.config.has_nodeslo = false;
	set_checkpoint("static", "'p':{'c':'7'}");
	add_pod("p", "p", "LSE", "0-7");
	assert_annotation(
		ALLOCS,
		"[{'namespace':'default','name':'p','uid':'p','cpuset':'7','managedByKubelet':true}]");
	assert_annotation(
		BE_POOLS,
		"[{'socket':0,'node':0,'cpuset':'0-1,4-5'},{'socket':1,'node':1,'cpuset':'2-3,6'}]");
}

static void no_pins_is_published_and_unknown_pins_are_not(void **state)
{
	assert_annotation(ALLOCS, "");
	assert_annotation(SHARED_POOLS, "");
	set_checkpoint("static", "'p':{'c':'0-7'}");
	assert_annotation(SHARED_POOLS, "null");
	kubelet_cpus_clear(&rig.view.kubelet_cpus);
	assert_annotation(ALLOCS, "[{'uid':'p','cpuset':'0-7','managedByKubelet':true}]");
	set_checkpoint("static", "");
	assert_annotation(ALLOCS, "null");
}

static void the_policy_follows_the_kubelets_configuration(void **state)
{
	static const char *const cases[][3] = {
		{ "{}", "{'policy':'none'}", "['None']" },
		{ "{'cpuManagerPolicy':'none','reservedSystemCPUs':'0','topologyManagerPolicy':'best-effort'"
		  "}",
		  "{'policy':'none'}", "['BestEffortContainerLevel']" },
		{ "{'cpuManagerPolicy':'static','reservedSystemCPUs':'3,2','kubeReserved':{'cpu':'4'},"
		  "'topologyManagerPolicy':'restricted','topologyManagerScope':'pod'}",
		  "{'policy':'static','reservedCPUs':'2-3'}", "['RestrictedPodLevel']" },
		{ "{'cpuManagerPolicy':'static','kubeReserved':{'cpu':'1500m'},'systemReserved':{'cpu':'0.6'}"
		  ","
		  "'cpuManagerPolicyOptions':{'full-pcpus-only':'true'},'topologyManagerPolicy':'single-numa-"
		  "node'}",
		  "{'policy':'static','options':{'full-pcpus-only':'true'},'reservedCPUs':'0-1,4'}",
		  "['SingleNUMANodeContainerLevel']" },
	};

	for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
		assert_int_equal(set_kubelet(cases[i][0]), 0);
		assert_annotation(POLICY, cases[i][1]);
		assert_json_is(described("topologyPolicies"), cases[i][2]);
	}

	assert_true(set_kubelet("null") < 0);
	assert_true(set_kubelet("{'reservedSystemCPUs':'x'}") < 0);
	assert_true(set_kubelet("{'kubeReserved':{'cpu':'lots'}}") < 0);
	set_checkpoint("static", "");
	assert_annotation(POLICY, cases[3][1]);
	assert_json_is(described("topologyPolicies"), cases[3][2]);
	set_checkpoint("none", "");
	assert_annotation(POLICY, "{'policy':'none'}");
}

static void koordlet_can_be_told_to_ignore_the_kubelet(void **state)
{
	static const struct koordlet_options koordlet = { .kubelet_ignored = true };

	rig.options.koordlet = &koordlet;
	set_checkpoint("static", "'p':{'c':'7'}");
	assert_annotation(POLICY, "{}");
	assert_annotation(ALLOCS, "null");
}

static void reservations_leave_the_pools_and_a_bad_one_changes_nothing(void **state)
{
	const char *pools = "[{'socket':0,'node':0,'cpuset':'1,5'},{'socket':1,'node':1,'cpuset':'2-3,6'}]";
	const char *reservation = "{'resources':{'cpu':'1100m'},'reservedCPUs':'0,4'}";

	set_checkpoint("none", "");
	assert_annotation(RESERVATION, "{}");
	set_node("'annotations':{'" RESERVATION "':'{\\'resources\\':{\\'cpu\\':\\'1100m\\'}}',"
	         "'node.koordinator.sh/system-qos-resource':'{\\'cpuset\\':\\'7\\'}'}");
	assert_annotation(RESERVATION, reservation);
	assert_annotation("node.koordinator.sh/system-qos-resource", "{'cpuset':'7'}");
	assert_annotation(SHARED_POOLS, pools);
	set_node("'annotations':{'" RESERVATION "':'{'}");
	assert_annotation(RESERVATION, reservation);
	assert_annotation(BE_POOLS, pools);
}

static void the_machine_is_described(void **state)
{
	topology_clear(&rig.view.topology);
	rig.view.topology = machine_of(1, 1, 1, 2);
	str_copy(rig.view.topology.model, sizeof(rig.view.topology.model), STR("Xeon"));
	assert_annotation("node.koordinator.sh/cpu-basic-info",
	                  "{'cpuModel':'Xeon','hyperThreadEnabled':true}");
	assert_annotation(
		"node.koordinator.sh/cpu-topology",
		"{'detail':[{'id':0,'core':0,'socket':0,'node':0},{'id':1,'core':0,'socket':0,'node':0}]}");
}

#define AMOUNT(name, all, usable)                                                                            \
	"{'name':'" name "','capacity':'" all "','allocatable':'" usable "','available':'" usable "'}"

static void zones_keep_what_others_wrote(void **state)
{
	json_decref(rig.object);
	rig.object = json_of("{'zones':[{'name':'node-1','type':'Node','costs':[],'resources':[" AMOUNT(
		"kubernetes.io/batch-cpu", "3k",
		"3k") "]},{'name':'node-7','type':'Node'},{'name':'socket-0','type':'Socket'}]}");
	rig.view.topology.nodes[1].hugepages_1gi_bytes = INT64_C(2) << 30;
	set_node("'labels':{'node.koordinator.sh/enable-numa-reservation':'true'}");

	const json_t *zones = described("zones");
	assert_int_equal(json_array_size(zones), 3);
	assert_string_equal(report_text(json_array_get(zones, 0), "name"), "node-0");
	assert_json_is(
		json_array_get(zones, 1),
		"{'name':'node-1','type':'Node','costs':[],'resources':[" AMOUNT(
			"cpu", "4",
			"3250m") "," AMOUNT("hugepages-1Gi", "2Gi",
	                                    "2Gi") "," AMOUNT("hugepages-2Mi", "0",
	                                                      "0") "," AMOUNT("kubernetes.io/batch-cpu", "3k",
	                                                                      "3k") "," AMOUNT("memory",
	                                                                                       "6Gi",
	                                                                                       "5632Mi") "]"
													 "}");
	assert_string_equal(report_text(json_array_get(zones, 2), "name"), "socket-0");

	json_t *once = json_deep_copy(rig.object);
	described("zones");
	assert_true(json_equal(once, rig.object));
	json_decref(once);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		rig_test(koordinator_25_containers_of_an_unknown_pod_are_joined),
		rig_test(koordinator_26_pods_that_it_manages_are_left_out),
		rig_test(alone_a_pod_cannot_claim_cpus_by_annotation),
		rig_test(no_pins_is_published_and_unknown_pins_are_not),
		rig_test(the_policy_follows_the_kubelets_configuration),
		rig_test(koordlet_can_be_told_to_ignore_the_kubelet),
		rig_test(reservations_leave_the_pools_and_a_bad_one_changes_nothing),
		rig_test(the_machine_is_described),
		rig_test(zones_keep_what_others_wrote),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
