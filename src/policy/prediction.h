/*
 * Peak prediction, by koordlet's formulas: how much the pods of priority class prod will use at their peak,
 * and so how much of their requests can be lent to the mid tier.
 */
#pragma once

#include "policy/daily.h"
#include "policy/histogram.h"
#include "policy/prediction_settings.h"

enum {
	RECENT_HIGHEST = 8
};

/* The seconds since the last training. A 90th percentile of up to 70 needs only the highest few. */
struct recent_usage {
	int64_t highest[AMOUNTS][RECENT_HIGHEST]; /* in falling order */
	int64_t seconds;
};

/* Adds one second, unless an amount is UNSET. */
void recent_usage_add(struct recent_usage *recent, const int64_t used[AMOUNTS]);
/* Gives the 90th percentile and starts again. Returns how many seconds that was of, which may be none. */
int64_t recent_usage_take(struct recent_usage *recent, int64_t p90[AMOUNTS]);

/* What a pod, a priority class, the system or the node has used. All zeros is the start. */
struct usage_model {
	struct histogram of[AMOUNTS];
	int64_t watched_s; /* how many seconds went into it */
};

/* Fades the earlier samples by `seconds`, and adds one that stands for that time. */
void usage_model_train(struct usage_model *model, const struct prediction_settings *settings,
                       const int64_t used[AMOUNTS], int64_t seconds);
/* The 95th percentile of CPU or the 98th of memory, with no margin. UNSET before any training. */
int64_t usage_model_peak(const struct usage_model *model, enum amount resource);
/* It has watched for the whole of the cold start. */
bool usage_model_is_warm(const struct usage_model *model, const struct prediction_settings *settings);
void usage_model_clear(struct usage_model *model);

/* How much more than `used_bytes` the work that the model and the curve are of is expected to use. */
int64_t expected_rise_bytes(const struct prediction_settings *settings, const struct usage_model *model,
                            const struct daily_curve *curve, int64_t unix_s, int64_t used_bytes);

/* Sums over the prod pods, for one resource. Start them at 0 and call prod_add_pod(). */
struct prod_sums {
	int64_t request;
	int64_t peak;        /* of the pods that have one */
	int64_t reclaimable; /* what those request above their peaks */
	int64_t unpredicted; /* what the others request */
};

/* `peak` is the pod's usage_model_peak(), or UNSET while its model is cold. */
void prod_add_pod(struct prod_sums *sums, const struct prediction_settings *settings, int64_t request,
                  int64_t peak);

enum estimate {
	ESTIMATE_BY_POD,
	ESTIMATE_BY_CLASS,
	ESTIMATE_CAUTIOUS, /* the lower reclaimable amount and the higher peak of the two */
	ESTIMATES,
};

struct prod_forecast {
	int64_t reclaimable[ESTIMATES], peak[ESTIMATES];
};

/* `class_peak` is the sum of the peaks of the prod class and the system. */
struct prod_forecast prod_predict(const struct prod_sums *sums, const struct prediction_settings *settings,
                                  int64_t class_peak, int64_t allocatable);
