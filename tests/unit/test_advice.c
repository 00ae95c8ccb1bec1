#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "advice/advice.h"
#include "advice/more_nodes.h"
#include "advice/moves.h"
#include "advice/shapes.h"
#include "advice/stranded.h"
#include "advice_support.h"
#include "capacity/state.h"

enum topic {
	MORE_NODES,
	STRANDED,
	MOVES,
};

/* Without a job, the advice is about the cluster by itself. */
static const char *advise(struct test_sheet *own, enum topic topic, const char *objects,
                          const struct job *job)
{
	AUTO_CLUSTER struct cluster *cluster = cluster_of(objects);
	const struct role *role = job ? &job->roles[job->role_count - 1] : NULL;

	if (topic == MORE_NODES)
		more_nodes_advise(&own->sheet, cluster, job, role);
	else if (topic == STRANDED && role)
		stranded_for_workload(&own->sheet, cluster, &role->pod);
	else if (topic == STRANDED)
		stranded_in_cluster(&own->sheet, cluster);
	else if (role)
		moves_for_workload(&own->sheet, cluster, &role->pod);
	else
		moves_in_cluster(&own->sheet, cluster);
	return lines_text(&own->arena, &own->lines);
}

#define assert_advice(topic, objects, job, expected)                                                         \
	do {                                                                                                 \
		TEST_SHEET(own);                                                                             \
		assert_string_equal(advise(&own, topic, objects, job), expected);                            \
	} while (0)
#define assert_advice_for(topic, objects, yaml, expected)                                                    \
	do {                                                                                                 \
		AUTO_JOB struct job asked = JOB_OF(yaml);                                                    \
		asked.whole = false;                                                                         \
		assert_advice(topic, objects, &asked, expected);                                             \
	} while (0)

#define G1 GPU_NODE("g1", "zone: x", 8, "")
#define G2 GPU_NODE("g2", "zone: z", 8, "")
#define G3 GPU_NODE("g3", "zone: z", 8, "")
#define EIGHT "(16 CPUs, 64.0 GiB, 8 nvidia.com/gpu)."

static void accelerators_are_known_by_name(void **state)
{
	static const char *const known[] = { "nvidia.com/gpu",        "nvidia.com/mig-1g.5gb",
		                             "amd.com/gpu",           "google.com/tpu",
		                             "aws.amazon.com/neuron", "aws.amazon.com/neuroncore",
		                             "habana.ai/gaudi",       "gpu.intel.com/i915",
		                             "huawei.com/Ascend910",  "gpu.nvidia.com" };
	static const char *const others[] = { "cpu",
		                              "vpc.amazonaws.com/efa",
		                              "nvidia.com/gpumem",
		                              "koordinator.sh/gpu-core",
		                              "kubernetes.io/batch-cpu",
		                              "example.com/input" };

	for (size_t i = 0; i < ARRAY_LEN(known); i++)
		assert_true(is_accelerator(known[i]));
	for (size_t i = 0; i < ARRAY_LEN(others); i++)
		assert_false(is_accelerator(others[i]));
}

static void the_fewest_nodes_of_each_shape_are_found(void **state)
{
	assert_advice_for(MORE_NODES, G1 G2 GPU_NODE("small", "", 2, "") NODE("plain", "", 64),
	                  WANTING(14, GPUS(2)),
	                  "It would fit with 2 more nodes like g1 " EIGHT
	                  " | Or with 5 more nodes like small (16 CPUs, 64.0 GiB, 2 nvidia.com/gpu).");
	assert_advice_for(MORE_NODES, NODE("a", "", 4) DAEMON("agent", "a", CPUS(1)), WANTING(3, CPUS(2)),
	                  "It would fit with 2 more nodes like a (4 CPUs, 64.0 GiB).");
	assert_advice_for(MORE_NODES, G1 G2, WANTING(6, GPUS(8) SPREAD(SKEW("zone", 1, ""))),
	                  "It would fit with 4 more nodes like g1, g2 " EIGHT);
	assert_advice_for(MORE_NODES, G1, WANTING(2, GPUS(8) "schedulerName: other"),
	                  "It may fit with 1 more node like g1 " EIGHT);
}

static void new_nodes_for_a_whole_job_go_where_it_has_most_room(void **state)
{
	AUTO_JOB struct job job = JOB_OF(WANTING(1, CPUS(1)), WANTING(4, GPUS(8)));

	job.topology_key = "zone";
	assert_advice(MORE_NODES, G1 G2 G3, &job, "It would fit with 2 more nodes like g2 " EIGHT);
}

#define NO_NUMBER "No number of more nodes of any one shape would help: "

static void no_number_of_nodes_helps_against_some_limits(void **state)
{
	assert_advice_for(MORE_NODES, G1, WANTING(1, GPUS(9)),
	                  NO_NUMBER "no node would take its pods even if it were empty.");
	assert_advice_for(
		MORE_NODES,
		G1 "{kind: ResourceQuota, metadata: {name: q}, status: {hard: {pods: 1}, used: {pods: 0}}},",
		WANTING(2, GPUS(8)), NO_NUMBER "3 nodes: quota on pods (q).");
}

#define UNWELL(name, spec) GPU_NODE(name, "", 8, spec)
#define STRANDING                                                                                            \
	G1 REPLICA("hog", "g1", "", ASKING("cpu: 16, nvidia.com/gpu: 1"))                                    \
		G2 REPLICA("five", "g2", "", GPUS(5)) G3 UNWELL("cordoned", "unschedulable: true")           \
			UNWELL("sick", "taints: [{key: node.kubernetes.io/not-ready, effect: NoSchedule}]")

static void stranded_gpus_have_causes(void **state)
{
	assert_advice_for(
		STRANDED, STRANDING, WANTING(9, GPUS(4)),
		"nvidia.com/gpu: 34 free, 26 of them stranded for its pods: | 8 on 1 node: cordoned | "
		"8 on 1 node: untolerated taint (node.kubernetes.io/not-ready) | 6 on 2 nodes: too "
		"few together for one pod | 4 on 1 node: insufficient cpu");
	assert_advice_for(STRANDED, G1, WANTING(9, GPUS(2) APART(TERM("host", "web", ""))),
	                  "nvidia.com/gpu: 8 free, 6 of them stranded for its pods: "
	                  "| 6 on 1 node: pod anti-affinity (host)");
	assert_advice_for(STRANDED, STRANDING, WANTING(99, CPUS(4)), "");
	assert_advice(STRANDED, STRANDING, NULL,
	              "nvidia.com/gpu: 34 free, 23 of them stranded: | 8 on 1 node: "
	              "cordoned | "
	              "8 on 1 node: untolerated taint (node.kubernetes.io/not-ready) | 7 on 1 node: "
	              "insufficient cpu");
}

static void a_taint_that_gpu_pods_pass_strands_nothing(void **state)
{
#define TAINTED(name, key) UNWELL(name, "taints: [{key: " key ", effect: NoSchedule}]")
	assert_advice(STRANDED,
	              TAINTED("a", "nvidia.com/gpu") TAINTED("b", "ml") TAINTED("c", "ml")
	                      TAINTED("d", "repair") REPLICA("p", "b", "", GPUS(1)),
	              NULL,
	              "nvidia.com/gpu: 31 free, 8 of them stranded: | 8 on 1 node: "
	              "untolerated taint (repair)");
}

#define SCATTERED                                                                                            \
	G1 G2 DAEMON("agent", "g1", CPUS(1)) REPLICA("one", "g1", "app: db", GPUS(1))                        \
		REPLICA("two", "g2", "app: cache", GPUS(2)) REPLICA("three", "g2", "app: cache", GPUS(2))

static void the_node_with_the_fewest_movable_pods_is_freed(void **state)
{
	assert_advice(MOVES, SCATTERED, NULL, "Moving 1 pod would free g1: | default/one to g2");
	assert_advice(MOVES, SCATTERED G3, NULL, "Moving 1 pod would free g1: | default/one to g2");
	assert_advice(MOVES, SCATTERED BUDGET("db", 0) BUDGET("cache", 2), NULL,
	              "Moving 2 pods would free g2: | default/three to g1 | default/two to g1");
	assert_advice_for(MOVES, SCATTERED, WANTING(1, GPUS(8)),
	                  "Moving 1 pod would free g1 and give room for 1, up from 0: | default/one to g2");
}

#define NO_NODE "No node can be freed by moving pods; on g1, which has the fewest, "

static void moves_keep_budgets_and_constraints(void **state)
{
#define ALONE(spec) G1 G2 RUNNING("bare", "g2", "app: db", GPUS(1)) REPLICA("p", "g1", "", spec)
	assert_advice(MOVES, SCATTERED BUDGET("db", 0) BUDGET("cache", 1), NULL,
	              NO_NODE "default/one cannot move: PodDisruptionBudget db allows 0 disruptions.");
	assert_advice(MOVES, ALONE(GPUS(1)), NULL, "Moving 1 pod would free g1: | default/p to g2");
	assert_advice(MOVES, ALONE(GPUS(8)), NULL,
	              NO_NODE "the other nodes in use have too little nvidia.com/gpu.");

	static const char *const pinned[] = { ALONE(GPUS(1) "nodeSelector: {zone: x}"),
		                              ALONE(GPUS(1) APART(TERM("host", "db", ""))) };
	for (size_t i = 0; i < ARRAY_LEN(pinned); i++) {
		TEST_SHEET(own);

		assert_true(str_starts(str_of(advise(&own, MOVES, pinned[i], NULL)),
		                       NO_NODE "its pods have no room on other nodes in use"));
	}
}

static void nothing_is_moved_while_budgets_are_unknown(void **state)
{
	AUTO_CLUSTER struct cluster *cluster = cluster_of(SCATTERED);
	TEST_SHEET(own);

	cluster_forbid(cluster, KIND_DISRUPTION_BUDGET);
	moves_in_cluster(&own.sheet, cluster);
	assert_lines(own, "No way was found to free a node; not all disruption budgets could be read.");
}

#define SLICE(node)                                                                                          \
	"{apiVersion: resource.k8s.io/v1, kind: ResourceSlice, metadata: {name: " node                       \
	"}, spec: {driver: gpu.example.com, nodeName: " node ", pool: {name: " node                          \
	", generation: 1, resourceSliceCount: 1}, devices: [{name: d0}, {name: d1}, {name: d2}]}},"
#define DRA                                                                                                  \
	NODE("a", "", 4)                                                                                     \
	SLICE("a")                                                                                           \
	NODE_WITH("b", "", "cpu: 4, memory: 64Gi, pods: 110", "unschedulable: true")                         \
	SLICE("b")                                                                                           \
	"{apiVersion: resource.k8s.io/v1, kind: DeviceClass, metadata: {name: gpu}, spec: {}},"              \
	"{apiVersion: resource.k8s.io/v1, kind: ResourceClaimTemplate, metadata: {name: two}, "              \
	"spec: {spec: {devices: {requests: [{name: r, exactly: {deviceClassName: gpu, count: "               \
	"2}}]}}}},"
#define CLAIMING(replicas)                                                                                   \
	WANTING(replicas, ONE_CPU "resourceClaims: [{name: c, resourceClaimTemplateName: two}]")

static void devices_count_as_accelerators(void **state)
{
	assert_advice(STRANDED, DRA, NULL,
	              "gpu.example.com: 6 free, 3 of them stranded: | 3 on 1 node: cordoned");
	assert_advice_for(STRANDED, DRA, CLAIMING(3),
	                  "gpu.example.com: 6 free, 4 of them stranded for its pods: | 2 on 2 nodes: too few "
	                  "together for one pod | 2 on 1 node: cordoned");
	assert_advice_for(MORE_NODES, DRA, CLAIMING(3),
	                  "It would fit with 2 more nodes like a (4 CPUs, 64.0 GiB).");
}

static void replicas_share_their_standing(void **state)
{
#define TOKEN(suffix)                                                                                        \
	"tolerations: [{key: ml}], volumes: [{name: kube-api-access-" suffix ", projected: {}}], " ONE_CPU
	AUTO_CLUSTER struct cluster *cluster =
		cluster_of(G1 G2 RANKED("a", "g1", 5, 01, "index: '1'", TOKEN("a"))
	                           RANKED("b", "g2", 5, 02, "index: '2'", TOKEN("b"))
	                                   RANKED("c", "''", 5, 03, "", TOKEN("c"))
	                                           RANKED("d", "''", 5, 04, "", TOKEN("d")));

	assert_int_equal(cluster->facets.count, 2);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(accelerators_are_known_by_name),
		cmocka_unit_test(the_fewest_nodes_of_each_shape_are_found),
		cmocka_unit_test(new_nodes_for_a_whole_job_go_where_it_has_most_room),
		cmocka_unit_test(no_number_of_nodes_helps_against_some_limits),
		cmocka_unit_test(stranded_gpus_have_causes),
		cmocka_unit_test(a_taint_that_gpu_pods_pass_strands_nothing),
		cmocka_unit_test(the_node_with_the_fewest_movable_pods_is_freed),
		cmocka_unit_test(moves_keep_budgets_and_constraints),
		cmocka_unit_test(nothing_is_moved_while_budgets_are_unknown),
		cmocka_unit_test(devices_count_as_accelerators),
		cmocka_unit_test(replicas_share_their_standing),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
