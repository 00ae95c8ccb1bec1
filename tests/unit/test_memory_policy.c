#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/mem.h"
#include "policy/memory.h"
#include "policy/release.h"

#define MIB (INT64_C(1) << 20)
#define GIB (INT64_C(1) << 30)

static void the_watcher_and_the_rule_agree_on_the_threshold(void **state)
{
	for (int64_t capacity = 997; capacity < 1200; capacity++) {
		int64_t threshold = memory_threshold_bytes(capacity, 70);

		assert_true(release_by_usage((struct band){ 70, UNSET }, capacity, threshold) > 0);
		assert_int_equal(release_by_usage((struct band){ 70, UNSET }, capacity, threshold - 1), 0);
	}
}

static void looks_sooner_as_headroom_shrinks(void **state)
{
	assert_int_equal(memory_look_again_ms(INT64_MAX), 1000);
	assert_int_equal(memory_look_again_ms(GIB), 256);
	assert_int_equal(memory_look_again_ms(0), 50);
	assert_int_equal(memory_look_again_ms(-GIB), 50);
}

static struct memory_cap_input half_full_node(void)
{
	return (struct memory_cap_input){ 95, 70, 100 * GIB, 50 * GIB, 2 * GIB, 3 * GIB, NO_LIMIT };
}

static void a_pod_may_grow_until_the_node_is_nearly_full(void **state)
{
	struct memory_cap_input in = half_full_node();

	assert_int_equal(memory_cap_bytes(&in), 47 * GIB);
	in.current_bytes = 46 * GIB;
	assert_int_equal(memory_cap_bytes(&in), 46 * GIB);
	in.node_used_bytes = 80 * GIB;
	assert_int_equal(memory_cap_bytes(&in), 17 * GIB);
	in.evict_pct = 96;
	assert_int_equal(memory_cap_bytes(&in), 20 * GIB);
	in.cap_pct = 0;
	assert_int_equal(memory_cap_bytes(&in), NO_LIMIT);
}

static void an_unknown_reading_changes_nothing(void **state)
{
	struct memory_cap_input in = half_full_node();

	in.node_used_bytes = UNSET;
	assert_int_equal(memory_cap_bytes(&in), NO_LIMIT);
	in = half_full_node();
	in.pod_charged_bytes = UNSET;
	in.current_bytes = 90 * GIB;
	assert_int_equal(memory_cap_bytes(&in), 90 * GIB);
}

static void a_pod_cannot_creep_up_on_a_full_node(void **state)
{
	struct memory_cap_input in = half_full_node();

	in.node_used_bytes = 96 * GIB;
	in.current_bytes = memory_cap_bytes(&in);
	assert_int_equal(in.current_bytes, 3 * GIB + 128 * MIB);
	in.pod_used_bytes = in.pod_charged_bytes = in.current_bytes;
	assert_int_equal(memory_cap_bytes(&in), in.current_bytes);
}

static void the_cap_is_never_below_the_charge(void **state)
{
	unsigned seed = 1;

	for (int round = 0; round < 100000; round++) {
		struct memory_cap_input in = half_full_node();
		int64_t slack = (int64_t)(rand_r(&seed) % 1024) << rand_r(&seed) % 28;

		in.node_used_bytes = rand_r(&seed) % 102400 * MIB;
		in.pod_charged_bytes = rand_r(&seed) % (in.node_used_bytes / 4096 + 1) * 4096;
		in.pod_used_bytes = in.pod_charged_bytes / (1 + rand_r(&seed) % 3);
		in.current_bytes = round % 4 ? in.pod_charged_bytes + slack : NO_LIMIT;
		assert_true(memory_cap_bytes(&in) >= in.pod_charged_bytes);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_watcher_and_the_rule_agree_on_the_threshold),
		cmocka_unit_test(looks_sooner_as_headroom_shrinks),
		cmocka_unit_test(a_pod_may_grow_until_the_node_is_nearly_full),
		cmocka_unit_test(an_unknown_reading_changes_nothing),
		cmocka_unit_test(a_pod_cannot_creep_up_on_a_full_node),
		cmocka_unit_test(the_cap_is_never_below_the_charge),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
