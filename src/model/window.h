/* Means and percentiles of recent use, in memory that does not grow with time. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Millicores and bytes; for a GPU, percent and bytes. Neither is negative. */
struct load {
	int64_t compute;
	int64_t bytes;
};

#define MEAN_BUCKETS 20

/* A mean over the last 95 to 100% of a span. Start from {0}. Times are seconds of a monotonic clock. */
struct window_mean {
	struct load sums[MEAN_BUCKETS];
	uint32_t counts[MEAN_BUCKETS];
	uint32_t opened_s[MEAN_BUCKETS];
	uint32_t newest;
};

/* The span may change from call to call. */
void window_mean_add(struct window_mean *mean, uint32_t span_s, uint32_t now_s, struct load load);

/* False when no sample is that recent. */
bool window_mean_get(const struct window_mean *mean, uint32_t span_s, uint32_t now_s, struct load *out);

#define WINDOW_MAX_SAMPLES 1800

/* The samples of one span: all of them, or evenly spaced ones if there would be more than the limit. */
struct window_samples {
	uint32_t span_s, step_s;
	struct window_sample *ring;
	uint32_t capacity, count, next;
};

/* `period_s` is the usual time between samples. */
struct window_samples window_samples_new(uint32_t span_s, uint32_t period_s);
void window_samples_free(struct window_samples *samples);
void window_samples_add(struct window_samples *samples, uint32_t now_s, struct load load);

enum window_statistic {
	WINDOW_AVG,
	WINDOW_P50,
	WINDOW_P90,
	WINDOW_P95,
	WINDOW_P99,
	WINDOW_STATISTICS
};
extern const char *const window_statistic_names[WINDOW_STATISTICS];

/* False until the samples cover half of the span. */
bool window_samples_summarise(const struct window_samples *samples, uint32_t now_s,
                              struct load out[WINDOW_STATISTICS]);
