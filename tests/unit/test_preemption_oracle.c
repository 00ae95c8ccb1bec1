/* Preemption the slow way, on copies of the cluster and with the ordinary filters, against the sums of a
 * scene. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "advice/victims.h"
#include "advice_support.h"
#include "capacity/recall.h"
#include "capacity/standing.h"

enum {
	SEEDS = 400,
	PODS_MAX = 12,
	REPLICAS_MAX = 200,
};

static const char *const apps[] = { "web", "db", "cache" }, *const keys[] = { "host", "host", "zone" };

static void add_rule(struct buf *text, unsigned *seed, int kinds)
{
	const char *key = keys[draw(seed, 3)], *app = apps[draw(seed, 3)];

	switch (draw(seed, kinds)) {
	case 0:
		buf_printf(text, APART(TERM("%s", "%s", "")), key, app);
		break;
	case 1:
		buf_printf(text, NEAR(TERM("%s", "%s", "")), key, app);
		break;
	case 2:
		buf_printf(text, SPREAD(SKEW("%s", 1, "")), key);
		break;
	default:
		break;
	}
}

static void add_container(struct buf *text, unsigned *seed)
{
	int mcpu = 500 + 500 * draw(seed, 4), gib = 4 + 9 * draw(seed, 4);

	buf_printf(text,
	           "containers: [{name: c, resources: {requests: {cpu: %dm, memory: %dGi}}, ports: [%s]}], ",
	           mcpu, gib, draw(seed, 6) ? "" : "{containerPort: 80, hostPort: 80}");
}

static struct cluster *draw_cluster(unsigned *seed)
{
	AUTO_BUF struct buf text = BUF(1 << 16);
	int nodes = 2 + draw(seed, 3);

	buf_puts(&text, HIGH_CLASS);
	for (int i = 0; i < nodes; i++)
		buf_printf(&text, NODE("n%1$d", "zone: z%2$d", 4), i, draw(seed, 2));
	for (int i = draw(seed, PODS_MAX); i >= 0; i--) {
		int node = draw(seed, nodes), priority = 40 * draw(seed, 4);

		buf_printf(&text,
		           "{kind: Pod, metadata: {name: p%d, labels: {app: %s}}, status: {startTime: "
		           "'2026-01-01T00:%02d:00Z'}, "
		           "spec: {nodeName: n%d, priority: %d, ",
		           i, apps[draw(seed, 3)], i * 5 % PODS_MAX, node, priority);
		add_container(&text, seed);
		add_rule(&text, seed, 10);
		buf_puts(&text, "}},");
	}
	return cluster_of(buf_cstr(&text));
}

static struct workload draw_workload(unsigned *seed)
{
	AUTO_BUF struct buf spec = BUF(1 << 16);

	add_container(&spec, seed);
	add_rule(&spec, seed, 5);
	AUTO_FREE char *yaml = xasprintf(POD(HIGH "%s"), buf_cstr(&spec));
	return workload_of(yaml);
}

/* With the pods whose ids are set in `without` gone. */
static bool fits_on(const struct cluster *cluster, const struct workload *pod, uint32_t slot,
                    uint32_t without)
{
	AUTO_CLUSTER struct cluster *copy = cluster_copy(cluster);
	AUTO_QUERY struct query query;

	for (uint32_t id = 1; id <= PODS_MAX; id++)
		if (without & 1U << id)
			pods_remove(copy, id);
	query_begin(&query, copy, pod);
	query_filter(&query);
	return query.fitting[slot] && !rules_refusing(query.rules, query.rule_count, slot);
}

static int64_t importance(const struct cluster *cluster, uint32_t id)
{
	return standing_of(cluster, pod_row(cluster, id)).priority * (INT64_C(1) << 32) -
	       pod_row(cluster, id)->started_s;
}

/* As a set of ids; 0 if preempting on the node does not help. */
static uint32_t victims_on(const struct cluster *cluster, const struct workload *pod, uint32_t slot)
{
	uint32_t victims = 0;

	INTERN_EACH (id, &cluster->pods)
		if (pod_row(cluster, id)->node == slot &&
		    standing_of(cluster, pod_row(cluster, id)).priority < 100)
			victims |= 1U << id;
	if (!victims || !fits_on(cluster, pod, slot, victims))
		return 0;
	for (uint32_t untried = victims; untried;) {
		uint32_t next = 0;

		for (uint32_t id = 1; id <= PODS_MAX; id++)
			if (untried & 1U << id &&
			    (!next || importance(cluster, id) > importance(cluster, next)))
				next = id;
		untried &= ~(1U << next);
		if (fits_on(cluster, pod, slot, victims & ~(1U << next)))
			victims &= ~(1U << next);
	}
	return victims;
}

/* Places one replica on a node drawn from those with room, or else from those where it can preempt. */
static bool place_one(struct cluster *cluster, const struct workload *pod, unsigned *seed)
{
	const uint32_t slots = (uint32_t)cluster_node_slots(cluster),
		       first = (uint32_t)draw(seed, (int)slots);
	int32_t counts[8] = { 0 };

	for (uint32_t turn = 0; turn < 2 * slots; turn++) {
		uint32_t slot = (first + turn) % slots,
			 victims = turn < slots ? 0 : victims_on(cluster, pod, slot);

		if (!victims && (turn >= slots || !fits_on(cluster, pod, slot, 0)))
			continue;
		for (uint32_t id = 1; id <= PODS_MAX; id++)
			if (victims & 1U << id)
				pods_remove(cluster, id);
		counts[slot] = 1;
		fit_reserve_on(cluster, pod, counts);
		return true;
	}
	return false;
}

static void check_first_victims(const struct cluster *cluster, const struct workload *pod, int *compared)
{
	for (uint32_t slot = 1; slot < cluster_node_slots(cluster); slot++) {
		AUTO_ARENA struct arena arena = { 0 };
		int32_t allowed[8] = { 0 }, counts[8] = { 0 };
		struct victims victims = { 0 };
		AUTO_SCENE struct scene scene;
		uint32_t named = 0;

		allowed[slot] = 1;
		scene_begin(&scene, cluster, pod);
		victims_simulate(&arena, &scene, 1, allowed, counts, &victims);
		for (size_t i = 0; i < victims.count; i++)
			named |= 1U << victims.items[i].pod;
		assert_int_equal(named, fits_on(cluster, pod, slot, 0) ? 0 : victims_on(cluster, pod, slot));
		*compared += !!named;
	}
}

static void counts_and_victims_agree_with_trials_on_copies(void **state)
{
	int exact = 0, compared = 0;

	for (unsigned start = 0; start < SEEDS; start++) {
		unsigned seed = start * 7919;
		AUTO_CLUSTER struct cluster *cluster = draw_cluster(&seed);
		AUTO_WORKLOAD struct workload pod = draw_workload(&seed);
		AUTO_FIT struct fit fit = { 0 };
		int64_t placed = 0;
		struct scene scene;

		check_first_victims(cluster, &pod, &compared);
		scene_begin(&scene, cluster, &pod);
		scene_count(&scene, &fit);
		scene_free(&scene);
		while (placed < REPLICAS_MAX && place_one(cluster, &pod, &seed))
			placed++;
		if (placed > fit.replicas || placed < fit.certain)
			fail_msg("seed %u: placed %" PRId64 ", counted %" PRId64 " to %" PRId64, start,
			         placed, fit.certain, fit.replicas);
		exact += fit.accuracy == FIT_EXACT;
	}
	assert_in_range(exact, SEEDS * 2 / 3, SEEDS);
	assert_in_range(compared, SEEDS / 2, SEEDS * 4);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(counts_and_victims_agree_with_trials_on_copies),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
