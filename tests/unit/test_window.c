#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/mem.h"
#include "model/window.h"

static void a_mean_forgets_what_is_older_than_its_span(void **state)
{
	struct window_mean mean = { 0 };
	struct load load;
	uint32_t now_s = 5;

	assert_false(window_mean_get(&mean, 300, now_s, &load));
	for (; now_s < 1000; now_s++)
		window_mean_add(&mean, 300, now_s, (struct load){ 4000, INT64_C(1) << 45 });
	for (int second = 1; second <= 300; second++, now_s++) {
		window_mean_add(&mean, 300, now_s, (struct load){ 1000, INT64_C(1) << 45 });
		assert_true(window_mean_get(&mean, 300, now_s, &load));
		/* The exact means over the last 285 and 300 samples. */
		assert_in_range(load.compute, 1000 + 3000 * MAX(0, 285 - second) / 285,
		                1000 + 3000 * (300 - second) / 300);
		assert_int_equal(load.bytes, INT64_C(1) << 45);
	}
	assert_false(window_mean_get(&mean, 300, now_s + 300, &load));
}

static void percentiles_take_the_truncated_rank_of_each_resource(void **state)
{
	struct window_samples samples = window_samples_new(300, 1);
	struct load out[WINDOW_STATISTICS];
	static const int64_t expected[WINDOW_STATISTICS] = { 150, 150, 270, 285, 297 };

	for (uint32_t now_s = 0; now_s < 900; now_s++)
		window_samples_add(&samples, now_s,
		                   (struct load){ now_s < 600 ? 9999 : now_s * 7 % 300 + 1, 900 - now_s });
	assert_true(window_samples_summarise(&samples, 899, out));
	for (int i = 0; i < WINDOW_STATISTICS; i++) {
		assert_int_equal(out[i].compute, expected[i]);
		assert_int_equal(out[i].bytes, expected[i]);
	}
	window_samples_free(&samples);
}

static void a_window_is_empty_unless_half_of_it_has_samples(void **state)
{
	struct window_samples samples = window_samples_new(300, 1);
	struct load out[WINDOW_STATISTICS];

	for (uint32_t now_s = 0; now_s <= 150; now_s++) {
		assert_false(window_samples_summarise(&samples, now_s, out));
		window_samples_add(&samples, now_s, (struct load){ 1, 1 });
	}
	assert_true(window_samples_summarise(&samples, 150, out));
	assert_false(window_samples_summarise(&samples, 301, out));
	window_samples_free(&samples);
}

static void a_long_window_is_thinned_evenly(void **state)
{
	struct window_samples samples = window_samples_new(86400, 1);
	struct load out[WINDOW_STATISTICS];

	assert_int_equal(samples.capacity, WINDOW_MAX_SAMPLES);
	for (uint32_t now_s = 0; now_s < 2 * 86400; now_s++)
		window_samples_add(&samples, now_s, (struct load){ now_s % 86400, 0 });
	assert_true(window_samples_summarise(&samples, 2 * 86400 - 1, out));
	assert_in_range(out[WINDOW_P90].compute, 77760 - 48, 77760);
	window_samples_free(&samples);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_mean_forgets_what_is_older_than_its_span),
		cmocka_unit_test(percentiles_take_the_truncated_rank_of_each_resource),
		cmocka_unit_test(a_window_is_empty_unless_half_of_it_has_samples),
		cmocka_unit_test(a_long_window_is_thinned_evenly),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
