#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "advice/preemption.h"
#include "advice_support.h"
#include "volumes_support.h"

/* "COUNT [UNCOUNTED]: VICTIM... [? OPEN...]", with a "!" after a victim that violates its budget. */
static const char *summary(struct test_sheet *own, const char *head, const struct strings *uncounted)
{
	json_t *preemption = json_object_get(own->sheet.keys, "preemption"), *item;
	const char *text = head;
	size_t i;

	for (i = 0; i < uncounted->count; i++)
		text = arena_printf(&own->arena, "%s %s", text, uncounted->items[i]);
	text = arena_printf(&own->arena, "%s:%s", text,
	                    json_is_null(json_object_get(preemption, "victims")) ? " unknown" : "");
	json_array_foreach (json_object_get(preemption, "victims"), i, item)
		text = arena_printf(&own->arena, "%s %s%s", text,
		                    json_string_value(json_object_get(item, "name")),
		                    json_is_true(json_object_get(item, "violatesBudget")) ? "!" : "");
	json_array_foreach (json_object_get(preemption, "open"), i, item)
		text = arena_printf(&own->arena, "%s%s %s", text, i ? "" : " ?", json_string_value(item));
	return text;
}

static const char *preempting(struct test_sheet *own, const char *objects, const char *yaml)
{
	AUTO_CLUSTER struct cluster *cluster = cluster_of(objects);
	AUTO_WORKLOAD struct workload workload = workload_of(yaml);
	AUTO_FIT struct fit fit = { 0 };

	preemption_count(&own->sheet, cluster, &workload, &fit);
	return summary(own, arena_printf(&own->arena, "%" PRId64, fit.replicas), &fit.uncounted);
}

#define assert_preempts(objects, yaml, expected)                                                             \
	do {                                                                                                 \
		TEST_SHEET(fresh);                                                                           \
		assert_string_equal(preempting(&fresh, HIGH_CLASS objects, yaml), expected);                 \
	} while (0)

static const char *packing_text(struct test_sheet *own, const char *objects, const struct job *job)
{
	static const char *const verdicts[] = {
		[VERDICT_NO] = "no", [VERDICT_UNDETERMINED] = "maybe", [VERDICT_YES] = "yes"
	};
	AUTO_CLUSTER struct cluster *cluster = cluster_of(objects);
	AUTO_PACKING struct packing packing = { 0 };

	preemption_pack(&own->sheet, cluster, job, &packing);
	return summary(own, verdicts[packing.verdict], &packing.uncounted);
}

#define assert_packs(objects, job, expected)                                                                 \
	do {                                                                                                 \
		TEST_SHEET(fresh);                                                                           \
		assert_string_equal(packing_text(&fresh, HIGH_CLASS objects, job), expected);                \
	} while (0)

#define A NODE("a", "zone: x", 4)
#define B NODE("b", "zone: x", 4)
#define FULL_A                                                                                               \
	A RANKED("old", "a", 0, 01, "app: db", CPUS(2)) RANKED("young", "a", 0, 02, "app: cache", CPUS(2))

static void only_lower_priorities_are_victims(void **state)
{
	assert_preempts(A RANKED("peer", "a", 100, 01, "", CPUS(2)) RANKED("low", "a", 99, 02, "", CPUS(2)),
	                WANTING(2, HIGH CPUS(2)), "1: low");
	assert_preempts(FULL_A, WANTING(1, CPUS(2)), "0:");
	assert_preempts(A RANKED("batch", "a", -1, 01, "", CPUS(4)), WANTING(1, CPUS(2)), "2: batch");
	assert_preempts(FULL_A PRIORITY_CLASS("usual", 5, "globalDefault: true"), WANTING(1, CPUS(2)),
	                "2: young");
	assert_preempts(A REPLICA("named", "a", "", HIGH CPUS(4)), WANTING(1, HIGH CPUS(2)), "0:");
}

static void free_room_is_used_first(void **state)
{
	assert_preempts(FULL_A B, WANTING(2, HIGH CPUS(2)), "4:");
	assert_preempts(FULL_A B, WANTING(3, HIGH CPUS(2)), "4: young");
	assert_preempts(FULL_A B, WANTING(9, HIGH CPUS(2)), "4: young old");
}

static void some_pods_never_preempt(void **state)
{
	TEST_SHEET(own);

	assert_string_equal(preempting(&own, FULL_A PRIORITY_CLASS("high", 100, "preemptionPolicy: Never"),
	                               WANTING(1, HIGH CPUS(2))),
	                    "0:");
	assert_lines(own, "It preempts nothing: its preemptionPolicy is Never.");
	assert_preempts(FULL_A, WANTING(1, HIGH CPUS(2) "nodeName: a"), "0 node-name:");
}

static void an_unknown_priority_gives_a_bound_and_no_victims(void **state)
{
	TEST_SHEET(own);

	assert_string_equal(preempting(&own, FULL_A, WANTING(1, HIGH CPUS(2))), "2 priorityclasses: unknown");
	assert_preempts(A REPLICA("odd", "a", "", "priorityClassName: gone, " CPUS(4)),
	                WANTING(1, HIGH CPUS(2)), "2 priorityclasses: unknown");
	assert_preempts(A REPLICA("dns", "a", "", "priorityClassName: system-cluster-critical, " CPUS(4)),
	                WANTING(1, HIGH CPUS(2)), "0:");
}

static void the_important_are_reprieved_first(void **state)
{
	/* Taking the least important first would cost the small pod as well. */
	assert_preempts(A RANKED("large", "a", 5, 01, "", CPUS(3)) RANKED("small", "a", 1, 02, "", CPUS(1)),
	                WANTING(1, HIGH CPUS(2)), "2: large");
	assert_preempts(FULL_A BUDGET("cache", 0), WANTING(1, HIGH CPUS(2)), "2: old");
	assert_preempts(FULL_A BUDGET("cache", 1), WANTING(1, HIGH CPUS(2)), "2: young");
	assert_preempts(FULL_A BUDGET("cache", 0), WANTING(1, HIGH CPUS(4)), "1: old young!");
	assert_preempts(FULL_A "{kind: PodDisruptionBudget, metadata: {name: all}, spec: {selector: {}}},",
	                WANTING(1, HIGH CPUS(4)), "1: old young");
}

#define TWO_NODES(on_a, on_b) A B on_a on_b
#define WHOLE_NODE WANTING(1, HIGH CPUS(4))

static void the_cheapest_node_is_chosen(void **state)
{
	assert_preempts(TWO_NODES(RANKED("p", "a", 1, 01, "app: db", CPUS(4)),
	                          RANKED("q", "b", 9, 01, "", CPUS(4))) BUDGET("db", 0),
	                WHOLE_NODE, "2: q");
	assert_preempts(TWO_NODES(RANKED("p", "a", 5, 01, "", CPUS(4)),
	                          RANKED("q", "b", 4, 01, "", CPUS(2)) RANKED("r", "b", 4, 02, "", CPUS(2))),
	                WHOLE_NODE, "2: q r");
	assert_preempts(TWO_NODES(RANKED("p", "a", 5, 01, "", CPUS(4)),
	                          RANKED("q", "b", 5, 09, "", CPUS(2)) RANKED("r", "b", -9, 02, "", CPUS(2))),
	                WHOLE_NODE, "2: p");
	assert_preempts(TWO_NODES(RANKED("p", "a", 5, 01, "", CPUS(4)), RANKED("q", "b", 5, 02, "", CPUS(4))),
	                WHOLE_NODE, "2: q");
}

static void choices_that_are_open_are_named(void **state)
{
	AUTO_BUF struct buf many = BUF(1 << 20);
	TEST_SHEET(crowd);

#define TWINS TWO_NODES(RANKED("p", "a", 5, 01, "", CPUS(4)), RANKED("q", "b", 5, 01, "", CPUS(4)))
	assert_preempts(TWINS, WHOLE_NODE, "2: p ? tie");
	assert_preempts(TWINS, WANTING(2, HIGH CPUS(4)), "2: p q");
	assert_preempts(A RANKED("p", "a", 5, 01, "", CPUS(2)) RANKED("q", "a", 5, 01, "", CPUS(2)),
	                WANTING(1, HIGH CPUS(2)), "2: q ? tie");
	assert_preempts(TWO_NODES(RANKED("p", "a", 5, 02, "app: db", CPUS(4)),
	                          RANKED("q", "b", 5, 01, "app: db", CPUS(4))) BUDGET("db", 1),
	                WANTING(2, HIGH CPUS(4)), "2: p q! ? budgets");

	buf_puts(&many, HIGH_CLASS);
	for (int i = 0; i < 101; i++)
		buf_printf(&many,
		           NODE("n%1$d", "", 4) REPLICA("p%1$d", "n%1$d", "", "priority: -%1$d, " CPUS(4)),
		           i);
	assert_string_equal(preempting(&crowd, buf_cstr(&many), WHOLE_NODE), "101: p100 ? sample");
}

#define PORT "containers: [{name: c, ports: [{containerPort: 80, hostPort: 80}]}], "

static void preemption_mends_only_what_pods_on_the_node_cause(void **state)
{
	assert_preempts(FULL_A, WANTING(1, HIGH CPUS(2) "nodeSelector: {zone: z}"), "0:");
	assert_preempts(FULL_A, WANTING(1, HIGH CPUS(5)), "0:");
	assert_preempts(A RANKED("p", "a", 0, 01, "", PORT), WANTING(2, HIGH PORT), "1: p");
	assert_preempts(FULL_A, WANTING(1, HIGH CPUS(2) APART(TERM("host", "db", ""))), "2: old");
	assert_preempts(A RANKED("shy", "a", 0, 01, "", APART(TERM("host", "web", ""))),
	                WANTING(1, HIGH CPUS(2)), "2: shy");

	/* One preemption takes pods from one node. */
	assert_preempts(FULL_A B, WANTING(1, HIGH CPUS(2) APART(TERM("zone", "db", ""))), "4: old");
	assert_preempts(FULL_A B RANKED("twin", "b", 0, 01, "app: db", ""),
	                WANTING(1, HIGH CPUS(2) APART(TERM("zone", "db", ""))), "0:");
	/* The scheduler lifts all lower pods at once, and so loses the one that it has to be near. */
	assert_preempts(FULL_A, WANTING(1, HIGH CPUS(2) NEAR(TERM("host", "db", ""))), "0:");
}

static void victims_that_matter_elsewhere_make_a_bound(void **state)
{
	assert_preempts(A RANKED("p", "a", 0, 01, "", PORT) RANKED("peer", "a", 100, 02, "", PORT),
	                WANTING(1, HIGH PORT), "1 scheduling-order:");
	assert_preempts(A NODE("c", "zone: z", 2) RANKED("p", "a", 0, 01, "app: web", CPUS(4)),
	                WANTING(2, HIGH CPUS(2) SPREAD(SKEW("zone", 1, ""))),
	                "3 scheduling-order: p ? order");
}

#define QUOTA(pods)                                                                                          \
	"{kind: ResourceQuota, metadata: {name: q}, spec: {hard: {pods: " #pods                              \
	"}}, status: {hard: {pods: " #pods "}, used: {pods: 2}}},"

static void quota_comes_before_preemption(void **state)
{
	assert_preempts(FULL_A QUOTA(2), WANTING(2, HIGH CPUS(2)), "0:");
	assert_preempts(FULL_A QUOTA(3), WANTING(2, HIGH CPUS(2)), "2 scheduling-order: young old");
	assert_preempts(FULL_A B QUOTA(3), WANTING(2, HIGH CPUS(2)), "1:");
}

static void victims_give_up_their_volumes(void **state)
{
#define ONE_SLOT                                                                                             \
	A FAST CSI_NODE("a", LIMIT(1)) BOUND("held", CSI("h")) RANKED("user", "a", 0, 01, "", USES("held"))  \
		RANKED("other", "a", 0, 02, "", ONE_CPU)
	assert_preempts(ONE_SLOT, SET_WITH("", TEMPLATE("data", ONCE("fast", "1Gi")), HIGH),
	                "1: user ? volumes");
	assert_preempts(ONE_SLOT BOUND("mine", CSI("m")), WANTING(1, HIGH ONE_CPU USES("mine")),
	                "4: user ? volumes");
	assert_preempts(A B FAST BOUND_AS("solo", "ReadWriteOncePod", "", "")
	                        RANKED("user", "a", 0, 01, "", USES("solo")),
	                WANTING(2, HIGH ONE_CPU USES("solo")), "1: user");
}

static void a_whole_job_preempts_for_all_roles_or_none(void **state)
{
	AUTO_JOB struct job small = JOB_OF(WANTING(1, HIGH CPUS(1)), WANTING(1, HIGH CPUS(3)));
	AUTO_JOB struct job large = JOB_OF(WANTING(1, HIGH CPUS(2)), WANTING(2, HIGH CPUS(4)));
	AUTO_JOB struct job zonal = JOB_OF(WANTING(2, HIGH CPUS(4)));

	assert_packs(FULL_A B, &small, "yes:");
	assert_packs(FULL_A, &small, "yes: young old ? order");
	assert_packs(FULL_A B, &large, "no:");
	/* The small pod would take the room that only the large one can use. */
	assert_packs(NODE("a", "", 3) NODE("b", "", 1) RANKED("p", "b", 0, 01, "", CPUS(1)), &small,
	             "yes: p ? order");

	zonal.topology_key = "zone";
	assert_packs(FULL_A B NODE("c", "zone: z", 4), &zonal, "yes: old young ? order");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(only_lower_priorities_are_victims),
		cmocka_unit_test(free_room_is_used_first),
		cmocka_unit_test(some_pods_never_preempt),
		cmocka_unit_test(an_unknown_priority_gives_a_bound_and_no_victims),
		cmocka_unit_test(the_important_are_reprieved_first),
		cmocka_unit_test(the_cheapest_node_is_chosen),
		cmocka_unit_test(choices_that_are_open_are_named),
		cmocka_unit_test(preemption_mends_only_what_pods_on_the_node_cause),
		cmocka_unit_test(victims_that_matter_elsewhere_make_a_bound),
		cmocka_unit_test(quota_comes_before_preemption),
		cmocka_unit_test(victims_give_up_their_volumes),
		cmocka_unit_test(a_whole_job_preempts_for_all_roles_or_none),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
