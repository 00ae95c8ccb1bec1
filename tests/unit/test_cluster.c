#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "capacity/state.h"
#include "fit_support.h"

enum {
	NAMES = 12,
	CHANGED_KINDS = 3,
};

static const enum cluster_kind changed_kinds[CHANGED_KINDS] = { KIND_NODE, KIND_POD, KIND_RESOURCE_QUOTA };

static int set(struct cluster *cluster, enum cluster_kind kind, const char *yaml)
{
	AUTO_JV_PARSER struct jv_parser *parser = jv_parser_new();
	struct err err;

	return cluster_set(cluster, kind, jv_of_yaml(parser, yaml), &err);
}

static void delete_object(struct cluster *cluster, enum cluster_kind kind, const char *yaml)
{
	AUTO_JV_PARSER struct jv_parser *parser = jv_parser_new();

	cluster_delete(cluster, kind, jv_of_yaml(parser, yaml));
}

static char *random_object(unsigned *seed, enum cluster_kind kind, int name)
{
	static const char *const node_specs[] = { "", "", "", "unschedulable: true",
		                                  "taints: [{key: t, effect: NoSchedule}]" };
	static const char *const pod_specs[] = {
		ONE_CPU,
		ASKING("cpu: 300m, x.io/gpu: 1"),
		"containers: [{ports: [{hostPort: 80}, {hostPort: 80, hostIP: a}]}]",
		ONE_CPU APART(TERM("host", "web", "") TERM("zone", "web", "namespaces: [other]")),
	};
	int a = draw(seed, 60), b = draw(seed, 60), c = draw(seed, NAMES + 2);

	if (kind == KIND_NODE)
		return xasprintf("{metadata: {name: n%d, labels: {host: n%d, %s: z%d}}, spec: {%s}, "
		                 "status: {allocatable: {cpu: %d, pods: 9, %s: 2}}}",
		                 name, name, a % 5 ? "zone" : "rack", a % 3, node_specs[b % 5], c,
		                 b % 2 ? "x.io/gpu" : "memory");
	if (kind == KIND_RESOURCE_QUOTA)
		return xasprintf("{metadata: {name: q%d}, status: {hard: {pods: %d}, used: {pods: 1}}}", name,
		                 20 + a);
	AUTO_FREE char *node = c < NAMES ? xasprintf("n%d", c) : xstrdup("''");
	return xasprintf("{metadata: {name: p%d, labels: {app: %s, id: '%d'}}, spec: {nodeName: %s, %s}, "
	                 "status: {phase: %s}}",
	                 name, a % 2 ? "web" : "db", a % 3, node, pod_specs[b % 4],
	                 a % 10 ? "Running" : "Failed");
}

static void assert_same_answers(const struct cluster *a, const struct cluster *b,
                                const struct workload *workloads, size_t count)
{
	AUTO_ARENA struct arena arena = { 0 };
	struct resources pending_a = cluster_pending_requests(&arena, a),
			 pending_b = cluster_pending_requests(&arena, b);

	assert_int_equal(resources_amount(&pending_a, "cpu"), resources_amount(&pending_b, "cpu"));
	assert_int_equal(resources_amount(&pending_a, "pods"), cluster_pending_pods(b));
	assert_int_equal(cluster_bound_pods(a), cluster_bound_pods(b));
	assert_int_equal(cluster_column_count(a), cluster_column_count(b));
	for (size_t i = 0; i < count; i++) {
		AUTO_FREE char *answer_a = answer_for(a, &workloads[i]),
			       *answer_b = answer_for(b, &workloads[i]);

		assert_string_equal(answer_a, answer_b);
	}
}

static void assert_holds_nothing(const struct cluster *cluster)
{
	const struct intern *tables[] = {
		&cluster->nodes,
		&cluster->taint_sets,
		&cluster->amounts,
		&cluster->pods,
		&cluster->groups,
		&cluster->owners,
		&cluster->node_labels.keys,
		&cluster->node_labels.values,
		&cluster->group_labels.keys,
		&cluster->group_labels.values,
	};

	for (size_t i = 0; i < ARRAY_LEN(tables); i++)
		assert_int_equal(tables[i]->count, 0);
	assert_int_equal(cluster_column_count(cluster), 0);
}

static void list_all(struct cluster *cluster, char *objects[CHANGED_KINDS][NAMES], int index)
{
	cluster_list_begin(cluster, changed_kinds[index]);
	for (int name = 0; name < NAMES; name++)
		if (objects[index][name])
			assert_int_equal(set(cluster, changed_kinds[index], objects[index][name]), 0);
	cluster_list_end(cluster, changed_kinds[index]);
}

/* One object comes, changes or goes. Now and then the event is lost, and a list makes up for it. */
static void change(struct cluster *cluster, char *objects[CHANGED_KINDS][NAMES], unsigned *seed)
{
	int index = draw(seed, CHANGED_KINDS), name = draw(seed, NAMES);
	enum cluster_kind kind = changed_kinds[index];
	AUTO_FREE char *old = objects[index][name];

	objects[index][name] = draw(seed, 4) ? random_object(seed, kind, name) : NULL;
	if (!draw(seed, 10))
		list_all(cluster, objects, index);
	else if (objects[index][name])
		assert_int_equal(set(cluster, kind, objects[index][name]), 0);
	else if (old)
		delete_object(cluster, kind, old);
}

static void any_history_gives_the_answers_of_a_fresh_read(void **state)
{
	struct workload workloads[] = {
		workload_of(POD(ONE_CPU "nodeSelector: {zone: z1}")),
		workload_of(POD(ASKING("x.io/gpu: 1") NEAR(TERM("zone", "db", "")))),
		workload_of(POD(ONE_CPU SPREAD(SKEW("zone", 2, "")) APART(TERM("host", "db", "")))),
		workload_of(POD("containers: [{ports: [{hostPort: 80}]}]")),
	};
	AUTO_CLUSTER struct cluster *live = cluster_new();
	char *objects[CHANGED_KINDS][NAMES] = { 0 };
	unsigned seed = 3;

	for (int round = 0; round < 300; round++) {
		AUTO_CLUSTER struct cluster *fresh = cluster_new();

		for (int i = 0; i < 10; i++)
			change(live, objects, &seed);
		for (int index = CHANGED_KINDS; index-- > 0;)
			list_all(fresh, objects, index);
		assert_same_answers(live, fresh, workloads, ARRAY_LEN(workloads));
	}
	assert_in_range(cluster_node_slots(live), 2, NAMES + 1);
	for (int index = 0; index < CHANGED_KINDS; index++) {
		for (int name = 0; name < NAMES; name++)
			free(TAKE(objects[index][name]));
		list_all(live, objects, index);
	}
	assert_holds_nothing(live);
	for (size_t i = 0; i < ARRAY_LEN(workloads); i++)
		workload_free(&workloads[i]);
}

static void names_keep_their_numbers_while_others_come_and_go(void **state)
{
	struct intern intern = { 0 };
	uint32_t ids[500] = { 0 };
	unsigned seed = 5;

	for (int round = 0; round < 50000; round++) {
		int number = draw(&seed, ARRAY_LEN(ids));
		struct str name = { (const char *)&number, sizeof(number) };

		assert_int_equal(intern_find(&intern, name), ids[number]);
		if (ids[number])
			intern_release(&intern, ids[number]);
		ids[number] = ids[number] ? 0 : intern_hold(&intern, name);
	}
	assert_in_range(intern.highest, 1, ARRAY_LEN(ids));
	intern_free(&intern);
}

static void an_unreadable_object_is_owned_up_to_until_it_goes(void **state)
{
	AUTO_CLUSTER struct cluster *cluster = cluster_of(NODE("a", "", 2) RUNNING("p", "a", "", ONE_CPU));

	assert_int_equal(
		set(cluster, KIND_POD, "{metadata: {name: p}, spec: {nodeName: a, " ASKING("cpu: x") "}}"),
		-EINVAL);
	assert_answer(cluster, POD(ONE_CPU), "2 pods | 1 node: insufficient cpu");
	delete_object(cluster, KIND_POD, "{metadata: {name: p}}");
	assert_answer(cluster, POD(ONE_CPU), "2 | 1 node: insufficient cpu");
	assert_int_equal(set(cluster, KIND_NODE, "{metadata: {name: b}, spec: {taints: 1}}"), -EINVAL);
	assert_answer(cluster, POD(ONE_CPU),
	              "unknown | cannot read Node b: spec.taints: expected a list, found an integer");
	cluster_list_begin(cluster, KIND_NODE);
	cluster_list_end(cluster, KIND_NODE);
	assert_answer(cluster, POD(ONE_CPU), "0 | no nodes");
}

/* `count` names that no other `owner` has, each with the amount 1. */
static const char *own_names(struct arena *arena, int owner, int count)
{
	AUTO_BUF struct buf text = BUF(1 << 20);

	for (int i = 0; i < count; i++)
		buf_printf(&text, ", x.io/r%d-%d: 1", owner, i);
	return arena_strdup(arena, buf_cstr(&text));
}

static int set_node_with(struct cluster *cluster, int number, const char *names)
{
	AUTO_FREE char *yaml = xasprintf(
		"{metadata: {name: n%d}, status: {allocatable: {cpu: 4, pods: 9%s}}}", number, names);

	return set(cluster, KIND_NODE, yaml);
}

static int set_pod_with(struct cluster *cluster, int number, const char *node, const char *names)
{
	AUTO_FREE char *yaml =
		xasprintf("{metadata: {name: p%d}, spec: {nodeName: '%s', " ASKING("cpu: 1%s") "}}", number,
	                  node, names);

	return set(cluster, KIND_POD, yaml);
}

static void many_resource_names_spoil_no_count(void **state)
{
	AUTO_CLUSTER struct cluster *cluster = cluster_new();
	AUTO_ARENA struct arena arena = { 0 };

	/* The pods come first, so their names take the first columns. Each pod has one name of its node's. */
	for (int i = 0; i < 6; i++)
		assert_int_equal(set_pod_with(cluster, i, arena_printf(&arena, "n%d", i),
		                              arena_printf(&arena, "%s%s", own_names(&arena, 10 + i, 400),
		                                           own_names(&arena, i, 1))),
		                 0);
	for (int i = 0; i < 6; i++)
		assert_int_equal(set_node_with(cluster, i, own_names(&arena, i, 400)), 0);
	assert_int_equal(cluster_column_count(cluster), 2 * CLUSTER_COLUMNS);
	assert_answer(cluster, POD(ONE_CPU), "18 | 6 nodes: insufficient cpu");
	for (int i = 0; i < 6; i++) {
		const char *taken = arena_printf(&arena, "x.io/r%d-0", i),
			   *free = arena_printf(&arena, "x.io/r%d-399", i);
		size_t slot = (size_t)i + 1;

		assert_int_equal(cluster_column_of(&arena, cluster, taken)->requested[slot], 1);
		assert_int_equal(cluster_column_of(&arena, cluster, taken)->free[slot], 0);
		assert_int_equal(cluster_column_of(&arena, cluster, free)->free[slot], 1);
	}
	assert_null(cluster_column(cluster, "x.io/r5-399"));
	assert_answer(cluster, POD("containers: [{resources: {limits: {x.io/r5-399: 1}}}]"),
	              "1 | 6 nodes: insufficient x.io/r5-399");

	assert_int_equal(set_pod_with(cluster, 7, "", own_names(&arena, 7, RESOURCES_MAX)), 0);
	assert_int_equal(cluster_pending_pods(cluster), 1);
	assert_answer(cluster, POD(ONE_CPU), "18 | 6 nodes: insufficient cpu");
	assert_int_equal(set_pod_with(cluster, 7, "n0", own_names(&arena, 7, RESOURCES_MAX)), -E2BIG);
	assert_non_null(strstr(cluster_why_unknown(cluster), "cannot read Pod default/p7"));

	for (enum cluster_kind kind = KIND_NODE; kind <= KIND_POD; kind++) {
		cluster_list_begin(cluster, kind);
		cluster_list_end(cluster, kind);
	}
	assert_null(cluster_why_unknown(cluster));
	assert_null(cluster_column_of(&arena, cluster, "x.io/r5-399"));
	assert_int_equal(cluster_column_count(cluster), 0);
}

static void a_copy_and_its_original_change_apart(void **state)
{
	struct cluster *original = cluster_of(NODE("a", "", 4) RUNNING(
		"p", "a", "", ONE_CPU) "{kind: ResourceQuota, metadata: {name: q}, status: {hard: {pods: 2}, "
	                               "used: {pods: 0}}},"
	                               "{kind: StorageClass, metadata: {name: fast}, provisioner: x},");
	AUTO_CLUSTER struct cluster *copy = cluster_copy(original);
	AUTO_WORKLOAD struct workload workload = workload_of(POD(ONE_CPU));

	assert_int_equal(fit_reserve(copy, &workload, 1), 1);
	assert_answer(original, POD(ONE_CPU), "2 | 1 node: quota on pods (q)");
	delete_object(original, KIND_NODE, "{metadata: {name: a}}");
	cluster_free(original);
	assert_answer(copy, POD(ONE_CPU), "1 | 1 node: quota on pods (q)");
	assert_true(cluster_has(copy, KIND_STORAGE_CLASS, NULL, "fast"));
	delete_object(copy, KIND_RESOURCE_QUOTA, "{metadata: {name: q}}");
	delete_object(copy, KIND_POD, "{metadata: {name: p}}");
	assert_answer(copy, POD(ONE_CPU), "3 | 1 node: insufficient cpu");
}

static void unschedulable_pods_keep_their_owner_and_time(void **state)
{
#define WAITING(name, reason)                                                                                \
	"{kind: Pod, metadata: {name: " name                                                                 \
	", ownerReferences: [{kind: ReplicaSet, name: rs, uid: u, controller: true}]}, "                     \
	"status: {conditions: [{type: PodScheduled, status: 'False', reason: " reason                        \
	", lastTransitionTime: '1970-01-01T00:01:00Z'}]}},"
	AUTO_CLUSTER struct cluster *cluster =
		cluster_of(WAITING("p", "Unschedulable") WAITING("q", "SchedulingGated"));
	AUTO_ARENA struct arena arena = { 0 };
	struct unschedulable_pod *pods;

	assert_int_equal(cluster_pending_pods(cluster), 2);
	assert_int_equal(cluster_unschedulable(&arena, cluster, "other", &pods), 0);
	assert_int_equal(cluster_unschedulable(&arena, cluster, "default", &pods), 1);
	assert_string_equal(pods[0].owner_kind, "ReplicaSet");
	assert_string_equal(pods[0].owner_name, "rs");
	assert_string_equal(pods[0].owner_uid, "u");
	assert_int_equal(pods[0].since_s, 60);
	cluster_forbid(cluster, KIND_POD);
	assert_holds_nothing(cluster);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(any_history_gives_the_answers_of_a_fresh_read),
		cmocka_unit_test(names_keep_their_numbers_while_others_come_and_go),
		cmocka_unit_test(an_unreadable_object_is_owned_up_to_until_it_goes),
		cmocka_unit_test(many_resource_names_spoil_no_count),
		cmocka_unit_test(a_copy_and_its_original_change_apart),
		cmocka_unit_test(unschedulable_pods_keep_their_owner_and_time),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
