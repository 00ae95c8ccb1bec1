#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "fit_support.h"

#define ZONES NODE("a", "zone: x", 8) NODE("b", "zone: x", 4) NODE("c", "zone: z", 2)
#define TAINTED(name, key, effect)                                                                           \
	NODE_WITH(name, "", "cpu: 1, pods: 9", "taints: [{key: " key ", effect: " effect "}]")
#define NODES_WHERE(terms) "affinity: {nodeAffinity: {" REQUIRED ": {nodeSelectorTerms: [" terms "]}}}, "
#define PORT(port) "containers: [{ports: [{hostPort: 80, " port "}]}], "

static void room_is_counted_node_by_node(void **state)
{
	AUTO_BUF struct buf small = BUF(1 << 16);

	for (int i = 0; i < 10; i++)
		buf_printf(&small, NODE("n%d", "", 8), i, i);
	AUTO_CLUSTER struct cluster *ten = cluster_of(small.at);
	AUTO_CLUSTER struct cluster *two = cluster_of(NODE("a", "", 16) NODE("b", "", 16));
	assert_answer(ten, POD(ASKING("cpu: 12")), "0 | 10 nodes: insufficient cpu");
	assert_answer(two, POD(ASKING("cpu: 12")), "2 | 2 nodes: insufficient cpu");
	assert_answer(two, POD(ASKING("cpu: 8, memory: 32Gi")),
	              "4 | 2 nodes: insufficient cpu; 2 nodes: insufficient memory");
	assert_answer(two, POD(ASKING("x.io/gpu: 1")), "0 | 2 nodes: insufficient x.io/gpu");
	assert_answer(two, POD(ASKING("x.io/gpu: 0")), "220 | 2 nodes: insufficient pods");
}

static void a_full_node_hides_no_other(void **state)
{
	for (int full = 0; full < 3; full++) {
		AUTO_BUF struct buf objects = BUF(1 << 16);

		for (int node = 0; node < 3; node++) {
			for (int pod = (int[]){ 110, 20, 10 }[(node + full) % 3]; pod > 0; pod--)
				buf_printf(&objects, RUNNING("p%d-%d", "n%d", "", ""), node, pod, node);
			buf_printf(&objects, NODE("n%d", "", 1), node, node);
		}
		AUTO_CLUSTER struct cluster *cluster = cluster_of(objects.at);
		assert_answer(cluster, POD(ASKING("")), "190 | 3 nodes: insufficient pods");
	}
}

static void an_overcommitted_resource_stops_only_those_who_ask_for_it(void **state)
{
	AUTO_CLUSTER struct cluster *cluster = cluster_of(NODE("a", "", 2) RUNNING(
		"p", "a", "", ASKING("memory: 8Ei")) RUNNING("q", "a", "", ASKING("memory: 8Ei")));

	assert_answer(cluster, POD(ONE_CPU), "2 | 1 node: insufficient cpu");
	assert_answer(cluster, POD(ASKING("memory: 8Ei")), "0 | 1 node: insufficient memory");
}

static void taints_and_cordons_need_tolerations(void **state)
{
	AUTO_CLUSTER struct cluster *pools =
		cluster_of(TAINTED("a", "soft", "PreferNoSchedule") TAINTED("b", "ml", "NoSchedule")
	                           TAINTED("c", "db", "NoExecute") TAINTED("d", "db", "NoSchedule")
	                                   NODE_WITH("e", "", "cpu: 1, pods: 9", "unschedulable: true"));
	AUTO_CLUSTER struct cluster *lost =
		cluster_of(TAINTED("a", "node.kubernetes.io/unreachable", "NoExecute"));

	assert_answer(pools, POD(ONE_CPU "tolerations: [{key: ml}]"),
	              "2 | 2 nodes: untolerated taint (db); 2 nodes: insufficient cpu; 1 node: cordoned");
	assert_answer(pools, POD(ONE_CPU "tolerations: [{operator: Exists}]"),
	              "5 | 5 nodes: insufficient cpu");
	assert_answer(pools, POD(ONE_CPU "nodeName: b"),
	              "1 node-name | 3 nodes: not the named node (b); 1 node: untolerated taint (db); 1 "
	              "node: insufficient cpu");
	assert_answer(lost, POD(ONE_CPU), "1 | 1 node: insufficient cpu");
}

static void causes_beyond_counting_lose_only_their_detail(void **state)
{
	AUTO_BUF struct buf objects = BUF(1 << 20);
	AUTO_FIT struct fit fit = { 0 };
	int64_t nodes = 0;

	for (int i = 0; i < 400; i++)
		buf_printf(&objects, TAINTED("n%d", "k%d", "NoSchedule"), i, i, i);
	buf_puts(&objects, NODE("open", "", 3));
	AUTO_CLUSTER struct cluster *cluster = cluster_of(objects.at);
	AUTO_WORKLOAD struct workload workload = workload_of(POD(ONE_CPU));
	fit_count(cluster, &workload, &fit);
	for (size_t i = 0; i < fit.limit_count; i++)
		nodes += fit.limits[i].nodes;
	assert_int_equal(fit.replicas, 3);
	assert_int_equal(nodes, 401);
}

static void selectors_pick_nodes(void **state)
{
	AUTO_CLUSTER struct cluster *cluster =
		cluster_of(NODE("a", "gen: 3", 1) NODE("b", "gen: 10", 2) NODE("c", "", 4));

	assert_answer(cluster, POD(ONE_CPU "nodeSelector: {gen: 3}"),
	              "1 | 2 nodes: node selector; 1 node: insufficient cpu");
	assert_answer(cluster,
	              POD(ONE_CPU NODES_WHERE("{matchExpressions: [{key: gen, operator: Gt, values: [4]}]}")),
	              "2 | 2 nodes: node affinity; 1 node: insufficient cpu");
	assert_answer(
		cluster,
		POD(ONE_CPU NODES_WHERE("{matchExpressions: [{key: gen, operator: NotIn, values: [3]}]}")),
		"6 | 2 nodes: insufficient cpu; 1 node: node affinity");
	assert_answer(cluster,
	              POD(ONE_CPU NODES_WHERE(
			      "{}, {matchFields: [{key: metadata.name, operator: In, values: [c]}]}")),
	              "4 | 2 nodes: node affinity; 1 node: insufficient cpu");
	assert_answer(cluster,
	              POD(ONE_CPU NODES_WHERE("{matchExpressions: [{key: gen, operator: Lt, values: [x]}]}")),
	              "0 | 3 nodes: node affinity");
}

static void host_ports_clash_by_protocol_and_address(void **state)
{
	AUTO_CLUSTER struct cluster *cluster = cluster_of(
		ZONES RUNNING("p", "a", "", PORT("")) RUNNING("q", "b", "", PORT("hostIP: 10.0.0.1")));

	assert_answer(cluster, POD(PORT("")), "1 | 3 nodes: host port taken (80/TCP)");
	assert_answer(cluster, POD(PORT("hostIP: 10.0.0.2")), "2 | 3 nodes: host port taken (80/TCP)");
	assert_answer(cluster, POD(PORT("protocol: UDP")), "3 | 3 nodes: host port taken (80/UDP)");
	assert_answer(cluster, POD("hostNetwork: true, containers: [{ports: [{containerPort: 80}]}]"),
	              "1 | 3 nodes: host port taken (80/TCP)");
}

static void a_node_is_blamed_once_where_a_port_and_a_spread_meet(void **state)
{
	AUTO_CLUSTER struct cluster *cluster = cluster_of(ZONES NODE("d", "zone: x", 1));

	assert_answer(cluster, POD(PORT("") SPREAD(SKEW("zone", 1, ""))),
	              "3 | 3 nodes: topology spread (zone); 1 node: host port taken (80/TCP)");
}

static void anti_affinity_works_both_ways(void **state)
{
	AUTO_CLUSTER struct cluster *cluster =
		cluster_of(ZONES NODE("d", "", 3) RUNNING("db", "c", "app: db", ""));
	AUTO_CLUSTER struct cluster *guarded =
		cluster_of(ZONES RUNNING("db", "a", "", APART(TERM("zone", "web", ""))));
	AUTO_CLUSTER struct cluster *elsewhere =
		cluster_of(ZONES RUNNING("db", "a", "", APART(TERM("zone", "web", "namespaces: [other]"))));

	assert_answer(cluster, POD(ONE_CPU APART(TERM("host", "web", ""))),
	              "4 | 4 nodes: pod anti-affinity (host)");
	assert_answer(cluster, POD(ONE_CPU APART(TERM("zone", "web", ""))),
	              "5 | 3 nodes: pod anti-affinity (zone); 1 node: insufficient cpu");
	assert_answer(cluster, POD(ONE_CPU APART(TERM("zone", "db", ""))),
	              "15 | 3 nodes: insufficient cpu; 1 node: pod anti-affinity (zone)");
	assert_answer(guarded, POD(ONE_CPU),
	              "2 | 2 nodes: running pods' anti-affinity (zone); 1 node: insufficient cpu");
	assert_answer(elsewhere, POD(ONE_CPU), "14 | 3 nodes: insufficient cpu");
}

static void replicas_that_gather_depend_on_the_first(void **state)
{
	AUTO_CLUSTER struct cluster *uneven = cluster_of(ZONES);
	AUTO_CLUSTER struct cluster *even =
		cluster_of(NODE("a", "zone: x", 2) NODE("b", "zone: z", 2) NODE("c", "zone: w", 0));
	AUTO_CLUSTER struct cluster *begun = cluster_of(ZONES RUNNING("first", "c", "app: web", ""));

	assert_answer(uneven, POD(ONE_CPU NEAR(TERM("zone", "web", ""))),
	              "12 scheduling-order | 2 nodes: insufficient cpu; 1 node: pod affinity (zone)");
	assert_answer(even, POD(ONE_CPU NEAR(TERM("zone", "web", ""))),
	              "2 | 2 nodes: insufficient cpu; 1 node: pod affinity (zone)");
	assert_answer(begun, POD(ONE_CPU NEAR(TERM("zone", "web", ""))),
	              "2 | 2 nodes: pod affinity (zone); 1 node: insufficient cpu");
	assert_answer(uneven, POD(ONE_CPU NEAR(TERM("zone", "db", ""))), "0 | 3 nodes: pod affinity (zone)");
}

static void the_emptiest_domain_holds_a_spread_back(void **state)
{
	AUTO_CLUSTER struct cluster *cluster = cluster_of(ZONES);
	AUTO_CLUSTER struct cluster *tainted = cluster_of(
		ZONES NODE_WITH("d", "zone: w", "pods: 1", "taints: [{key: t, effect: NoSchedule}]"));

	assert_answer(cluster, POD(ONE_CPU SPREAD(SKEW("zone", 1, ""))),
	              "5 | 2 nodes: topology spread (zone); 1 node: insufficient cpu");
	assert_answer(cluster, POD(ONE_CPU SPREAD(SKEW("zone", 1, "minDomains: 3"))),
	              "2 | 3 nodes: topology spread (zone)");
	assert_answer(cluster, POD(ONE_CPU SPREAD(SKEW("rack", 1, ""))),
	              "0 | 3 nodes: topology spread (rack)");
	assert_answer(tainted, POD(ONE_CPU SPREAD(SKEW("zone", 1, ""))),
	              "2 | 3 nodes: topology spread (zone); 1 node: untolerated taint (t)");
	assert_answer(tainted, POD(ONE_CPU SPREAD(SKEW("zone", 1, "nodeTaintsPolicy: Honor"))),
	              "5 | 2 nodes: topology spread (zone); 1 node: untolerated taint (t); 1 node: "
	              "insufficient cpu");
}

static void labels_that_a_controller_chooses_are_not_guessed(void **state)
{
#define ROLLING(kind, key)                                                                                   \
	"{kind: " kind ", spec: {template: {metadata: {labels: {app: web}}, spec: {" ONE_CPU APART(          \
		TERM("host", "web", "matchLabelKeys: [" key "]")) "}}}}"
	AUTO_CLUSTER struct cluster *empty = cluster_of(ZONES);
	AUTO_CLUSTER struct cluster *running =
		cluster_of(ZONES RUNNING("p", "a", "app: web, pod-template-hash: abc", ""));

	assert_answer(empty, ROLLING("Deployment", "pod-template-hash"),
	              "3 | 3 nodes: pod anti-affinity (host)");
	assert_answer(running, ROLLING("Deployment", "pod-template-hash"),
	              "14 generated-labels | 3 nodes: insufficient cpu");
	assert_answer(empty, ROLLING("StatefulSet", "apps.kubernetes.io/pod-index"),
	              "14 generated-labels | 3 nodes: insufficient cpu");
}

static void what_cannot_be_counted_is_named(void **state)
{
	AUTO_CLUSTER struct cluster *cluster = cluster_of(NODE("a", "", 2));

	assert_answer(
		cluster,
		POD(ONE_CPU "volumes: [{emptyDir: {}}, {configMap: {}}], schedulerName: default-scheduler"),
		"2 | 1 node: insufficient cpu");
	assert_answer(cluster,
	              POD(ONE_CPU "volumes: [{persistentVolumeClaim: {}}], resourceClaims: [{name: gpu, "
	                          "resourceClaimTemplateName: t}]"),
	              "2 volumes resource-claims | 1 node: insufficient cpu");
	assert_answer(cluster, POD(ONE_CPU "schedulerName: volcano, schedulingGates: [{name: g}]"),
	              "2 other-scheduler scheduling-gates | 1 node: insufficient cpu");
	assert_answer(cluster,
	              "{kind: StatefulSet, spec: {volumeClaimTemplates: [{}], template: {spec: {" ONE_CPU
	              "}}}}",
	              "2 volumes | 1 node: insufficient cpu");
	assert_answer(cluster,
	              POD(ONE_CPU APART(TERM("host", "web", "namespaceSelector: {matchLabels: {team: a}}"))),
	              "2 namespaces | 1 node: insufficient cpu");
}

static void a_kind_that_may_not_be_listed_never_lowers_the_count(void **state)
{
	AUTO_CLUSTER struct cluster *cluster =
		cluster_of(NODE("a", "", 2) RUNNING("db", "a", "app: db", ONE_CPU));

	cluster_forbid(cluster, KIND_RESOURCE_QUOTA);
	cluster_forbid(cluster, KIND_RUNTIME_CLASS);
	assert_answer(cluster, POD(ONE_CPU), "1 resourcequotas | 1 node: insufficient cpu");
	cluster_list_end(cluster, KIND_RESOURCE_QUOTA);
	cluster_forbid(cluster, KIND_POD);
	assert_answer(cluster, POD(ONE_CPU NEAR(TERM("host", "db", ""))),
	              "2 pods | 1 node: insufficient cpu");

	AUTO_WORKLOAD struct workload workload = workload_of(POD(ONE_CPU));
	AUTO_FIT struct fit fit = { 0 };
	fit_count(cluster, &workload, &fit);
	json_auto_t *report = fit_cluster_json("c", &fit);
	assert_true(json_is_null(json_object_get(report, "pendingPods")));
	cluster_forbid(cluster, KIND_NODE);
	assert_answer(cluster, POD(ONE_CPU), "unknown | may not list nodes");
}

static void reserved_room_is_not_counted_twice(void **state)
{
	AUTO_CLUSTER struct cluster *cluster = cluster_of(NODE("a", "", 2) NODE("b", "", 2));
	AUTO_WORKLOAD struct workload workload = workload_of(POD(ONE_CPU));
	int64_t placed = 0;

	for (int i = 0; i < 20; i++)
		placed += fit_reserve(cluster, &workload, 1);
	assert_int_equal(placed, 4);
	assert_answer(cluster, POD(ONE_CPU), "0 | 2 nodes: insufficient cpu");
}

static void reserved_replicas_keep_their_rules(void **state)
{
	AUTO_CLUSTER struct cluster *spread = cluster_of(ZONES);
	AUTO_CLUSTER struct cluster *apart = cluster_of(ZONES);
	AUTO_WORKLOAD struct workload even = workload_of(POD(ONE_CPU SPREAD(SKEW("zone", 1, ""))));
	AUTO_WORKLOAD struct workload alone = workload_of(POD(ONE_CPU APART(TERM("host", "web", ""))));

	assert_int_equal(fit_reserve(spread, &even, 100), 5);
	assert_int_equal(fit_reserve(apart, &alone, 2), 2);
	assert_answer(apart, POD(ONE_CPU),
	              "2 | 2 nodes: running pods' anti-affinity (host); 1 node: insufficient cpu");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(room_is_counted_node_by_node),
		cmocka_unit_test(a_full_node_hides_no_other),
		cmocka_unit_test(an_overcommitted_resource_stops_only_those_who_ask_for_it),
		cmocka_unit_test(taints_and_cordons_need_tolerations),
		cmocka_unit_test(causes_beyond_counting_lose_only_their_detail),
		cmocka_unit_test(selectors_pick_nodes),
		cmocka_unit_test(host_ports_clash_by_protocol_and_address),
		cmocka_unit_test(a_node_is_blamed_once_where_a_port_and_a_spread_meet),
		cmocka_unit_test(anti_affinity_works_both_ways),
		cmocka_unit_test(replicas_that_gather_depend_on_the_first),
		cmocka_unit_test(the_emptiest_domain_holds_a_spread_back),
		cmocka_unit_test(labels_that_a_controller_chooses_are_not_guessed),
		cmocka_unit_test(what_cannot_be_counted_is_named),
		cmocka_unit_test(a_kind_that_may_not_be_listed_never_lowers_the_count),
		cmocka_unit_test(reserved_room_is_not_counted_twice),
		cmocka_unit_test(reserved_replicas_keep_their_rules),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
