#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "advice/what_if.h"
#include "advice_support.h"
#include "volumes_support.h"

/* "+gpu-1=2" adds nodes, and anything else drains. */
static int parse_change(const char *text, struct advice_options *options, struct err *err)
{
	return *text == '+' ? advice_parse_add_nodes(text + 1, options, err)
	                    : advice_parse_drain(text, options, err);
}

/* The count in the changed cluster, which is named "prod"; or the error. */
static const char *suppose(struct test_sheet *own, const char *objects, const char *const *changes,
                           const char *yaml)
{
	__attribute__((cleanup(advice_options_free))) struct advice_options options = { 0 };
	AUTO_CLUSTER struct cluster *cluster = cluster_of(objects);
	AUTO_CLUSTER struct cluster *changed = NULL;
	struct what_if_matches matches = { 0 };
	AUTO_FREE char *before = count_for(cluster, yaml);
	struct err err;

	for (; *changes; changes++)
		if (parse_change(*changes, &options, &err) < 0)
			return arena_strdup(&own->arena, err.text);
	if (what_if_apply(&own->sheet, "prod", cluster, &options, &matches, &changed, &err) < 0 ||
	    what_if_check(&options, &matches, &err) < 0)
		return arena_strdup(&own->arena, err.text);

	AUTO_FREE char *after = count_for(changed, yaml);
	AUTO_FREE char *original = count_for(cluster, yaml);
	assert_string_equal(original, before);
	return arena_strdup(&own->arena, after);
}

#define CHANGES(...) ((const char *const[]){ __VA_ARGS__, NULL })
#define assert_supposed(objects, changes, yaml, expected)                                                    \
	do {                                                                                                 \
		TEST_SHEET(own);                                                                             \
		assert_string_equal(suppose(&own, objects, changes, yaml), expected);                        \
	} while (0)

#define ZONE "topology.kubernetes.io/zone"
#define POOLS                                                                                                \
	NODE("a", "pool: small, " ZONE ": x", 4)                                                             \
	NODE("b", "pool: small, " ZONE ": z", 4)                                                             \
	NODE("c", "pool: large, node.kubernetes.io/instance-type: m5.xl", 16)
#define SMALL POD(CPUS(2))

static void nodes_are_named_as_kubectl_names_them(void **state)
{
	assert_supposed(POOLS, CHANGES("a"), SMALL, "10");
	assert_supposed(POOLS, CHANGES("node/a, c"), SMALL, "2");
	assert_supposed(POOLS, CHANGES("a", "a@prod", "b"), SMALL, "8");
	assert_supposed(POOLS, CHANGES("pool=small"), SMALL, "8");
	assert_supposed(POOLS, CHANGES("pool==small," ZONE "!=x"), SMALL, "10");
	assert_supposed(POOLS, CHANGES("pool in (large, huge)"), SMALL, "4");
	assert_supposed(POOLS, CHANGES("pool notin (large)"), SMALL, "8");
	assert_supposed(POOLS, CHANGES(ZONE), SMALL, "8");
	assert_supposed(POOLS, CHANGES("!" ZONE), SMALL, "4");
	assert_supposed(POOLS, CHANGES("+m5.xl=2"), SMALL, "28");
	assert_supposed(POOLS, CHANGES("+pool=small:3"), SMALL, "18");
	assert_supposed(POOLS, CHANGES("+a,c=3@prod"), SMALL, "24");
}

static void a_mistake_is_an_error(void **state)
{
	assert_supposed(POOLS, CHANGES("a,d"), SMALL, "drain: no node has the name or instance type \"d\"");
	assert_supposed(POOLS, CHANGES("+pool=tiny=1"), SMALL, "add-nodes: no node matches \"pool=tiny\"");
	assert_supposed(POOLS, CHANGES("a@me@test"), SMALL,
	                "drain: no node in a cluster named me@test has the name or instance type \"a\"");
	assert_supposed(POOLS, CHANGES("+4"), SMALL,
	                "\"4\" is not NODES=COUNT, such as gpu-1=4 or pool=gpu:4");
	assert_supposed(POOLS, CHANGES("+pool=small"), SMALL,
	                "\"pool=small\" is not NODES=COUNT, such as gpu-1=4 or pool=gpu:4");
	assert_supposed(POOLS, CHANGES("+a=4000", "+b=1001"), SMALL, "more than 5000 new nodes");
	assert_supposed(POOLS, CHANGES("pool in (a"), SMALL,
	                "\"pool in (a\" is neither names of nodes nor a label selector, such as pool=gpu");
	assert_supposed(POOLS, CHANGES(""), SMALL,
	                "\"\" is neither names of nodes nor a label selector, such as pool=gpu");
}

static void a_new_node_has_its_own_name_and_the_pods_of_a_node(void **state)
{
#define BUSY                                                                                                 \
	NODE("a", "", 4)                                                                                     \
	DAEMON("agent", "a",                                                                                 \
	       "containers: [{name: c, resources: {requests: {cpu: 1}}, ports: [{containerPort: 80, "        \
	       "hostPort: 80}]}]")                                                                           \
	REPLICA("app", "a", "", CPUS(3))
	assert_supposed(BUSY, CHANGES("+a=2"), POD(ONE_CPU), "6");
	assert_supposed(BUSY, CHANGES("+a=2", "+a=1"), POD(ONE_CPU APART(TERM("host", "web", ""))), "3");
	assert_supposed(BUSY, CHANGES("+a=2"), POD(ONE_CPU "nodeSelector: {host: a-new-2}"), "3");
	assert_supposed(BUSY, CHANGES("+a=2"),
	                POD("containers: [{name: c, ports: [{containerPort: 80, hostPort: 80}]}]"), "0");
	assert_supposed(BUSY, CHANGES("+a=1"), POD(ONE_CPU NEAR(TERM("host", "agent", ""))), "3");
	assert_supposed(NODE("a", "zone: x", 4) FAST CSI_NODE("a", LIMIT(2)), CHANGES("+a=2"),
	                SET("fast", "1Gi"), "6");
}

static void a_new_node_is_well_but_keeps_lasting_taints(void **state)
{
#define SICK                                                                                                 \
	NODE_WITH("a", "", "cpu: 4, pods: 9",                                                                \
	          "unschedulable: true, taints: [{key: node.kubernetes.io/disk-pressure, effect: "           \
	          "NoSchedule}, {key: ml, effect: NoSchedule}]")
	assert_supposed(SICK, CHANGES("+a=1"), SMALL, "0");
	assert_supposed(SICK, CHANGES("+a=1"), POD(CPUS(2) "tolerations: [{key: ml, operator: Exists}]"),
	                "2");
}

static void new_nodes_take_turns_over_the_zones_of_the_commonest_shape(void **state)
{
	TEST_SHEET(own);

	assert_string_equal(suppose(&own, POOLS, CHANGES("+pool in (small,large)=3"), SMALL), "18");
	assert_lines(
		own,
		"With 2 new nodes like a (4 CPUs, 64.0 GiB). | With 1 new node like b (4 CPUs, 64.0 GiB).");
}

static void drained_pods_take_room_elsewhere(void **state)
{
	assert_supposed(POOLS REPLICA("p", "c", "", CPUS(4)) DAEMON("agent", "c", CPUS(4)), CHANGES("c"),
	                SMALL, "2");
	assert_supposed(POOLS, CHANGES("c"), POD(CPUS(2) "tolerations: [{operator: Exists}]"), "4");
	assert_supposed(POOLS REPLICA("p", "c", "", CPUS(16)), CHANGES("c", "+c=1"), SMALL, "4");
	/* They keep their anti-affinity, their ports and their volumes. */
	assert_supposed(POOLS REPLICA("p", "c", "", APART(TERM("host", "web", ""))), CHANGES("c"), SMALL,
	                "2");
	assert_supposed(POOLS FAST BOUND("data", AT("host", "b, c"))
	                        REPLICA("p", "c", "", CPUS(4) USES("data")),
	                CHANGES("c"), POD(CPUS(2) "nodeSelector: {host: b}"), "0");
}

static void pods_that_find_no_room_or_stop_the_drain_are_named(void **state)
{
	TEST_SHEET(own);

	assert_string_equal(suppose(&own,
	                            POOLS REPLICA("p", "c", "app: db", CPUS(1) "nodeSelector: {pool: large}")
	                                    RUNNING("bare", "c", "", CPUS(3)) BUDGET("db", 0),
	                            CHANGES("c"), SMALL),
	                    "2");
	assert_lines(own, "With 1 node drained: 2 pods displaced, 1 placed elsewhere. The scheduler may pick "
	                  "other nodes for them, which can change the answer. | "
	                  "No room for: | default/p: 2 nodes: node selector; 1 node: cordoned | The drain "
	                  "would stop at: | "
	                  "default/bare: it has no controller, so someone must create it again | default/p: "
	                  "PodDisruptionBudget db allows 0 disruptions");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(nodes_are_named_as_kubectl_names_them),
		cmocka_unit_test(a_mistake_is_an_error),
		cmocka_unit_test(a_new_node_has_its_own_name_and_the_pods_of_a_node),
		cmocka_unit_test(a_new_node_is_well_but_keeps_lasting_taints),
		cmocka_unit_test(new_nodes_take_turns_over_the_zones_of_the_commonest_shape),
		cmocka_unit_test(drained_pods_take_room_elsewhere),
		cmocka_unit_test(pods_that_find_no_room_or_stop_the_drain_are_named),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
