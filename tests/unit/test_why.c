#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "advice/why.h"
#include "advice_support.h"
#include "volumes_support.h"

#define PENDING(spec, status)                                                                                \
	"{kind: Pod, metadata: {name: p, labels: {app: web}}, spec: {" spec "}, status: {" status "}},"

/* The summary and the lines about default/p. */
static const char *explain(struct arena *arena, const struct cluster *cluster, enum why_state expected)
{
	AUTO_WHY struct why why = { 0 };

	why_explain("prod", cluster, NULL, "default", "p", &why);
	const char *text = arena_printf(arena, "%s%s%s", why.summary, why.lines.count ? " | " : "",
	                                lines_text(arena, &why.lines));
	if (why.state != expected)
		fail_msg("in state %d: %s", why.state, text);
	return text;
}

#define assert_why(objects, state, expected)                                                                 \
	do {                                                                                                 \
		AUTO_CLUSTER struct cluster *cluster = cluster_of(objects);                                  \
		AUTO_ARENA struct arena arena = { 0 };                                                       \
		assert_string_equal(explain(&arena, cluster, state), "Pod default/p " expected);             \
	} while (0)
#define assert_mentions(objects, state, part)                                                                \
	do {                                                                                                 \
		AUTO_CLUSTER struct cluster *cluster = cluster_of(objects);                                  \
		AUTO_ARENA struct arena arena = { 0 };                                                       \
		const char *text = explain(&arena, cluster, state);                                          \
		if (!strstr(text, part))                                                                     \
			fail_msg("%s", text);                                                                \
	} while (0)

#define A NODE("a", "zone: x", 4)
#define BLOCKED "is Pending: no node would take it. | By group of nodes: | "

static void every_cause_is_named_for_each_group(void **state)
{
	assert_why(
		GPU_NODE("g1", "pool: gpu", 8, "") REPLICA("q", "g1", "", GPUS(7))
			GPU_NODE("g2", "pool: gpu", 8, "") REPLICA("r", "g2", "", GPUS(5)) NODE_WITH(
				"c", "", "cpu: 500m, pods: 9",
				"unschedulable: true, taints: [{key: k, effect: NoSchedule}, {key: l, "
				"effect: NoExecute}]")
				PENDING(GPUS(4) "nodeSelector: {pool: gpu}",
	                                "conditions: [{type: PodScheduled, status: 'False', message: none}]"),
		WHY_BLOCKED,
		BLOCKED "2 nodes (g1, g2): insufficient nvidia.com/gpu | "
			"1 node (c): cordoned, untolerated taint (k), untolerated taint (l), node selector, "
			"insufficient cpu, insufficient nvidia.com/gpu | "
			"The nearest miss is g2: | insufficient nvidia.com/gpu: needs 4, and 3 of 8 is free "
			"| It would preempt no pod. | The scheduler last said: none");
}

static void the_nearest_miss_is_one_that_pods_could_mend(void **state)
{
	assert_mentions(NODE("a", "", 3) NODE("b", "", 8) REPLICA("q", "b", "", CPUS(8)) PENDING(CPUS(4), ""),
	                WHY_BLOCKED, "nearest miss is b");
	assert_mentions(A REPLICA("q", "a", "app: db", "") PENDING(ONE_CPU APART(TERM("zone", "db", "")), ""),
	                WHY_BLOCKED, "pod anti-affinity (zone): because of default/q");
	assert_mentions(A NODE("b", "zone: z", 0) REPLICA("q", "a", "app: web", "")
	                        PENDING(ONE_CPU SPREAD(SKEW("zone", 1, "")), ""),
	                WHY_BLOCKED, "topology spread (zone): the skew would be 2, and 1 is allowed");
	assert_mentions(A REPLICA("q", "a", "", CPUS(4)) PENDING("priority: 5, " ONE_CPU, ""), WHY_BLOCKED,
	                "would preempt 1: | default/q on a, priority 0");
}

static void a_stored_pod_has_passed_admission(void **state)
{
	assert_mentions(
		A HIGH_CLASS
		"{kind: ResourceQuota, metadata: {name: q}, status: {hard: {pods: 1}, used: {pods: 1}}},"
		"{kind: LimitRange, metadata: {name: l}, spec: {limits: [{type: Container, max: {cpu: "
		"100m}}]}}," PENDING(ONE_CPU "priority: 3, priorityClassName: deleted", ""),
		WHY_FITS, "would fit now: 1 node would take it.");
}

static void a_nominated_pod_waits_only_for_others(void **state)
{
#define NOMINATED PENDING("priority: 5, " CPUS(4), "nominatedNodeName: a")
	assert_mentions(A NOMINATED, WHY_FITS, "would fit now");
	assert_mentions(A NOMINATED "{kind: Pod, metadata: {name: q, deletionTimestamp: "
	                            "'2026-01-01T00:00:00Z'}, spec: {nodeName: a, " ONE_CPU "}},",
	                WHY_NOMINATED, "is nominated to a, and waits for room there: 1 pod terminating.");
}

static void claims_are_the_pods_own(void **state)
{
#define EPHEMERAL                                                                                            \
	"volumes: [{name: v, ephemeral: {volumeClaimTemplate: {spec: {" ONCE("fast", "1Gi") "}}}}], "
	assert_mentions(A CLASS("slow", "provisioner: disk") CLAIM("data", "Pending", ONCE("slow", "1Gi"))
	                        PENDING(ONE_CPU USES("data"), ""),
	                WHY_BLOCKED, "data");
	assert_mentions(A FAST BOUND("p-v", AT("zone", "z")) PENDING(ONE_CPU EPHEMERAL, ""), WHY_BLOCKED,
	                "p-v");
}

static void pods_that_the_scheduler_does_not_weigh_are_told_apart(void **state)
{
	assert_why(A REPLICA("p", "gone", "", ""), WHY_BOUND,
	           "is bound to gone, a node that the cluster does not have.");
	assert_why(A "{kind: Pod, metadata: {name: p, namespace: ml}, spec: {nodeName: a}},", WHY_MISSING,
	           "does not exist, or has finished. Did you mean ml/p?");
	assert_mentions(A PENDING(ONE_CPU "schedulingGates: [{name: queue}]", ""), WHY_GATED,
	                "is held by scheduling gates: queue. Without them, 1 node would take it.");
	assert_mentions(A PENDING(CPUS(9) "schedulerName: volcano", ""), WHY_OTHER_SCHEDULER,
	                "waits for the scheduler volcano");
	assert_mentions(PENDING(ONE_CPU, ""), WHY_BLOCKED, "the cluster has no nodes");
}

static void a_pod_that_may_not_be_listed_is_not_missing(void **state)
{
	AUTO_CLUSTER struct cluster *cluster = cluster_of(A);
	AUTO_ARENA struct arena arena = { 0 };

	cluster_forbid(cluster, KIND_POD);
	assert_string_equal(explain(&arena, cluster, WHY_UNKNOWN),
	                    "Pod default/p cannot be judged: may not list pods.");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_cause_is_named_for_each_group),
		cmocka_unit_test(the_nearest_miss_is_one_that_pods_could_mend),
		cmocka_unit_test(a_stored_pod_has_passed_admission),
		cmocka_unit_test(a_nominated_pod_waits_only_for_others),
		cmocka_unit_test(claims_are_the_pods_own),
		cmocka_unit_test(pods_that_the_scheduler_does_not_weigh_are_told_apart),
		cmocka_unit_test(a_pod_that_may_not_be_listed_is_not_missing),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
