#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/mem.h"
#include "capacity/packing/packing.h"
#include "capacity/simulation.h"

enum {
	NODES = 12,
	PARTS = 4,
};

/* The cluster as plain numbers, placed on one pod at a time. */
struct plain_node {
	bool present, blue;
	int cpu, gpu, pods;
};

struct plain_part {
	int replicas, cpu, gpu;
	bool needs_blue;
};

static int pick(unsigned *seed, int below)
{
	return rand_r(seed) % below;
}

static bool place_plainly(struct plain_node *nodes, const struct plain_part *parts, size_t count)
{
	for (const struct plain_part *part = parts; part < parts + count; part++) {
		for (int replica = 0; replica < part->replicas; replica++) {
			struct plain_node *node = nodes;

			while (node < nodes + NODES &&
			       (!node->present || node->pods == 0 || node->cpu < part->cpu ||
			        node->gpu < part->gpu || (part->needs_blue && !node->blue)))
				node++;
			if (node == nodes + NODES)
				return false;
			node->pods--;
			node->cpu -= part->cpu;
			node->gpu -= part->gpu;
		}
	}
	return true;
}

static void change_node(struct cluster *cluster, struct plain_node *nodes, unsigned *seed, int shrink)
{
	int index = pick(seed, NODES);
	struct plain_node *node = &nodes[index];
	AUTO_JV_PARSER struct jv_parser *parser = jv_parser_new();
	struct jv object;
	struct err err;

	*node = (struct plain_node){ pick(seed, 4) > 0, pick(seed, 2), pick(seed, 200 / shrink),
		                     pick(seed, 40 / shrink), pick(seed, 300 / shrink) };
	AUTO_FREE char *text = xasprintf(
		"{\"metadata\": {\"name\": \"node-%02d\", \"labels\": {\"colour\": \"%s\"}}, \"status\": "
		"{\"allocatable\": {\"cpu\": \"%d\", \"example.com/gpu\": \"%d\", \"pods\": \"%d\"}}}",
		index, node->blue ? "blue" : "red", node->cpu, node->gpu, node->pods);
	assert_int_equal(jv_parse(parser, str_of(text), &object, &err), 0);
	if (node->present)
		assert_int_equal(cluster_set(cluster, KIND_NODE, object, &err), 0);
	else
		cluster_delete(cluster, KIND_NODE, object);
}

static struct component_set random_set(struct arena *arena, struct plain_part *parts, unsigned *seed)
{
	struct component_set set = { ARENA_NEW(arena, struct workload, PARTS), 1 + pick(seed, PARTS) };

	for (size_t i = 0; i < set.count; i++) {
		struct workload *workload = &set.components[i];

		parts[i] = (struct plain_part){ (i == 0) + pick(seed, 4), pick(seed, 5), pick(seed, 4) == 0,
			                        pick(seed, 4) == 0 };
		*workload = (struct workload){ .namespace = "default",
			                       .wanted = parts[i].replicas,
			                       .summed = true };
		resources_entry(arena, &workload->resources.overhead, "cpu")->milli =
			(milli_t)parts[i].cpu * 1000;
		resources_entry(arena, &workload->resources.overhead, "example.com/gpu")->milli =
			(milli_t)parts[i].gpu * 1000;
		if (parts[i].needs_blue)
			labels_set(arena, &workload->node_selector, "colour", "blue");
	}
	return set;
}

/* One cluster and one cached order live through all rounds, so nodes sit in slots of every order. */
static void sets_are_never_fewer_than_by_first_fit(void **state)
{
	AUTO_CLUSTER struct cluster *cluster = cluster_new();
	struct plain_node nodes[NODES] = { 0 };
	struct node_order order = { 0 };
	unsigned seed = 1;
	int most = 0;

	for (int round = 0; round < 400; round++) {
		AUTO_ARENA struct arena arena = { 0 };
		struct plain_node left[NODES];
		struct plain_part parts[PARTS];
		int sets = 0;

		for (int changes = round ? pick(&seed, 3) : 0; changes > 0; changes--)
			change_node(cluster, nodes, &seed, 1);
		memcpy(left, nodes, sizeof(left));

		AUTO_SIMULATION struct simulation *simulation = simulation_new(cluster, &order);
		for (int assumed = pick(&seed, 2) * pick(&seed, 40); assumed > 0; assumed--) {
			struct component_set set = random_set(&arena, parts, &seed);

			simulation_assume(simulation, &set);
			place_plainly(left, parts, set.count);
		}
		struct component_set set = random_set(&arena, parts, &seed);
		while (place_plainly(left, parts, set.count))
			sets++;
		assert_in_range(simulation_count_sets(simulation, &set), sets,
		                set.count > 1 ? INT32_MAX : sets);
		most = MAX(most, sets);
	}
	assert_true(most > 500);
	free(order.slots);
}

static bool job_fits(const struct cluster *cluster, const struct component_set *set, int64_t copies)
{
	struct role roles[PARTS] = { 0 };
	AUTO_PACKING struct packing packing;

	for (size_t i = 0; i < set->count; i++) {
		roles[i].pod = set->components[i];
		roles[i].pod.wanted *= copies;
	}
	packing_find(cluster, &(struct job){ .roles = roles, .role_count = set->count }, &packing);
	assert_int_not_equal(packing.verdict, VERDICT_UNDETERMINED);
	return packing.verdict == VERDICT_YES;
}

static void sets_are_as_many_as_fit_as_one_job(void **state)
{
	AUTO_CLUSTER struct cluster *cluster = cluster_new();
	struct plain_node nodes[NODES] = { 0 };
	struct node_order order = { 0 };
	unsigned seed = 2;
	int missed = 0;

	for (int round = 0; round < 600; round++) {
		AUTO_ARENA struct arena arena = { 0 };
		struct plain_node left[NODES];
		struct plain_part parts[PARTS];
		int first_fit = 0;

		change_node(cluster, nodes, &seed, 12);
		memcpy(left, nodes, sizeof(left));

		AUTO_SIMULATION struct simulation *simulation = simulation_new(cluster, &order);
		struct component_set set = random_set(&arena, parts, &seed);
		int sets = simulation_count_sets(simulation, &set);
		assert_true(job_fits(cluster, &set, sets));
		assert_false(job_fits(cluster, &set, sets + 1));
		while (place_plainly(left, parts, set.count))
			first_fit++;
		missed += first_fit < sets;
	}
	assert_true(missed > 50);
	free(order.slots);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(sets_are_never_fewer_than_by_first_fit),
		cmocka_unit_test(sets_are_as_many_as_fit_as_one_job),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
