/*
 * A histogram of CPU or memory usage whose old samples fade. Its buckets are koordlet's: the first is 25m or
 * 5 MiB wide, and each is 5% wider than the one before, up to 1024 cores or 2 TiB.
 */
#pragma once

#include <stdbool.h>

#include "model/amount.h"

/* All zeros is empty. Only the buckets from the lowest in use to the highest take memory. */
struct histogram {
	float *weights;
	uint16_t first, count;
};

int histogram_buckets(enum amount resource);
/* The bucket of an amount in millicores or bytes. */
int histogram_bucket(enum amount resource, int64_t amount);

void histogram_add(struct histogram *histogram, int bucket, double weight);
/* Multiplies every weight, and forgets those at either end that no longer matter. */
void histogram_fade(struct histogram *histogram, double factor);
double histogram_weight(const struct histogram *histogram);

/* The upper end of the bucket that `share` of the weight lies in or below. UNSET if it is empty. */
int64_t histogram_percentile(const struct histogram *histogram, enum amount resource, double share);

void histogram_clear(struct histogram *histogram);
