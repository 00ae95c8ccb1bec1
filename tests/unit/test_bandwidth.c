/* Batch pods' share of a link, alone and in a closed loop; and the annotation that limits one pod. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/mem.h"
#include "base/timestamp.h"
#include "model/pod_network.h"
#include "policy/bandwidth.h"

#define MBIT INT64_C(1000000)
#define STEPS_PER_S 10

static void floors_and_ceilings_follow_the_settings(void **unused)
{
	static const struct {
		struct bandwidth request, limit;
		int64_t link_bps, floor_bps, ceiling_bps;
	} cases[] = {
		{ { 0, true }, { 100, true }, 1000 * MBIT, 10 * MBIT, 1000 * MBIT },
		{ { 0, true },
		  { 0, true },
		  1000 * MBIT,
		  10 * MBIT,
		  1000 * MBIT }, /* as koord-manager writes it */
		{ { 10, true }, { 40, true }, 1000 * MBIT, 100 * MBIT, 400 * MBIT },
		{ { 50 * MBIT }, { 200 * MBIT }, 1000 * MBIT, 50 * MBIT, 200 * MBIT },
		{ { 60, true }, { 200 * MBIT }, 1000 * MBIT, 200 * MBIT, 200 * MBIT },
		{ { INT64_MAX }, { INT64_MAX }, 1000 * MBIT, 1000 * MBIT, 1000 * MBIT },
		{ { 1 }, { 1 }, 1000 * MBIT, MBIT, MBIT },
		{ { 0, true }, { 100, true }, 10 * MBIT, MBIT, 10 * MBIT },
		{ { 100, true }, { 100, true }, INT64_MAX, MOST_RATE_BPS, MOST_RATE_BPS },
	};

	for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
		struct network_qos qos[DIRECTIONS] = {
			[EGRESS] = { .egress_request = cases[i].request, .egress_limit = cases[i].limit },
			[INGRESS] = { .ingress_request = cases[i].request, .ingress_limit = cases[i].limit },
		};

		for (enum direction direction = 0; direction < DIRECTIONS; direction++) {
			struct bandwidth_bounds bounds =
				bandwidth_bounds(&qos[direction], direction, cases[i].link_bps, 80);

			assert_int_equal(bounds.floor_bps, cases[i].floor_bps);
			assert_int_equal(bounds.ceiling_bps, cases[i].ceiling_bps);
		}
	}
}

/* A link of 1,000 Mbit/s, with batch pods that send all they may. When it is full, services get what is left.
 */
struct link {
	struct bandwidth_bounds bounds;
	struct traffic_meter meter;
	struct traffic_sample truth;
	int64_t shown_bytes;
	int steps, steps_per_refresh; /* of the link's counter */
	int local_pct;                /* of batch traffic, that stays on the node */
	int64_t budget_bps, remote_bps;
	int changes;
};

static struct link new_link(void)
{
	return (struct link){ { 1000 * MBIT, 800 * MBIT, 50 * MBIT, 1000 * MBIT }, .steps_per_refresh = 1 };
}

static void run_steps(struct link *link, int steps, int64_t services_bps)
{
	for (int i = 0; i < steps; i++) {
		link->remote_bps = link->budget_bps * (100 - link->local_pct) / 100;
		link->truth.at_ns += NS_PER_S / STEPS_PER_S;
		link->truth.batch_bytes += link->budget_bps / 8 / STEPS_PER_S;
		link->truth.link_bytes += MIN(link->remote_bps + services_bps, 1000 * MBIT) / 8 / STEPS_PER_S;
		if (++link->steps % link->steps_per_refresh == 0)
			link->shown_bytes = link->truth.link_bytes;
		traffic_meter_add(&link->meter, &link->bounds,
		                  (struct traffic_sample){ link->truth.at_ns, link->shown_bytes,
		                                           link->truth.batch_bytes });
		int64_t budget_bps = bandwidth_budget_bps(&link->meter, &link->bounds, link->budget_bps);

		link->changes += budget_bps != link->budget_bps;
		link->budget_bps = budget_bps;
	}
}

static void batch_pods_start_at_the_floor_and_settle_on_what_services_leave(void **unused)
{
	struct link link = new_link();

	run_steps(&link, 1, 300 * MBIT);
	assert_int_equal(link.budget_bps, 50 * MBIT);
	run_steps(&link, 1, 300 * MBIT);
	assert_int_equal(link.budget_bps, 500 * MBIT);
	link.changes = 0;
	for (int i = 0; i < 100; i++)
		run_steps(&link, 1, (295 + i % 10) * MBIT);
	assert_int_equal(link.changes, 0);
}

static void a_surge_cuts_in_one_step_and_the_budget_returns_over_seconds(void **unused)
{
	struct link link = new_link();

	run_steps(&link, 30, 50 * MBIT);
	run_steps(&link, 1, 900 * MBIT); /* of which it gets only 250 */
	assert_int_equal(link.budget_bps, 50 * MBIT);
	run_steps(&link, 30, 900 * MBIT);
	assert_int_equal(link.budget_bps, 50 * MBIT);
	run_steps(&link, STEPS_PER_S, 0);
	assert_in_range(link.budget_bps, 300 * MBIT, 400 * MBIT);
	run_steps(&link, 6 * STEPS_PER_S, 0);
	assert_in_range(link.budget_bps, 770 * MBIT, 800 * MBIT);
}

static void traffic_that_stays_on_the_node_wins_no_more_of_the_link(void **unused)
{
	for (int local_pct = 0; local_pct <= 90; local_pct += 10) {
		struct link link = new_link();

		link.local_pct = local_pct;
		for (int i = 0; i < 200; i++) {
			run_steps(&link, 1, 600 * MBIT);
			assert_in_range(link.remote_bps, 0, 206 * MBIT);
		}
	}
}

static void a_counter_that_moves_once_a_second_is_no_surge(void **unused)
{
	struct link link = new_link();

	link.steps_per_refresh = STEPS_PER_S;
	run_steps(&link, 10 * STEPS_PER_S, 300 * MBIT);
	for (int i = 0; i < 50; i++) {
		run_steps(&link, 1, 300 * MBIT);
		assert_in_range(link.budget_bps, 480 * MBIT, 515 * MBIT);
	}
}

static void what_is_not_measured_raises_nothing(void **unused)
{
	struct link link = new_link();

	assert_int_equal(bandwidth_budget_bps(&link.meter, &link.bounds, 120 * MBIT), 120 * MBIT);
	run_steps(&link, 30, 600 * MBIT);
	link.truth.link_bytes = 0; /* the driver was reloaded */
	run_steps(&link, 1, 600 * MBIT);
	assert_int_equal(link.budget_bps, 200 * MBIT);
	link.bounds.ceiling_bps = 198 * MBIT;
	assert_int_equal(bandwidth_budget_bps(&link.meter, &link.bounds, link.budget_bps), 198 * MBIT);
}

static void bursts_hold_a_frame_and_queues_shrink_with_the_rate(void **unused)
{
	assert_in_range(bandwidth_burst_bytes(10 * MBIT, 9000), 9018, 20000);
	assert_int_equal(bandwidth_burst_bytes(1000 * MBIT, 1500), 72 << 10);
	assert_int_equal(bandwidth_burst_bytes(10000 * MBIT, 1500), 125000);
	assert_in_range(bandwidth_burst_bytes(MOST_RATE_BPS, 65535), 1, UINT32_MAX);
	assert_int_equal(bandwidth_queue_bytes(MBIT), 128 << 10);
	assert_int_equal(bandwidth_queue_bytes(800 * MBIT), 1 << 20);
	assert_int_equal(bandwidth_queue_bytes(INT64_MAX), MOST_QUEUE_BYTES);
}

static void the_annotation_gives_limits_or_a_problem(void **unused)
{
	static const struct {
		const char *text;
		int64_t egress_bps, ingress_bps;
		const char *problem;
	} cases[] = {
		{ "", NO_LIMIT, NO_LIMIT },
		{ "{}", NO_LIMIT, NO_LIMIT },
		{ "{\"egressLimit\": \"10M\", \"ingressLimit\": \"1Gi\"}", 10 * MBIT, 1 << 30 },
		{ "{\"egressLimit\": \"0\", \"ingressLimit\": 5000000, \"more\": 1}", NO_LIMIT, 5 * MBIT },
		{ "{\"egressLimit\": \"1m\", \"ingressLimit\": \"99E\"}", 1, NO_LIMIT },
		{ "{\"egressLimit\": \"10M\", \"ingressLimit\": \"-1\"}", NO_LIMIT, NO_LIMIT,
		  "ingressLimit must" },
		{ "{\"egressLimit\": \"10Mbit\"}", NO_LIMIT, NO_LIMIT, "egressLimit must" },
		{ "{\"egressLimit\": [1]}", NO_LIMIT, NO_LIMIT, "egressLimit must" },
		{ "10M", NO_LIMIT, NO_LIMIT, "not a JSON object" },
		{ "[]", NO_LIMIT, NO_LIMIT, "not a JSON object" },
	};

	for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
		json_auto_t *pod = json_pack("{s:{s:{s:s}}}", "metadata", "annotations",
		                             "koordinator.sh/networkQOS", cases[i].text);
		AUTO_FREE char *text = json_dumps(pod, 0);
		AUTO_JV_PARSER struct jv_parser *parser = jv_parser_new();
		struct pod_network network;
		struct jv object;

		assert_int_equal(jv_parse(parser, str_of(text), &object, NULL), 0);
		pod_network_parse(object, &network);
		assert_int_equal(network.egress_limit_bps, cases[i].egress_bps);
		assert_int_equal(network.ingress_limit_bps, cases[i].ingress_bps);
		assert_true(cases[i].problem ? network.problem && strstr(network.problem, cases[i].problem)
		                             : !network.problem);
		pod_network_clear(&network);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(floors_and_ceilings_follow_the_settings),
		cmocka_unit_test(batch_pods_start_at_the_floor_and_settle_on_what_services_leave),
		cmocka_unit_test(a_surge_cuts_in_one_step_and_the_budget_returns_over_seconds),
		cmocka_unit_test(traffic_that_stays_on_the_node_wins_no_more_of_the_link),
		cmocka_unit_test(a_counter_that_moves_once_a_second_is_no_surge),
		cmocka_unit_test(what_is_not_measured_raises_nothing),
		cmocka_unit_test(bursts_hold_a_frame_and_queues_shrink_with_the_rate),
		cmocka_unit_test(the_annotation_gives_limits_or_a_problem),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
