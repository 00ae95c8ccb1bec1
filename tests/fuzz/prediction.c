/* The prediction's own file, and koordlet's checkpoints. */
#include "agent/predict/history_text.h"
#include "agent/predict/koordlet_checkpoint.h"
#include "fuzz.h"

#define NOW_S 1798600000

void fuzz_prediction(struct str input);

static void require_usable(struct usage_model *model)
{
	for (enum amount i = 0; i < AMOUNTS; i++)
		REQUIRE(usage_model_peak(model, i) == UNSET || usage_model_peak(model, i) > 0);
	usage_model_train(model, &PREDICTION_SETTINGS_DEFAULTS, (const int64_t[]){ 100, 1 << 30 }, 60);
	REQUIRE(model->watched_s > 0 && usage_model_peak(model, AMOUNT_MEMORY) > 0);
}

static void read_and_write_again(struct str text)
{
	AUTO_BUF struct buf again = BUF(HISTORY_MAX_BYTES);
	struct history *first = NULL, *second = NULL;
	struct pod_history *pod;
	struct err err;

	if (history_parse(text, NOW_S, &first, &err) < 0)
		return;
	REQUIRE(daily_curve_rise_bytes(&first->curve, NOW_S, 3600) >= 0 && first->most_offer_bytes >= 0);
	for (int part = 0; part < NODE_PARTS; part++)
		require_usable(&first->parts[part]);
	MAP_EACH (pod, &first->pods)
		require_usable(&pod->model);
	REQUIRE(history_format(&again, first, NOW_S));
	REQUIRE(history_parse(buf_str(&again), NOW_S, &second, &err) == 0);
	REQUIRE(first->pods.len == second->pods.len);
	history_free(first);
	history_free(second);
}

void fuzz_prediction(struct str input)
{
	AUTO_BUF struct buf sealed = BUF(HISTORY_MAX_BYTES);
	struct usage_model model = { 0 };

	read_and_write_again(input);
	/* With a right checksum, the input reaches the parser behind it. */
	if (buf_add(&sealed, input.at, input.len) && history_seal(&sealed))
		read_and_write_again(buf_str(&sealed));
	if (koordlet_checkpoint_parse(input, &PREDICTION_SETTINGS_DEFAULTS, NOW_S, &model))
		require_usable(&model);
	else
		REQUIRE(!model.watched_s && !model.of[AMOUNT_CPU].count && !model.of[AMOUNT_MEMORY].count);
	usage_model_clear(&model);
}
