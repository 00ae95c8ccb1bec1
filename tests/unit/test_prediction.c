/* The formulas of prediction and of the mid tier. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/mem.h"
#include "policy/daily.h"
#include "policy/mid.h"
#include "policy/offer.h"
#include "policy/prediction.h"

#define MIB (INT64_C(1) << 20)
#define GIB (INT64_C(1) << 30)
#define HOUR_S INT64_C(3600)
#define DAY_S (24 * HOUR_S)

static void train_for(struct usage_model *model, int64_t minutes, int64_t mcpu, int64_t bytes)
{
	for (int64_t i = 0; i < minutes; i++)
		usage_model_train(model, &PREDICTION_SETTINGS_DEFAULTS, (const int64_t[]){ mcpu, bytes }, 60);
}

/* Bucket n ends at width * (1.05^(n+1) - 1) / 0.05. */
static void a_peak_is_the_upper_end_of_its_bucket(void **state)
{
	static const int64_t rows[][4] = {
		{ 0, 25, 0, 5 * MIB },
		{ 26, 51, 5 * MIB + 1, 10747904 },
		{ 1000, 1035, GIB, 1097586419 },
		/* The last bucket has no end. */
		{ INT64_MAX, 1060437, INT64_MAX, 2203922208858 },
	};

	for (size_t i = 0; i < ARRAY_LEN(rows); i++) {
		struct usage_model model = { 0 };

		assert_int_equal(usage_model_peak(&model, AMOUNT_CPU), UNSET);
		train_for(&model, 1, rows[i][0], rows[i][2]);
		assert_int_equal(usage_model_peak(&model, AMOUNT_CPU), rows[i][1]);
		assert_in_range(usage_model_peak(&model, AMOUNT_MEMORY), rows[i][3] - 1, rows[i][3] + 1);
		usage_model_clear(&model);
	}
}

static void cpu_passes_over_more_of_a_spike_than_memory(void **state)
{
	struct usage_model model = { 0 };

	train_for(&model, 97, 100, 100 * MIB);
	train_for(&model, 3, 4000, 4 * GIB);
	assert_in_range(usage_model_peak(&model, AMOUNT_CPU), 100, 135);
	assert_in_range(usage_model_peak(&model, AMOUNT_MEMORY), 4 * GIB, 4.3 * GIB);
	usage_model_clear(&model);
}

/* Ten days' weight falls to 5% in 4.3 half-lives of 12 h, and to 2% in 5.6 of 24 h. */
static void a_peak_fades_by_the_half_life_and_gives_its_memory_back(void **state)
{
	static const struct {
		int64_t hours;
		bool high[AMOUNTS];
	} steps[] = { { 51, { true, true } },
		      { 2, { false, true } },
		      { 81, { false, true } },
		      { 3, { false, false } } };
	struct usage_model model = { 0 };

	train_for(&model, 10 * DAY_S / 60, 4000, 4 * GIB);
	for (size_t i = 0; i < ARRAY_LEN(steps); i++) {
		train_for(&model, steps[i].hours * 60, 100, 100 * MIB);
		assert_int_equal(usage_model_peak(&model, AMOUNT_CPU) > 4000, steps[i].high[AMOUNT_CPU]);
		assert_int_equal(usage_model_peak(&model, AMOUNT_MEMORY) > 4 * GIB,
		                 steps[i].high[AMOUNT_MEMORY]);
	}
	train_for(&model, 20 * DAY_S / 60, 100, 100 * MIB);
	assert_int_equal(model.of[AMOUNT_CPU].count + model.of[AMOUNT_MEMORY].count, 2);
	usage_model_clear(&model);
}

static void an_interval_counts_as_its_90th_percentile(void **state)
{
	/* Of the values 1 to n. Past 70 of them it errs on the high side. */
	static const int64_t rows[][2] = {
		{ 1, 1 }, { 2, 1 }, { 10, 9 }, { 60, 54 }, { 70, 63 }, { 100, 93 }
	};
	struct recent_usage recent = { 0 };
	int64_t p90[AMOUNTS];

	for (size_t i = 0; i < ARRAY_LEN(rows); i++) {
		for (int64_t n = 0; n < rows[i][0]; n++) {
			recent_usage_add(&recent,
			                 (const int64_t[]){ n * 11 % rows[i][0] + 1, rows[i][0] - n });
			recent_usage_add(&recent, (const int64_t[]){ UNSET, 1000 });
		}
		assert_int_equal(recent_usage_take(&recent, p90), rows[i][0]);
		assert_int_equal(p90[AMOUNT_CPU], rows[i][1]);
		assert_int_equal(p90[AMOUNT_MEMORY], rows[i][1]);
	}
	assert_int_equal(recent_usage_take(&recent, p90), 0);
}

static void the_more_cautious_estimate_wins(void **state)
{
	static const struct {
		const char *name;
		int64_t pods[2][2]; /* request and peak */
		int64_t class_peak, allocatable, reclaimable, peak;
	} rows[] = {
		{ "by pod", { { 4000, 1000 }, { 4000, 2000 } }, 2000, 10000, 4700, 3300 },
		{ "by class", { { 4000, 1000 }, { 4000, 2000 } }, 5000, 10000, 2500, 5500 },
		{ "a cold pod lends nothing", { { 4000, 1000 }, { 4000, UNSET } }, 1000, 10000, 2900, 5100 },
		{ "a pod above its request", { { 4000, 1000 }, { 100, 2000 } }, 3000, 10000, 800, 3300 },
		{ "no more than the node has",
		  { { INT64_MAX, 1000 }, { INT64_MAX, 1000 } },
		  2000,
		  10000,
		  7800,
		  2200 },
		{ "a peak above the node", { { 4000, 10000 }, { 4000, 0 } }, 0, 10000, 0, 11000 },
	};

	for (size_t i = 0; i < ARRAY_LEN(rows); i++) {
		struct prod_sums sums = { 0 };

		for (int pod = 0; pod < 2; pod++)
			prod_add_pod(&sums, &PREDICTION_SETTINGS_DEFAULTS, rows[i].pods[pod][0],
			             rows[i].pods[pod][1]);
		struct prod_forecast got = prod_predict(&sums, &PREDICTION_SETTINGS_DEFAULTS,
		                                        rows[i].class_peak, rows[i].allocatable);
		if (got.reclaimable[ESTIMATE_CAUTIOUS] != rows[i].reclaimable ||
		    got.peak[ESTIMATE_CAUTIOUS] != rows[i].peak)
			fail_msg("%s: %ld and %ld", rows[i].name, got.reclaimable[ESTIMATE_CAUTIOUS],
			         got.peak[ESTIMATE_CAUTIOUS]);
	}
}

static void the_mid_formula(void **state)
{
	static const struct {
		struct mid_settings settings;
		int64_t reclaimable, used, offer;
	} rows[] = {
		{ { "", { 100 } }, 3000, 4000, 3000 },
		{ { "", { 100 } }, 3000, 9000, 1000 },
		{ { "", { 100 } }, 3000, 11000, 0 },
		{ { "", { 20 } }, 3000, 4000, 2000 },
		{ { "dynamic", { 100 }, { 40 }, 50 }, 3000, 9000, 1000 + 1500 },
		{ { "static", { 100 }, { 40 }, 50 }, 3000, 11000, 4000 },
		{ { "static", { 10 }, { 40 } }, 0, 0, 1000 },
	};

	for (size_t i = 0; i < ARRAY_LEN(rows); i++) {
		struct mid_input in = { AMOUNT_CPU,   10000,          rows[i].reclaimable,
			                rows[i].used, .system = 1000, .prod_request = 6000 };

		assert_int_equal(mid_compute(&rows[i].settings, &in).offer, rows[i].offer);
	}
}

/* 10 GiB, and from 8:00 to 18:00 `busy_gib`. */
static void add_day(struct daily_curve *curve, int64_t day, int64_t busy_gib)
{
	for (int64_t s = 0; s < DAY_S; s += 60)
		daily_curve_add(curve, day * DAY_S + s,
		                (s >= 8 * HOUR_S && s < 18 * HOUR_S ? busy_gib : 10) * GIB);
}

static int64_t rise_gib(const struct daily_curve *curve, int64_t day, double hour)
{
	return daily_curve_rise_bytes(curve, day * DAY_S + (int64_t)(hour * HOUR_S), HOUR_S) / GIB;
}

static void the_curve_expects_yesterdays_rise_only_just_before_it(void **state)
{
	static const double rows[][2] = { { 0, 0 },   { 6.9, 0 },  { 7, 20 },  { 8.1, 20 },
		                          { 8.3, 0 }, { 17.9, 0 }, { 18.1, 0 } };
	struct daily_curve curve = { 0 };

	assert_int_equal(rise_gib(&curve, 101, 7.5), 0);
	add_day(&curve, 100, 30);
	for (size_t i = 0; i < ARRAY_LEN(rows); i++)
		assert_int_equal(rise_gib(&curve, 101, rows[i][0]), rows[i][1]);
	assert_int_equal(daily_curve_rise_bytes(&curve, 101 * DAY_S + 8 * HOUR_S, 0), 0);
}

static void monday_is_expected_after_a_quiet_weekend_and_then_forgotten(void **state)
{
	struct daily_curve curve = { 0 };

	add_day(&curve, 100, 30);
	for (int64_t day = 101; day < 120; day++) {
		assert_int_equal(rise_gib(&curve, day, 7.5), day == 101 || day == 107 ? 20 : 0);
		add_day(&curve, day, 10);
	}
}

static void a_gap_is_no_rise_and_a_wrong_clock_erases_nothing_else(void **state)
{
	struct daily_curve curve = { 0 };

	daily_curve_add(&curve, 100 * DAY_S + 8 * HOUR_S, 30 * GIB);
	assert_int_equal(rise_gib(&curve, 101, 7.5), 0);

	add_day(&curve, 100, 30);
	daily_curve_add(&curve, 0, 10 * GIB);
	daily_curve_add(&curve, 50000 * DAY_S, 10 * GIB);
	assert_int_equal(rise_gib(&curve, 101, 7.5), 20);
}

static void only_a_rise_that_would_evict_is_kept_back(void **state)
{
	static const struct {
		enum offer_policy policy;
		int64_t rise, evict_pct, offer, kept_back;
	} rows[] = {
		{ OFFER_BY_USAGE, 50, 70, 450, 0 },
		{ OFFER_BY_USAGE, 150, 70, 450, 100 },
		{ OFFER_BY_USAGE, 150, 60, 450, 150 },
		{ OFFER_BY_USAGE, INT64_MAX, 70, 450, 450 },
		/* What is requested has been charged already. */
		{ OFFER_BY_MAX_USAGE_REQUEST, 150, 70, 350, 0 },
		{ OFFER_BY_MAX_USAGE_REQUEST, 250, 70, 350, 100 },
		{ OFFER_BY_REQUEST, 250, 70, 350, 0 },
	};

	for (size_t i = 0; i < ARRAY_LEN(rows); i++) {
		struct colocation_settings settings = colocation_defaults();
		struct offer_input in = { AMOUNT_MEMORY, 1000, 1000, .expected_rise = rows[i].rise,
			                  .evict_pct = rows[i].evict_pct };

		settings.policy[AMOUNT_MEMORY] = rows[i].policy;
		offer_charge(&in, &(struct offer_pod){ .request = 300, .used = 200 });
		assert_int_equal(offer_compute(&settings, &in).offer, rows[i].offer);
		assert_int_equal(offer_compute(&settings, &in).kept_back, rows[i].kept_back);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_peak_is_the_upper_end_of_its_bucket),
		cmocka_unit_test(cpu_passes_over_more_of_a_spike_than_memory),
		cmocka_unit_test(a_peak_fades_by_the_half_life_and_gives_its_memory_back),
		cmocka_unit_test(an_interval_counts_as_its_90th_percentile),
		cmocka_unit_test(the_more_cautious_estimate_wins),
		cmocka_unit_test(the_mid_formula),
		cmocka_unit_test(the_curve_expects_yesterdays_rise_only_just_before_it),
		cmocka_unit_test(monday_is_expected_after_a_quiet_weekend_and_then_forgotten),
		cmocka_unit_test(a_gap_is_no_rise_and_a_wrong_clock_erases_nothing_else),
		cmocka_unit_test(only_a_rise_that_would_evict_is_kept_back),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
