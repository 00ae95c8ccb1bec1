#include "policy/prediction.h"

#include <math.h>

#include "policy/arith.h"
#include "policy/offer.h"

static const double peak_shares[AMOUNTS] = { [AMOUNT_CPU] = 0.95, [AMOUNT_MEMORY] = 0.98 };

void recent_usage_add(struct recent_usage *recent, const int64_t used[AMOUNTS])
{
	if (used[AMOUNT_CPU] == UNSET || used[AMOUNT_MEMORY] == UNSET)
		return;
	recent->seconds++;
	for (int i = 0; i < AMOUNTS; i++) {
		int64_t *highest = recent->highest[i];
		int place = RECENT_HIGHEST - 1;

		if (used[i] <= highest[place])
			continue;
		for (; place > 0 && highest[place - 1] < used[i]; place--)
			highest[place] = highest[place - 1];
		highest[place] = used[i];
	}
}

int64_t recent_usage_take(struct recent_usage *recent, int64_t p90[AMOUNTS])
{
	int64_t seconds = recent->seconds;
	int64_t higher = seconds - MAX(seconds * 9 / 10, 1);

	for (int i = 0; i < AMOUNTS; i++)
		p90[i] = recent->highest[i][CLAMP(higher, 0, RECENT_HIGHEST - 1)];
	*recent = (struct recent_usage){ 0 };
	return seconds;
}

void usage_model_train(struct usage_model *model, const struct prediction_settings *settings,
                       const int64_t used[AMOUNTS], int64_t seconds)
{
	for (enum amount i = 0; i < AMOUNTS; i++) {
		histogram_fade(&model->of[i], exp2(-(double)seconds / (double)settings->half_life_s[i]));
		histogram_add(&model->of[i], histogram_bucket(i, used[i]), 1);
	}
	model->watched_s = add_saturating(model->watched_s, seconds);
}

int64_t usage_model_peak(const struct usage_model *model, enum amount resource)
{
	return histogram_percentile(&model->of[resource], resource, peak_shares[resource]);
}

bool usage_model_is_warm(const struct usage_model *model, const struct prediction_settings *settings)
{
	return model->watched_s > 0 && model->watched_s >= settings->cold_start_s;
}

void usage_model_clear(struct usage_model *model)
{
	for (int i = 0; i < AMOUNTS; i++)
		histogram_clear(&model->of[i]);
	model->watched_s = 0;
}

int64_t expected_rise_bytes(const struct prediction_settings *settings, const struct usage_model *model,
                            const struct daily_curve *curve, int64_t unix_s, int64_t used_bytes)
{
	if (settings->memory_offer == MEMORY_OFFER_LOOK_AHEAD)
		return daily_curve_rise_bytes(curve, unix_s, settings->look_ahead_minutes * 60);
	if (settings->memory_offer == MEMORY_OFFER_USAGE || used_bytes == UNSET)
		return 0;
	return MAX(usage_model_peak(model, AMOUNT_MEMORY), used_bytes) - used_bytes;
}

static int64_t with_margin(const struct prediction_settings *settings, int64_t peak)
{
	return offer_share(peak, 100 + settings->margin_pct);
}

void prod_add_pod(struct prod_sums *sums, const struct prediction_settings *settings, int64_t request,
                  int64_t peak)
{
	sums->request = add_saturating(sums->request, request);
	if (peak == UNSET) {
		sums->unpredicted = add_saturating(sums->unpredicted, request);
		return;
	}
	peak = with_margin(settings, peak);
	sums->peak = add_saturating(sums->peak, peak);
	sums->reclaimable = add_saturating(sums->reclaimable, MAX(request - peak, 0));
}

struct prod_forecast prod_predict(const struct prod_sums *sums, const struct prediction_settings *settings,
                                  int64_t class_peak, int64_t allocatable)
{
	int64_t pods_peak = add_saturating(sums->peak, sums->unpredicted);
	int64_t by_pod = CLAMP(allocatable - sums->peak, 0, sums->reclaimable);

	class_peak = with_margin(settings, class_peak);
	int64_t by_class = MAX(MIN(sums->request, allocatable) - class_peak, 0);
	return (struct prod_forecast){
		.reclaimable = { by_pod, by_class, MIN(by_pod, by_class) },
		.peak = { pods_peak, class_peak, MAX(pods_peak, class_peak) },
	};
}
