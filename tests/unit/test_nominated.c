#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "fit_examples.h"

#define WAITING(name, node, labels, spec)                                                                    \
	"{kind: Pod, metadata: {name: " name ", labels: {" labels "}}, spec: {" spec "}, "                   \
	"status: {phase: Pending, nominatedNodeName: " node "}},"
#define CLASS(name, value) "{kind: PriorityClass, metadata: {name: " name "}, value: " #value "},"
#define ONE_ZONE NODE("a", "zone: x", 4) NODE("b", "zone: x", 4)
#define PORT_80 "containers: [{name: c, ports: [{containerPort: 80, hostPort: 80}]}], "
#define THREE_CPUS ASKING("cpu: 3")
#define FULL(count) #count " | 2 nodes: insufficient cpu"

static void room_is_kept_from_pods_of_no_higher_priority(void **state)
{
#define RANKED ONE_ZONE CLASS("equal", 10) CLASS("above", 11) WAITING("w", "a", "", THREE_CPUS "priority: 10")
	static const struct example examples[] = {
		{ RANKED, POD(ONE_CPU), FULL(5) },
		{ RANKED, POD(ONE_CPU "priorityClassName: equal"), FULL(5) },
		{ RANKED, POD(ONE_CPU "priorityClassName: above"), FULL(8) },
		{ ONE_ZONE WAITING("w", "null", "", THREE_CPUS), POD(ONE_CPU), FULL(8) },
		{ ONE_ZONE WAITING("w", "gone", "", THREE_CPUS), POD(ONE_CPU), FULL(8) },
		{ ONE_ZONE WAITING("w", "a", "", THREE_CPUS) WAITING("v", "a", "", THREE_CPUS), POD(ONE_CPU),
		  FULL(4) },
		{ NODE_WITH("a", "", "cpu: 9, pods: 2", "") WAITING("w", "a", "", ONE_CPU), POD(ONE_CPU),
		  "1 | 1 node: insufficient pods" },
		{ ONE_ZONE WAITING("w", "a", "", THREE_CPUS "priority: 1000"),
		  POD(ONE_CPU "priorityClassName: system-node-critical"), FULL(8) },
	};

	check_examples(examples, ARRAY_LEN(examples));
}

static void a_nomination_that_may_not_hold_gives_an_upper_bound(void **state)
{
	static const struct example examples[] = {
		{ ONE_ZONE WAITING("w", "a", "", THREE_CPUS "schedulerName: volcano"), POD(ONE_CPU),
		  "8 nominated-pods | 2 nodes: insufficient cpu" },
		{ ONE_ZONE WAITING("w", "a", "", THREE_CPUS "schedulingGates: [{name: g}]"), POD(ONE_CPU),
		  "8 nominated-pods | 2 nodes: insufficient cpu" },
		{ ONE_ZONE WAITING("w", "a", "", THREE_CPUS), POD(ONE_CPU "priorityClassName: unseen"),
		  "8 nominated-pods | 2 nodes: insufficient cpu" },
		{ ONE_ZONE WAITING("w", "a", "", THREE_CPUS "schedulerName: volcano"),
		  POD(ONE_CPU "nodeSelector: {host: b}"),
		  "4 | 1 node: node selector; 1 node: insufficient cpu" },
	};

	check_examples(examples, ARRAY_LEN(examples));
}

static int64_t exact_count(const char *objects, const char *yaml)
{
	AUTO_CLUSTER struct cluster *cluster = cluster_of(objects);
	AUTO_WORKLOAD struct workload workload = workload_of(yaml);
	AUTO_FIT struct fit fit = { 0 };

	fit_count(cluster, &workload, &fit);
	assert_int_equal(fit.accuracy, FIT_EXACT);
	return fit.replicas;
}

static void rules_keep_replicas_off_its_node_alone(void **state)
{
#define DB ONE_ZONE WAITING("w", "a", "app: db", ONE_CPU)
	assert_int_equal(exact_count(ONE_ZONE WAITING("w", "a", "", PORT_80), POD(PORT_80)), 1);
	assert_int_equal(exact_count(DB, POD(ONE_CPU APART(TERM("zone", "db", "")))), 4);
	assert_int_equal(exact_count(DB, POD(ONE_CPU APART(TERM("rack", "db", "")))), 7);
	/* It attracts nothing, as it may never run. */
	assert_int_equal(exact_count(DB, POD(ONE_CPU NEAR(TERM("zone", "db", "")))), 0);
}

static void its_own_anti_affinity_counts_only_if_the_filter_runs_anyway(void **state)
{
#define HOSTILE ONE_ZONE WAITING("w", "a", "", ONE_CPU APART(TERM("zone", "web", "")))
#define ELSEWHERE NODE("c", "", 4) RUNNING("r", "c", "", APART(TERM("host", "web", "")))
	assert_int_equal(exact_count(HOSTILE, POD(ONE_CPU)), 7);
	assert_int_equal(exact_count(HOSTILE, POD(ONE_CPU APART(TERM("zone", "nobody", "")))), 4);
	assert_int_equal(exact_count(HOSTILE ELSEWHERE, POD(ONE_CPU)), 4);
}

static void a_nomination_ends_with_its_pod(void **state)
{
	AUTO_CLUSTER struct cluster *cluster = cluster_of(ONE_ZONE WAITING("w", "a", "app: db", THREE_CPUS));
	AUTO_JV_PARSER struct jv_parser *parser = jv_parser_new();
	struct jv moved = jv_of_yaml(parser, "{metadata: {name: w}, spec: {" ONE_CPU
	                                     "}, status: {nominatedNodeName: b}}");
	struct err err;

	assert_int_equal(cluster_count_pods(cluster, "default", &(struct selector){ 0 }), 0);
	AUTO_CLUSTER struct cluster *copy = cluster_copy(cluster);
	assert_int_equal(cluster_set(cluster, KIND_POD, moved, &err), 0);
	assert_answer(cluster, POD(ONE_CPU), FULL(7));
	cluster_delete(cluster, KIND_POD, moved);
	assert_answer(cluster, POD(ONE_CPU), FULL(8));
	assert_answer(copy, POD(ONE_CPU), FULL(5));
}

enum {
	NODES = 4,
	ZONES = 3,
	ROOM_MAX = 3,
	STATES = 256, /* (ROOM_MAX + 1) ^ NODES */
};

struct problem {
	int zone[NODES], room[NODES], running[NODES], nominated[NODES];
	int skew, min_domains;
	int placed[NODES];
	bool visited[STATES];
	int least, most; /* over all orders */
};

/* The spread filter on one node, with `extra` pods added to it. */
static bool passes(const struct problem *problem, int node, int extra)
{
	int pods[ZONES] = { 0 }, least = INT32_MAX, domains = 0;
	bool exists[ZONES] = { false };

	for (int i = 0; i < NODES; i++) {
		pods[problem->zone[i]] += problem->running[i] + problem->placed[i] + (i == node ? extra : 0);
		exists[problem->zone[i]] = true;
	}
	for (int zone = 0; zone < ZONES; zone++) {
		domains += exists[zone];
		least = exists[zone] ? MIN(least, pods[zone]) : least;
	}
	return pods[problem->zone[node]] + 1 - (domains < problem->min_domains ? 0 : least) <= problem->skew;
}

static void try_every_order(struct problem *problem, int replicas)
{
	int key = 0;
	bool stuck = true;

	for (int node = 0; node < NODES; node++)
		key = key * (ROOM_MAX + 1) + problem->placed[node];
	if (problem->visited[key])
		return;
	problem->visited[key] = true;
	for (int node = 0; node < NODES; node++) {
		if (problem->placed[node] == problem->room[node] || !passes(problem, node, 0) ||
		    !passes(problem, node, problem->nominated[node]))
			continue;
		stuck = false;
		problem->placed[node]++;
		try_every_order(problem, replicas + 1);
		problem->placed[node]--;
	}
	if (stuck) {
		problem->least = MIN(problem->least, replicas);
		problem->most = MAX(problem->most, replicas);
	}
}

static struct cluster *draw_problem(unsigned *seed, struct problem *problem)
{
	AUTO_BUF struct buf objects = BUF(1 << 16);

	*problem = (struct problem){ .least = INT32_MAX };
	problem->skew = 1 + draw(seed, 3);
	problem->min_domains = 1 + draw(seed, 4) * draw(seed, 2);
	for (int i = 0; i < NODES; i++) {
		problem->zone[i] = draw(seed, ZONES);
		problem->room[i] = draw(seed, ROOM_MAX + 1);
		problem->running[i] = draw(seed, 2);
		problem->nominated[i] = MAX(0, draw(seed, 5) - 2);
		buf_printf(&objects, NODE_WITH("n%d", "zone: z%d", "cpu: %d, pods: 110", ""), i, i,
		           problem->zone[i], problem->room[i]);
		if (problem->running[i])
			buf_printf(&objects, RUNNING("r%d", "n%d", "app: web", ""), i, i);
		for (int j = 0; j < problem->nominated[i]; j++)
			buf_printf(&objects, WAITING("w%d-%d", "n%d", "app: web", ""), i, j, i);
	}
	return cluster_of(buf_cstr(&objects));
}

static void a_spread_agrees_with_every_order_of_placing(void **state)
{
	int exact = 0, problems = 400;
	unsigned seed = 1;

	for (int i = 0; i < problems; i++) {
		struct problem problem;
		AUTO_CLUSTER struct cluster *cluster = draw_problem(&seed, &problem);
		AUTO_FREE char *yaml = xasprintf(POD(ONE_CPU SPREAD(SKEW("zone", % d, "minDomains: %d"))),
		                                 problem.skew, problem.min_domains);
		AUTO_WORKLOAD struct workload workload = workload_of(yaml);
		AUTO_FIT struct fit fit = { 0 };

		try_every_order(&problem, 0);
		fit_count(cluster, &workload, &fit);
		assert_in_range(fit.replicas, problem.most,
		                fit.accuracy == FIT_EXACT ? problem.least : INT32_MAX);
		assert_in_range(fit.certain, 0, problem.least);
		exact += fit.accuracy == FIT_EXACT;
	}
	assert_in_range(exact, problems * 3 / 4, problems - 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(room_is_kept_from_pods_of_no_higher_priority),
		cmocka_unit_test(a_nomination_that_may_not_hold_gives_an_upper_bound),
		cmocka_unit_test(rules_keep_replicas_off_its_node_alone),
		cmocka_unit_test(its_own_anti_affinity_counts_only_if_the_filter_runs_anyway),
		cmocka_unit_test(a_nomination_ends_with_its_pod),
		cmocka_unit_test(a_spread_agrees_with_every_order_of_placing),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
