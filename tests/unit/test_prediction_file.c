/* The prediction's file, and koordlet's checkpoints. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "agent/predict/history_file.h"
#include "agent/predict/history_text.h"
#include "base/file.h"
#include "scratch.h"

#define SAMPLES "tests/fuzz/corpus/prediction/"
#define POD "0a1b2c3d-0000-4000-8000-000000000001"
#define SAVED_S INT64_C(1798600000)
#define DAY_S INT64_C(86400)

static struct err err;

static struct buf sample(const char *path)
{
	struct buf text = BUF(1 << 20);

	assert_int_equal(file_read(AT_FDCWD, path, &text, &err), 0);
	return text;
}

/* The sample must stay as it is: nodes have such files. */
static void version_1_is_read_and_written_back_the_same(void **state)
{
	AUTO_BUF struct buf text = sample(SAMPLES "version-1"), again = BUF(1 << 20);
	struct history *history = NULL;

	assert_int_equal(history_parse(buf_str(&text), SAVED_S, &history, &err), 0);
	assert_int_equal(history_model(history, STR(POD))->watched_s, 90000);
	assert_int_equal(usage_model_peak(history_model(history, STR(POD)), AMOUNT_CPU), 1035);
	assert_int_equal(daily_curve_rise_bytes(&history->curve, SAVED_S, 3600), 200 << 20);
	assert_true(history_format(&again, history, SAVED_S));
	assert_string_equal(again.at, text.at);
	history_free(history);
}

static void no_flipped_bit_or_cut_goes_unnoticed(void **state)
{
	AUTO_BUF struct buf text = sample(SAMPLES "version-1");
	struct history *history = NULL;

	for (size_t at = 0; at < text.len; at++) {
		assert_int_equal(history_parse((struct str){ text.at, at }, SAVED_S, &history, &err),
		                 -EINVAL);
		text.at[at] ^= 1;
		assert_int_equal(history_parse(buf_str(&text), SAVED_S, &history, &err), -EINVAL);
		text.at[at] ^= 1;
	}
	assert_null(history);
}

static void a_right_checksum_does_not_excuse_nonsense(void **state)
{
	static const char *const rows[][3] = {
		{ "gleaner-prediction 1", "gleaner-prediction 2",
		  "it is of version 2, and this Gleaner reads 1" },
		{ "most-offer 9", "most-offer -9", "line 3 is malformed" },
		{ "\nmodel __node-__", " 7\nmodel __node-__", "line 4 is malformed" },
		{ "cpu 20 500.25", "cpu 156 500.25", "line 9 is malformed" },
		{ "cpu 20 500.25", "cpu 20 -500.25", "line 9 is malformed" },
		{ "cpu 20 500.25", "cpu 20 1e39", "line 9 is malformed" },
		{ "model __node__", "model __node-sys__", "line 23 is malformed" },
		{ "model " POD, "model ../" POD, "line 29 is malformed" },
	};
	AUTO_BUF struct buf good = sample(SAMPLES "unsealed");
	struct history *history = NULL;

	for (size_t i = 0; i < ARRAY_LEN(rows); i++) {
		AUTO_BUF struct buf text = BUF(1 << 20);
		const char *at = strstr(good.at, rows[i][0]);

		buf_printf(&text, "%.*s%s%s", (int)(at - good.at), good.at, rows[i][1],
		           at + strlen(rows[i][0]));
		history_seal(&text);
		assert_int_equal(history_parse(buf_str(&text), SAVED_S, &history, &err), -EINVAL);
		assert_string_equal(err.text, rows[i][2]);
	}
}

static void after_a_long_absence_or_a_clock_jump_peaks_stay_but_are_cold(void **state)
{
	static const int64_t rows[][2] = { { 60, 90000 },    { -60, 90000 },     { DAY_S, 90000 },
		                           { DAY_S + 1, 0 }, { 400 * DAY_S, 0 }, { -SAVED_S, 0 } };
	AUTO_BUF struct buf text = sample(SAMPLES "version-1");
	struct history *history = NULL;

	for (size_t i = 0; i < ARRAY_LEN(rows); i++) {
		assert_int_equal(history_parse(buf_str(&text), SAVED_S + rows[i][0], &history, &err), 0);
		struct usage_model *model = history_model(history, STR(POD));
		assert_int_equal(model->watched_s, rows[i][1]);
		usage_model_train(model, &PREDICTION_SETTINGS_DEFAULTS, (const int64_t[]){ 0, 0 }, 60);
		assert_int_equal(usage_model_peak(model, AMOUNT_CPU), 1035);
		history_free(history);
	}
}

/* The sample has two days of samples, and a CPU weight that is an integer above 2^64. */
static void koordlets_checkpoints_are_read_only_where_we_have_no_file(void **state)
{
	AUTO_BUF struct buf theirs = sample(SAMPLES "koordlet"), ours = sample(SAMPLES "version-1");
	const char *directory = *state;
	struct history *history = NULL;

	scratch_write(theirs.at, "%s/" POD, directory);
	scratch_write(theirs.at, "%s/other.tmp", directory);
	scratch_write("{\"CPU\": 3", "%s/__node-sys__", directory);
	assert_int_equal(history_load(directory, &PREDICTION_SETTINGS_DEFAULTS, SAVED_S, &history, &err),
	                 HISTORY_KOORDLET);
	assert_int_equal(history->pods.len, 1);
	assert_int_equal(history->parts[PART_SYSTEM].watched_s, 0);
	const struct usage_model *model = history_model(history, STR(POD));
	assert_in_range(model->watched_s, 2 * DAY_S - 120, 2 * DAY_S + 120);
	assert_int_equal(usage_model_peak(model, AMOUNT_CPU), 1035);
	assert_in_range(histogram_weight(&model->of[AMOUNT_MEMORY]), 1557, 1559);
	history_free(history);

	const struct {
		struct str text;
		enum history_origin origin;
	} rows[] = { { buf_str(&ours), HISTORY_OWN }, { STR(""), HISTORY_LOST } };
	for (size_t i = 0; i < ARRAY_LEN(rows); i++) {
		assert_int_equal(history_save(directory, rows[i].text, false, &err), 0);
		assert_int_equal(
			history_load(directory, &PREDICTION_SETTINGS_DEFAULTS, SAVED_S, &history, &err),
			rows[i].origin);
		assert_int_equal(history_model(history, STR(POD))->watched_s,
		                 rows[i].origin == HISTORY_OWN ? 90000 : 0);
		history_free(history);
	}
	AUTO_FREE char *path = xasprintf("%s/" POD, directory);
	AUTO_BUF struct buf after = sample(path);
	assert_string_equal(after.at, theirs.at);
}

static void a_pipe_in_the_files_place_hangs_nothing(void **state)
{
	AUTO_FREE char *path = xasprintf("%s/" HISTORY_FILE, (char *)*state);
	struct history *history = NULL;

	assert_int_equal(mkfifo(path, 0600), 0);
	assert_int_equal(history_load(*state, &PREDICTION_SETTINGS_DEFAULTS, SAVED_S, &history, &err),
	                 HISTORY_LOST);
	history_free(history);
	assert_int_equal(history_save(*state, STR("new"), true, &err), 0);
	AUTO_BUF struct buf text = sample(path);
	assert_string_equal(text.at, "new");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(version_1_is_read_and_written_back_the_same),
		cmocka_unit_test(no_flipped_bit_or_cut_goes_unnoticed),
		cmocka_unit_test(a_right_checksum_does_not_excuse_nonsense),
		cmocka_unit_test(after_a_long_absence_or_a_clock_jump_peaks_stay_but_are_cold),
		cmocka_unit_test_setup_teardown(koordlets_checkpoints_are_read_only_where_we_have_no_file,
		                                scratch_setup, scratch_teardown),
		cmocka_unit_test_setup_teardown(a_pipe_in_the_files_place_hangs_nothing, scratch_setup,
		                                scratch_teardown),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
