/* What Kubernetes has gained since the lab's version, and what it may yet gain. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "fit_examples.h"
#include "model/known_fields.h"

#define NODE_OF(name, spec, status)                                                                          \
	"{kind: Node, metadata: {name: " name ", labels: {host: " name "}}, spec: {" spec "}, "              \
	"status: {allocatable: {cpu: 8, memory: 8Gi, pods: 110}, " status "}},"
#define KUBELET(minor) "nodeInfo: {kubeletVersion: v1." #minor ".2-vendor.1}, "
#define BOUND(node, spec, status)                                                                            \
	"{kind: Pod, metadata: {name: old}, spec: {nodeName: " node ", " spec "}, status: {" status "}},"
#define BY_CPU(count) #count " | 1 node: insufficient cpu"
#define PLAIN NODE_OF("a", "", "")

static void gt_and_lt_compare_the_taints_number(void **state)
{
#define TAINTED(value, status)                                                                               \
	NODE_OF("a", "taints: [{key: sla, value: '" value "', effect: NoSchedule}]", status)
#define TOLERATING(op, value) POD(ONE_CPU "tolerations: [{key: sla, operator: " op ", value: '" value "'}]")
#define KEPT_OFF "0 | 1 node: untolerated taint (sla)"
	static const struct example examples[] = {
		{ TAINTED("950", ""), TOLERATING("Gt", "900"), BY_CPU(8) },
		{ TAINTED("950", ""), TOLERATING("Gt", "950"), KEPT_OFF },
		{ TAINTED("950", ""), TOLERATING("Lt", "950"), KEPT_OFF },
		{ TAINTED("950", KUBELET(35)), TOLERATING("Lt", "1000"), BY_CPU(8) },
		{ TAINTED("0", ""), TOLERATING("Gt", "-1"), BY_CPU(8) },
		{ TAINTED("0950", ""), TOLERATING("Gt", "900"), KEPT_OFF },
		{ TAINTED("high", ""), TOLERATING("Lt", "900"), KEPT_OFF },
		{ TAINTED("", ""), TOLERATING("Lt", "900"), KEPT_OFF },
		{ TAINTED("9223372036854775808", ""), TOLERATING("Gt", "1"), KEPT_OFF },
		{ TAINTED("950", KUBELET(34)), TOLERATING("Gt", "900"),
		  "8 kubernetes-version | 1 node: insufficient cpu" },
		{ TAINTED("950", ""), TOLERATING("SemverGt", "1.2.3"),
		  "8 unknown-fields | 1 node: insufficient cpu" },
	};

	check_examples(examples, ARRAY_LEN(examples));
}

static void a_slip_in_an_operator_is_an_error(void **state)
{
	for (const char *const *op =
	             (const char *const[]){ "Equals", "exists", "Exist", "Eqaul", "NotIn", NULL };
	     *op; op++) {
		AUTO_JV_PARSER struct jv_parser *parser = jv_parser_new();
		AUTO_FREE char *yaml = xasprintf(TOLERATING("%s", "1"), *op);
		struct workload workload;
		struct err err;

		assert_int_equal(workload_parse(jv_of_yaml(parser, yaml), NULL, &workload, &err), -EINVAL);
		assert_non_null(strstr(err.text, "is not one of Equal, Exists, Gt, Lt"));
	}
}

static void a_node_must_declare_the_features_that_a_pod_needs(void **state)
{
#define DECLARING(feature) NODE_OF("a", "", "declaredFeatures: [Other, " feature "]")
#define WITH(fields) POD("containers: [{name: c, resources: {requests: {cpu: 1}}, " fields "}]")
#define RESTARTING(action) WITH("restartPolicyRules: [{action: " action "}]")
#define HOST_NETWORK POD(ONE_CPU "hostNetwork: true, hostUsers: false")
#define MOUNTING WITH("volumeMounts: [{name: v, bindMountOptions: [noexec]}]")
#define LACKING(feature) "0 | 1 node: undeclared feature (" feature ")"
	static const struct example examples[] = {
		{ DECLARING("RestartAllContainersOnContainerExits"), RESTARTING("RestartAllContainers"),
		  BY_CPU(8) },
		{ DECLARING(""), RESTARTING("RestartAllContainers"),
		  LACKING("RestartAllContainersOnContainerExits") },
		{ DECLARING(""), RESTARTING("Restart"), BY_CPU(8) },
		{ DECLARING(""), RESTARTING("Hibernate"), "8 unknown-fields | 1 node: insufficient cpu" },
		{ DECLARING("UserNamespacesHostNetworkSupport"), HOST_NETWORK, BY_CPU(8) },
		{ DECLARING(""), HOST_NETWORK, LACKING("UserNamespacesHostNetworkSupport") },
		{ DECLARING(""), POD(ONE_CPU "hostUsers: false"), BY_CPU(8) },
		{ DECLARING("VolumeBindMountOptions"), MOUNTING, BY_CPU(8) },
		{ NODE_OF("a", "", KUBELET(37)), MOUNTING, LACKING("VolumeBindMountOptions") },
		{ NODE_OF("a", "", KUBELET(35)), MOUNTING, "8 node-features | 1 node: insufficient cpu" },
	};

	check_examples(examples, ARRAY_LEN(examples));
}

#define HOLDING(running, granted)                                                                            \
	"resources: {requests: {cpu: " #running "}}, allocatedResources: {cpu: " #granted "}, "
#define INFEASIBLE "conditions: [{type: PodResizePending, reason: Infeasible}], "

static void a_pod_level_resize_holds_the_most(void **state)
{
#define POD_LEVEL(cpu) ONE_CPU "resources: {requests: {cpu: " #cpu "}}"
#define IN_BOTH(pod, count)                                                                                  \
	{ NODE_OF("a", "", KUBELET(36)) pod, POD(ONE_CPU), BY_CPU(count) },                                  \
	{                                                                                                    \
		NODE_OF("a", "", KUBELET(37)) pod, POD(ONE_CPU), BY_CPU(count)                               \
	}
	static const struct example examples[] = {
		IN_BOTH(BOUND("a", POD_LEVEL(2), HOLDING(5, 2)), 3),
		IN_BOTH(BOUND("a", POD_LEVEL(2), HOLDING(2, 6)), 2),
		IN_BOTH(BOUND("a", POD_LEVEL(7), HOLDING(2, 2)), 1),
		IN_BOTH(BOUND("a", POD_LEVEL(64), HOLDING(2, 2) INFEASIBLE), 6),
		IN_BOTH(BOUND("a", ONE_CPU, HOLDING(1, 1)), 7),
		IN_BOTH(BOUND("a", ONE_CPU, "nodeAllocatableResourceClaimStatuses: [{resources: {cpu: 2}}]"),
		        5),
		IN_BOTH(BOUND("a", ONE_CPU,
		              "nodeAllocatableResourceClaimStatuses: [{containers: [c, d], mapping: [{name: "
		              "cpu, quantity: '2'}],"
		              " overhead: [{name: cpu, perPod: '1', perContainer: 500m}]}]"),
		        3),
	};

	check_examples(examples, ARRAY_LEN(examples));
}

static void the_newest_kubelet_says_which_rules_hold(void **state)
{
#define SWAPPING                                                                                             \
	BOUND("a",                                                                                           \
	      "containers: [{name: c, resources: {requests: {cpu: 1}}}, {name: d, resources: {requests: "    \
	      "{cpu: 3}}}]",                                                                                 \
	      "containerStatuses: [{name: c, " HOLDING(3, 1) "}, {name: d, " HOLDING(1, 3) "}]")
#define DEFAULTING                                                                                           \
	"{kind: LimitRange, metadata: {name: r}, spec: {limits: [{type: Container, defaultRequest: {cpu: "   \
	"1}}]}},"
#define POD_LIMIT POD("containers: [{name: c}], resources: {limits: {cpu: 4}}")
	static const struct example examples[] = {
		{ NODE_OF("a", "", KUBELET(36)) SWAPPING, POD(ONE_CPU), BY_CPU(2) },
		{ SWAPPING NODE_OF("a", "", KUBELET(37)), POD(ONE_CPU), BY_CPU(4) },
		{ NODE_OF("a", "", KUBELET(36)) BOUND("a", ONE_CPU, HOLDING(3, 1)), POD(ONE_CPU), BY_CPU(7) },
		{ NODE_OF("a", "", KUBELET(37)) BOUND("a", ONE_CPU, HOLDING(3, 1)), POD(ONE_CPU), BY_CPU(5) },
		{ NODE_OF("a", "", KUBELET(36)) DEFAULTING, POD_LIMIT, BY_CPU(2) },
		{ NODE_OF("a", "", KUBELET(37)) DEFAULTING, POD_LIMIT, BY_CPU(8) },
	};

	check_examples(examples, ARRAY_LEN(examples));
}

static void pod_groups_and_labels_from_the_node_give_upper_bounds(void **state)
{
	static const struct example examples[] = {
		{ PLAIN, POD(ONE_CPU "schedulingGroup: {podGroupName: g}"),
		  "8 pod-group | 1 node: insufficient cpu" },
		{ PLAIN, POD(ONE_CPU "workloadRef: {name: w, podGroup: g}"),
		  "8 pod-group | 1 node: insufficient cpu" },
		{ PLAIN BOUND("a", ONE_CPU "schedulingGroup: {podGroupName: g}", ""), POD(ONE_CPU),
		  BY_CPU(7) },
		{ PLAIN,
		  POD(ONE_CPU APART("{topologyKey: host, labelSelector: {matchLabels: "
		                    "{topology.kubernetes.io/zone: x}}}")),
		  "8 generated-labels | 1 node: insufficient cpu" },
	};

	check_examples(examples, ARRAY_LEN(examples));
}

#define UNKNOWN(who, path) who " has a field that Gleaner does not know: " path

static void an_unknown_field_lowers_the_answers_that_it_could_change(void **state)
{
#define OTHER NODE_OF("b", "", "")
#define ON_B POD(ONE_CPU "nodeSelector: {host: b}")
#define PODS_QUOTA(pods)                                                                                     \
	"{kind: ResourceQuota, metadata: {name: q}, status: {hard: {pods: " #pods "}, used: {pods: 0}}},"
	static const struct example examples[] = {
		{ PLAIN, POD(ONE_CPU "future: false"), UNKNOWN("the pod", "spec.future") },
		{ PLAIN, POD(ONE_CPU "future: null, others: []"), "" },
		{ PLAIN, WITH("securityContext: {future: 1}"),
		  UNKNOWN("the pod", "spec.containers[].securityContext.future") },
		{ PLAIN, POD(ONE_CPU "volumes: [{name: v, tape: {}}]"),
		  UNKNOWN("the pod", "spec.volumes[].tape") },
		{ PLAIN, POD(ONE_CPU SPREAD(SKEW("host", 1, "maxDomains: 2"))),
		  UNKNOWN("the pod", "spec.topologySpreadConstraints[].maxDomains") },
		{ PLAIN, POD(ONE_CPU "\"\\e[2J\": 1"), UNKNOWN("the pod", "spec.?[2J") },
		{ PLAIN, WITH("env: [{name: a, future: 1}]"), "" },

		{ NODE_OF("a", "future: 1", "") OTHER, POD(ONE_CPU), UNKNOWN("node a", "spec.future") },
		{ NODE_OF("a", "", "future: 1") OTHER, POD(ONE_CPU), UNKNOWN("node a", "status.future") },
		{ NODE_OF("a", "taints: [{key: k, effect: DrainFirst}]", ""), POD(ONE_CPU),
		  UNKNOWN("node a", "spec.taints[].effect: DrainFirst") },
		{ NODE_OF("a", "taints: [{key: k, effect: NoSchedule, until: x}]", ""), POD(ONE_CPU),
		  UNKNOWN("node a", "spec.taints[].until") },
		{ NODE_OF("a", "future: 1", "") OTHER, ON_B, "" },
		{ NODE_OF("a", "future: 1, unschedulable: true", "") OTHER, POD(ONE_CPU), "" },
		{ NODE_OF("a", "future: 1", "") OTHER, POD(ASKING("cpu: 9")), "" },
		{ NODE_OF("a", "future: 1", "") OTHER PODS_QUOTA(8), POD(ONE_CPU), "" },
		{ NODE_OF("a", "future: 1", "") OTHER PODS_QUOTA(9), POD(ONE_CPU),
		  UNKNOWN("node a", "spec.future") },

		{ PLAIN OTHER BOUND("a", ONE_CPU, "future: 1"), POD(ONE_CPU),
		  UNKNOWN("a pod on node a", "status.future") },
		{ PLAIN OTHER BOUND("a", ONE_CPU "future: 1", ""), ON_B, "" },
		{ PLAIN OTHER BOUND("a", ONE_CPU "future: 1", "phase: Succeeded"), POD(ONE_CPU), "" },
		{ PLAIN OTHER BOUND("null", ONE_CPU "future: 1", ""), POD(ONE_CPU), "" },
		{ PLAIN OTHER BOUND("null", ONE_CPU "future: 1", "nominatedNodeName: a"), POD(ONE_CPU),
		  UNKNOWN("a pod that is nominated to node a", "spec.future") },
		{ PLAIN OTHER BOUND("a", ONE_CPU "tolerations: [{key: k, future: 1}]", ""), POD(ONE_CPU),
		  "" },
		{ PLAIN OTHER BOUND("a", ONE_CPU "affinity: {rackAffinity: {}}", ""), ON_B,
		  UNKNOWN("a pod on node a", "spec.affinity.rackAffinity") },
	};

	for (size_t i = 0; i < ARRAY_LEN(examples); i++) {
		AUTO_CLUSTER struct cluster *cluster = cluster_of(examples[i].objects);
		AUTO_WORKLOAD struct workload workload = workload_of(examples[i].workload);
		AUTO_FIT struct fit fit = { 0 };

		fit_count(cluster, &workload, &fit);
		assert_string_equal(fit.uncounted_details.count ? fit.uncounted_details.items[0] : "",
		                    examples[i].answer);
		assert_int_equal(fit.accuracy, *examples[i].answer ? FIT_UPPER_BOUND : FIT_EXACT);
		assert_int_equal(strings_contain(&fit.uncounted, "unknown-fields"), *examples[i].answer != 0);
	}
}

static void put_every_field(struct buf *json, enum shape shape)
{
	buf_putc(json, '{');
	for (const struct known_field *field = known_fields[shape]; field && field->name; field++) {
		buf_printf(json, "%s\"%s\":", field == known_fields[shape] ? "" : ",", field->name);
		put_every_field(json, field->inner);
	}
	buf_putc(json, '}');
}

static void every_field_in_the_lists_is_found(void **state)
{
	AUTO_JV_PARSER struct jv_parser *parser = jv_parser_new();
	AUTO_BUF struct buf pod = BUF(1 << 20);
	AUTO_BUF struct buf node = BUF(1 << 20);
	AUTO_ARENA struct arena arena = { 0 };
	struct strings paths = { 0 };

	put_every_field(&pod, SHAPE_POD);
	put_every_field(&node, SHAPE_NODE);
	unknown_in_template(&arena, jv_of_yaml(parser, buf_cstr(&pod)), &paths);
	unknown_in_bound_pod(&arena, jv_of_yaml(parser, buf_cstr(&pod)), &paths);
	unknown_in_node(&arena, jv_of_yaml(parser, buf_cstr(&node)), &paths);
	assert_int_equal(paths.count, 0);
	unknown_in_node(&arena, jv_of_yaml(parser, buf_cstr(&pod)), &paths);
	assert_true(strings_contain(&paths, "spec.volumes"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(gt_and_lt_compare_the_taints_number),
		cmocka_unit_test(a_slip_in_an_operator_is_an_error),
		cmocka_unit_test(a_node_must_declare_the_features_that_a_pod_needs),
		cmocka_unit_test(a_pod_level_resize_holds_the_most),
		cmocka_unit_test(the_newest_kubelet_says_which_rules_hold),
		cmocka_unit_test(pod_groups_and_labels_from_the_node_give_upper_bounds),
		cmocka_unit_test(an_unknown_field_lowers_the_answers_that_it_could_change),
		cmocka_unit_test(every_field_in_the_lists_is_found),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
