#include "agent/predict/koordlet_checkpoint.h"

#include <math.h>

#include "base/timestamp.h"

/* How full a histogram is said to be at most, where 1 takes for ever: ten half-lives' worth. */
#define FULLEST 0.999

static bool time_at(const json_t *object, const char *key, int64_t *unix_s)
{
	return timestamp_parse(str_of(json_string_value(json_object_get(object, key))), unix_s);
}

/* The buckets hold shares of totalWeight, in which a sample taken at referenceTimestamp weighs 1. */
static bool read_histogram(const json_t *stored, const struct prediction_settings *settings,
                           enum amount resource, int64_t saved_s, struct usage_model *model)
{
	struct histogram *histogram = &model->of[resource];
	double half_life_s = (double)settings->half_life_s[resource];
	double total = json_number_value(json_object_get(stored, "totalWeight"));
	int64_t reference_s = 0, bucket = 0;
	const char *key;
	json_t *share;

	if (!time_at(stored, "referenceTimestamp", &reference_s) || total <= 0)
		return false;
	json_object_foreach (json_object_get(stored, "bucketWeights"), key, share) {
		if (!str_to_int(str_of(key), &bucket) || bucket < 0 ||
		    bucket >= histogram_buckets(resource) || json_number_value(share) < 1 ||
		    json_number_value(share) > UINT32_MAX)
			return false;
		histogram_add(histogram, (int)bucket, json_number_value(share));
	}
	if (!histogram->count)
		return false;

	/* It does not say for how long it has watched, but its weight nears a known limit at a known rate. */
	double limit = 1 / (1 - exp2(-(double)settings->training_s / half_life_s));
	double fullness = MIN(total * exp2((double)(reference_s - saved_s) / half_life_s) / limit, FULLEST);
	histogram_fade(histogram, fullness * limit / histogram_weight(histogram));
	model->watched_s = MIN(model->watched_s, (int64_t)(-half_life_s * log2(1 - fullness)));
	return histogram->count;
}

bool koordlet_checkpoint_parse(struct str text, const struct prediction_settings *settings, int64_t unix_s,
                               struct usage_model *model)
{
	/* Go writes weights of up to 1e21 as integers, which no integer type holds. */
	json_auto_t *stored = json_loadb(text.at, text.len, JSON_DECODE_INT_AS_REAL, NULL);
	int64_t saved_s = 0;

	model->watched_s = INT64_MAX;
	if (!time_at(stored, "LastUpdated", &saved_s) ||
	    !read_histogram(json_object_get(stored, "CPU"), settings, AMOUNT_CPU, saved_s, model) ||
	    !read_histogram(json_object_get(stored, "Memory"), settings, AMOUNT_MEMORY, saved_s, model)) {
		usage_model_clear(model);
		return false;
	}
	history_resume_model(model, saved_s, unix_s);
	return true;
}
