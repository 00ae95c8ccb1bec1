#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <math.h>

#include "base/buf.h"
#include "base/prom.h"

static void samples_are_written_exactly(void **state)
{
	AUTO_BUF struct buf out = BUF(4096);

	prom_family(&out, "m", PROM_COUNTER, "A \"b\"\\\nc");
	prom_int(&out, "m", NULL, INT64_MIN);
	prom_real(&out, "m", PROM_LABELS("a", "1", "b", NULL), 0.1);
	prom_real(&out, "m", NULL, 17179869184.0);
	prom_real(&out, "m", NULL, NAN);
	prom_real(&out, "m", NULL, -INFINITY);
	assert_string_equal(out.at, "# HELP m A \"b\"\\\\\\nc\n# TYPE m counter\nm -9223372036854775808\n"
	                            "m{a=\"1\",b=\"\"} 0.1\nm 17179869184\nm NaN\nm -Inf\n");
}

static void a_label_cannot_forge_a_sample_or_spoil_the_scrape(void **state)
{
	AUTO_BUF struct buf out = BUF(4096);

	prom_int(&out, "m",
	         PROM_LABELS("a", "\"} 1\nx\\", "b", "é€😀", "c", "\xff\xc0\x80\xed\xa0\x80\xe2\x82"), 0);
	assert_string_equal(
		out.at, "m{a=\"\\\"} "
			"1\\nx\\\\\",b=\"é€😀\",c=\"\ufffd\ufffd\ufffd\ufffd\ufffd\ufffd\ufffd\ufffd\"} 0\n");
}

static void buckets_accumulate_and_include_their_bound(void **state)
{
	AUTO_BUF struct buf out = BUF(4096);
	struct prom_histogram histogram = { .bounds = (const double[]){ 0.5, 1 }, .bound_count = 2 };

	prom_observe(&histogram, 0.5);
	prom_observe(&histogram, 0.75);
	prom_observe(&histogram, 9);
	prom_histogram(&out, "h", PROM_LABELS("a", "b"), &histogram);
	assert_string_equal(out.at,
	                    "h_bucket{a=\"b\",le=\"0.5\"} 1\nh_bucket{a=\"b\",le=\"1\"} 2\n"
	                    "h_bucket{a=\"b\",le=\"+Inf\"} 3\nh_sum{a=\"b\"} 10.25\nh_count{a=\"b\"} 3\n");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(samples_are_written_exactly),
		cmocka_unit_test(a_label_cannot_forge_a_sample_or_spoil_the_scrape),
		cmocka_unit_test(buckets_accumulate_and_include_their_bound),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
