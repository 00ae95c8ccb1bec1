#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/mem.h"
#include "base/str.h"
#include "capacity/divide.h"

#define CLUSTERS 4

static const char *const names[] = { "a", "b", "c", "d", "e", "f", "g", "h" };

struct division {
	enum divide_strategy strategy;
	int32_t wanted;
	size_t count;
	int32_t fitting[CLUSTERS], existing[CLUSTERS], weight[CLUSTERS], assigned[CLUSTERS];
	int64_t lacking;
	const char *uid;
};

static void check(const struct division *cases, size_t count)
{
	for (const struct division *c = cases; c < cases + count; c++) {
		struct divide_cluster clusters[CLUSTERS];

		for (size_t i = 0; i < c->count; i++)
			clusters[i] = (struct divide_cluster){ names[i], c->fitting[i], c->existing[i],
				                               c->weight[i], -1 };
		assert_int_equal(divide_replicas(c->strategy, c->wanted, c->uid, clusters, c->count),
		                 c->lacking);
		for (size_t i = 0; i < c->count; i++)
			if (clusters[i].assigned != c->assigned[i])
				fail_msg("case %td: %s got %d, not %d", c - cases, names[i],
				         clusters[i].assigned, c->assigned[i]);
	}
}

static void aggregated_uses_the_fewest_clusters(void **state)
{
	static const struct division cases[] = {
		{ DIVIDE_AGGREGATED, 1, 2, { 0, 1 }, .assigned = { 0, 1 } },
		{ DIVIDE_AGGREGATED, 12, 3, { 6, 12, 8 }, .assigned = { 0, 12, 0 } },
		/* The chosen clusters share by weight; the first is not filled up. */
		{ DIVIDE_AGGREGATED, 15, 3, { 6, 12, 8 }, .assigned = { 0, 9, 6 } },
		{ DIVIDE_AGGREGATED, 3, 3, { 5, 5, 5 }, .assigned = { 3, 0, 0 } },
		{ DIVIDE_AGGREGATED, 0, 2, { 5, 5 }, .assigned = { 0, 0 } },
		{ DIVIDE_AGGREGATED, 27, 3, { 6, 12, 8 }, .assigned = { 0, 0, 0 }, .lacking = 1 },
		{ DIVIDE_AGGREGATED, 2, 0, .lacking = 2 },
	};

	check(cases, ARRAY_LEN(cases));
}

static void scaling_keeps_what_is_placed(void **state)
{
	static const struct division cases[] = {
		{ DIVIDE_AGGREGATED, 5, 2, { 0, 90 }, { 5, 0 }, .assigned = { 5, 0 } },
		{ DIVIDE_AGGREGATED, 7, 2, { 2, 90 }, { 5, 0 }, .assigned = { 7, 0 } },
		{ DIVIDE_AGGREGATED, 8, 2, { 0, 90 }, { 5, 0 }, .assigned = { 5, 3 } },
		{ DIVIDE_AGGREGATED, 4, 2, { 90, 0 }, { 3, 6 }, .assigned = { 0, 4 } },
		{ DIVIDE_AGGREGATED, 12, 2, { 1, 1 }, { 3, 6 }, .assigned = { 3, 6 }, .lacking = 1 },
		{ DIVIDE_DYNAMIC, 10, 2, { 10, 30 }, { 6, 0 }, .assigned = { 7, 3 } },
		{ DIVIDE_DYNAMIC, 6, 3, { 90, 0, 90 }, { 3, 6, 0 }, .assigned = { 2, 4, 0 } },
		{ DIVIDE_DYNAMIC, 0, 2, { 1, 1 }, { 3, 6 }, .assigned = { 0, 0 } },
	};

	check(cases, ARRAY_LEN(cases));
}

static void static_and_duplicated_report_what_lacks_room(void **state)
{
	static const struct division cases[] = {
		{ DIVIDE_STATIC, 9, 2, { 9, 9 }, .weight = { 1, 2 }, .assigned = { 3, 6 } },
		{ DIVIDE_STATIC, 9, 2, { 9, 9 }, .weight = { 1, 3 }, .assigned = { 2, 7 } },
		{ DIVIDE_STATIC, 5, 3, { 9, 9, 9 }, .assigned = { 2, 2, 1 } },
		{ DIVIDE_STATIC, 4, 2, { 9, 0 }, { 0, 4 }, { 1, 0 }, .assigned = { 4, 0 } },
		{ DIVIDE_STATIC, 9, 2, { 9, 1 }, { 0, 2 }, { 1, 2 }, .assigned = { 3, 6 }, .lacking = 3 },
		{ DIVIDE_DUPLICATED, 4, 2, { 4, 1 }, { 0, 3 }, .assigned = { 4, 4 } },
		{ DIVIDE_DUPLICATED, 4, 2, { 3, 2 }, .assigned = { 4, 4 }, .lacking = 3 },
	};

	check(cases, ARRAY_LEN(cases));
}

static void ties_go_to_fewer_replicas_then_by_name(void **state)
{
	static const struct division cases[] = {
		{ DIVIDE_STATIC, 2, 2, { 9, 9 }, .weight = { 3, 1 }, .assigned = { 1, 1 } },
		/* FNV-1a gives 0xe40c292c for "a" and 0xe70c2de5 for "b". */
		{ DIVIDE_STATIC, 1, 2, { 9, 9 }, .assigned = { 1, 0 }, .uid = "a" },
		{ DIVIDE_STATIC, 1, 2, { 9, 9 }, .assigned = { 0, 1 }, .uid = "b" },
		{ DIVIDE_STATIC, 1, 2, { 9, 9 }, .assigned = { 1, 0 }, .uid = "" },
	};

	check(cases, ARRAY_LEN(cases));
}

static void the_largest_counts_neither_overflow_nor_crawl(void **state)
{
	static const struct division cases[] = {
		{ DIVIDE_DYNAMIC,
		  INT32_MAX,
		  2,
		  { INT32_MAX, INT32_MAX },
		  .assigned = { 1 << 30, (1 << 30) - 1 } },
		{ DIVIDE_AGGREGATED, INT32_MAX, 2, { INT32_MAX, 5 }, { 7, 0 }, .assigned = { INT32_MAX, 0 } },
	};

	check(cases, ARRAY_LEN(cases));
}

static int32_t draw(uint64_t *seed, int32_t below)
{
	*seed = *seed * 6364136223846793005U + 1442695040888963407U;
	return (int32_t)((*seed >> 33) % (uint64_t)below);
}

/* The method as it is defined: from nothing, a replica at a time. */
static void webster(const struct divide_cluster *clusters, size_t count, int32_t wanted, int64_t *given)
{
	while (wanted-- > 0) {
		size_t best = 0;

		for (size_t i = 1; i < count; i++) {
			int64_t lead = clusters[i].fitting * (2 * given[best] + 1) -
			               clusters[best].fitting * (2 * given[i] + 1);

			if (lead > 0 || (lead == 0 && given[i] < given[best]))
				best = i;
		}
		given[best]++;
	}
}

static void dynamic_equals_the_method_taken_step_by_step(void **state)
{
	uint64_t seed = 1;

	for (int round = 0; round < 3000; round++) {
		struct divide_cluster clusters[ARRAY_LEN(names)];
		int64_t given[ARRAY_LEN(names)] = { 0 };
		size_t count = 1 + (size_t)draw(&seed, ARRAY_LEN(names));
		int32_t fitting = 0;

		for (size_t i = 0; i < count; i++) {
			clusters[i] = (struct divide_cluster){ names[i], draw(&seed, 1 << draw(&seed, 8)) };
			fitting += clusters[i].fitting;
		}
		int32_t wanted = draw(&seed, fitting + 1);
		webster(clusters, count, wanted, given);
		assert_int_equal(divide_replicas(DIVIDE_DYNAMIC, wanted, NULL, clusters, count), 0);
		for (size_t i = 0; i < count; i++)
			assert_int_equal(clusters[i].assigned, given[i]);
	}
}

static void no_cluster_gets_more_than_it_has_room_for(void **state)
{
	uint64_t seed = 2;

	for (int round = 0; round < 5000; round++) {
		struct divide_cluster clusters[ARRAY_LEN(names)];
		size_t count = 1 + (size_t)draw(&seed, ARRAY_LEN(names));
		int32_t most = 0, held = 0, sum = 0;

		for (size_t i = 0; i < count; i++) {
			clusters[i] = (struct divide_cluster){ names[i], draw(&seed, 20),
				                               draw(&seed, 2) * draw(&seed, 9) };
			most += clusters[i].fitting + clusters[i].existing;
			held += clusters[i].existing;
		}
		int32_t wanted = draw(&seed, most + 1);
		assert_int_equal(divide_replicas(round % 2 ? DIVIDE_DYNAMIC : DIVIDE_AGGREGATED, wanted,
		                                 "uid", clusters, count),
		                 0);
		for (const struct divide_cluster *c = clusters; c < clusters + count; c++) {
			assert_in_range(c->assigned, wanted < held ? 0 : c->existing,
			                c->existing + (wanted < held ? 0 : c->fitting));
			sum += c->assigned;
		}
		assert_int_equal(sum, wanted);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(aggregated_uses_the_fewest_clusters),
		cmocka_unit_test(scaling_keeps_what_is_placed),
		cmocka_unit_test(static_and_duplicated_report_what_lacks_room),
		cmocka_unit_test(ties_go_to_fewer_replicas_then_by_name),
		cmocka_unit_test(the_largest_counts_neither_overflow_nor_crawl),
		cmocka_unit_test(dynamic_equals_the_method_taken_step_by_step),
		cmocka_unit_test(no_cluster_gets_more_than_it_has_room_for),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
