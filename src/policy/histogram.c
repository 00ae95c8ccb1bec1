#include "policy/histogram.h"

#include <math.h>

#include "policy/arith.h"

#define GROWTH 1.05
/* A sample starts with a weight of 1, and reaches this after 13 half-lives. */
#define LEAST_WEIGHT 1e-4

static const struct {
	double first_width;
	int buckets;
} scales[AMOUNTS] = { [AMOUNT_CPU] = { 25, 158 }, [AMOUNT_MEMORY] = { 5 << 20, 205 } };

int histogram_buckets(enum amount resource)
{
	return scales[resource].buckets;
}

int histogram_bucket(enum amount resource, int64_t amount)
{
	double widths = (double)MAX(amount, 0) / scales[resource].first_width;
	int bucket = (int)(log(1 + widths * (GROWTH - 1)) / log(GROWTH));

	return MIN(bucket, scales[resource].buckets - 1);
}

static int64_t lower_end(enum amount resource, int bucket)
{
	return amount_from_double(scales[resource].first_width * (pow(GROWTH, bucket) - 1) / (GROWTH - 1));
}

/* Makes it span the buckets from `first` up to, but without, `end`. */
static void span(struct histogram *histogram, int first, int end)
{
	struct histogram old = *histogram;

	if (first == old.first && end - first == old.count)
		return;
	*histogram = (struct histogram){ 0 };
	if (first < end)
		*histogram = (struct histogram){ xcalloc((size_t)(end - first), sizeof(float)),
			                         (uint16_t)first, (uint16_t)(end - first) };
	for (int bucket = MAX(first, old.first); bucket < MIN(end, old.first + old.count); bucket++)
		histogram->weights[bucket - first] = old.weights[bucket - old.first];
	free(old.weights);
}

void histogram_add(struct histogram *histogram, int bucket, double weight)
{
	if (!histogram->count)
		span(histogram, bucket, bucket + 1);
	else
		span(histogram, MIN(bucket, histogram->first),
		     MAX(bucket + 1, histogram->first + histogram->count));
	histogram->weights[bucket - histogram->first] += (float)weight;
}

void histogram_fade(struct histogram *histogram, double factor)
{
	int low = 0, high = histogram->count;

	for (int i = 0; i < histogram->count; i++) {
		double weight = histogram->weights[i] * factor;

		histogram->weights[i] = weight < LEAST_WEIGHT ? 0 : (float)weight;
	}
	while (low < high && histogram->weights[low] == 0)
		low++;
	while (low < high && histogram->weights[high - 1] == 0)
		high--;
	span(histogram, histogram->first + low, histogram->first + high);
}

double histogram_weight(const struct histogram *histogram)
{
	double sum = 0;

	for (int i = 0; i < histogram->count; i++)
		sum += histogram->weights[i];
	return sum;
}

int64_t histogram_percentile(const struct histogram *histogram, enum amount resource, double share)
{
	double wanted = share * histogram_weight(histogram), sum = 0;
	int passed = 0;

	if (wanted <= 0)
		return UNSET;
	while (passed < histogram->count && sum < wanted)
		sum += histogram->weights[passed++];
	/* The last bucket has no upper end. */
	return lower_end(resource, MIN(histogram->first + passed, scales[resource].buckets - 1));
}

void histogram_clear(struct histogram *histogram)
{
	free(histogram->weights);
	*histogram = (struct histogram){ 0 };
}
