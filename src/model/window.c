#include "model/window.h"

#include "base/mem.h"

const char *const window_statistic_names[WINDOW_STATISTICS] = { "avg", "p50", "p90", "p95", "p99" };
static const size_t percents[WINDOW_STATISTICS] = { 0, 50, 90, 95, 99 };

struct window_sample {
	uint32_t at_s;
	int32_t compute;
	int64_t bytes;
};

static uint32_t divide_up(uint32_t a, uint32_t b)
{
	return a / b + (a % b != 0);
}

static void load_add(struct load *sum, struct load load)
{
	sum->compute = add_saturating(sum->compute, load.compute);
	sum->bytes = add_saturating(sum->bytes, load.bytes);
}

void window_mean_add(struct window_mean *mean, uint32_t span_s, uint32_t now_s, struct load load)
{
	uint32_t at = mean->newest;

	if (!mean->counts[at] || now_s - mean->opened_s[at] >= divide_up(span_s, MEAN_BUCKETS)) {
		at = mean->newest = (at + 1) % MEAN_BUCKETS;
		mean->sums[at] = (struct load){ 0 };
		mean->counts[at] = 0;
		mean->opened_s[at] = now_s;
	}
	load_add(&mean->sums[at], load);
	mean->counts[at]++;
}

bool window_mean_get(const struct window_mean *mean, uint32_t span_s, uint32_t now_s, struct load *out)
{
	struct load sum = { 0 };
	int64_t count = 0;

	for (int i = 0; i < MEAN_BUCKETS; i++) {
		if (now_s - mean->opened_s[i] < span_s) {
			load_add(&sum, mean->sums[i]);
			count += mean->counts[i];
		}
	}
	if (count == 0)
		return false;
	*out = (struct load){ sum.compute / count, sum.bytes / count };
	return true;
}

struct window_samples window_samples_new(uint32_t span_s, uint32_t period_s)
{
	uint32_t step_s = MAX(period_s, divide_up(span_s, WINDOW_MAX_SAMPLES));
	uint32_t capacity = MAX(1, divide_up(span_s, step_s));

	return (struct window_samples){
		.span_s = span_s,
		.step_s = step_s,
		.capacity = capacity,
		.ring = xcalloc(capacity, sizeof(struct window_sample)),
	};
}

void window_samples_free(struct window_samples *samples)
{
	free(samples->ring);
	*samples = (struct window_samples){ 0 };
}

void window_samples_add(struct window_samples *samples, uint32_t now_s, struct load load)
{
	const struct window_sample *last =
		&samples->ring[(samples->next + samples->capacity - 1) % samples->capacity];

	/* Two one-second ticks can fall in the same second; both count. */
	if (samples->count && samples->step_s > 1 && now_s / samples->step_s == last->at_s / samples->step_s)
		return;
	samples->ring[samples->next] =
		(struct window_sample){ now_s, (int32_t)MIN(load.compute, INT32_MAX), load.bytes };
	samples->next = (samples->next + 1) % samples->capacity;
	samples->count = MIN(samples->count + 1, samples->capacity);
}

static int compare_int64(const void *a, const void *b)
{
	return COMPARE(*(const int64_t *)a, *(const int64_t *)b);
}

bool window_samples_summarise(const struct window_samples *samples, uint32_t now_s,
                              struct load out[WINDOW_STATISTICS])
{
	AUTO_FREE int64_t *compute = xcalloc(samples->capacity, sizeof(*compute));
	AUTO_FREE int64_t *bytes = xcalloc(samples->capacity, sizeof(*bytes));
	uint32_t first_s = UINT32_MAX, last_s = 0;
	struct load sum = { 0 };
	size_t count = 0;

	for (uint32_t i = 0; i < samples->count; i++) {
		const struct window_sample *sample = &samples->ring[i];
		if (now_s - sample->at_s >= samples->span_s)
			continue;
		first_s = MIN(first_s, sample->at_s);
		last_s = MAX(last_s, sample->at_s);
		load_add(&sum, (struct load){ sample->compute, sample->bytes });
		compute[count] = sample->compute;
		bytes[count++] = sample->bytes;
	}
	if (count == 0 || last_s - first_s < divide_up(samples->span_s, 2))
		return false;

	qsort(compute, count, sizeof(*compute), compare_int64);
	qsort(bytes, count, sizeof(*bytes), compare_int64);
	out[WINDOW_AVG] = (struct load){ sum.compute / (int64_t)count, sum.bytes / (int64_t)count };
	for (int statistic = WINDOW_P50; statistic < WINDOW_STATISTICS; statistic++) {
		size_t rank = MAX(1, count * percents[statistic] / 100);
		out[statistic] = (struct load){ compute[rank - 1], bytes[rank - 1] };
	}
	return true;
}
