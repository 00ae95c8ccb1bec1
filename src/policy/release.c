#include "policy/release.h"

#include <stdlib.h>

#include "policy/arith.h"

/* Under one core, usage says too little about demand, so batch work counts as busy. */
#define ALWAYS_BUSY_BELOW_MCPU 1000

void cpu_window_add(struct cpu_window *window, int64_t window_s, struct cpu_reading reading)
{
	size_t size = (size_t)MAX(window_s, 1);

	if (window->size != size) {
		cpu_window_clear(window);
		window->ring = xcalloc(size, sizeof(*window->ring));
		window->size = size;
	}
	window->ring[window->next] = reading;
	window->next = (window->next + 1) % size;
	window->count = MIN(window->count + 1, size);
}

void cpu_window_clear(struct cpu_window *window)
{
	free(window->ring);
	*window = (struct cpu_window){ 0 };
}

bool cpu_window_mean(const struct cpu_window *window, struct cpu_reading *mean)
{
	struct cpu_reading sum = { 0 };
	double count = (double)window->count;

	if (window->count == 0 || window->count < window->size / 3)
		return false;
	for (size_t i = 0; i < window->count; i++) {
		sum.node_used += window->ring[i].node_used;
		sum.batch_used += window->ring[i].batch_used;
		sum.batch_request += window->ring[i].batch_request;
		sum.batch_limit += window->ring[i].batch_limit;
	}
	*mean = (struct cpu_reading){ sum.node_used / count, sum.batch_used / count,
		                      sum.batch_request / count, sum.batch_limit / count };
	return true;
}

static double ratio(int64_t pct)
{
	return (double)pct / 100;
}

static int64_t shortfall_mcpu(const struct threshold_settings *settings, struct cpu_reading reading)
{
	if (reading.batch_limit <= 0 || reading.batch_request <= 0)
		return 0;
	bool busy = reading.batch_limit < ALWAYS_BUSY_BELOW_MCPU ||
	            reading.batch_used / reading.batch_limit >= ratio(settings->be_usage_pct);
	double satisfaction = reading.batch_limit / reading.batch_request;
	if (!busy || satisfaction > ratio(settings->satisfaction_lower_pct))
		return 0;
	double gap = ratio(settings->satisfaction_upper_pct) - satisfaction;
	return MAX(amount_from_double(reading.batch_request * gap), 0);
}

int64_t release_by_satisfaction(const struct threshold_settings *settings, struct cpu_reading mean,
                                struct cpu_reading newest, int64_t allocatable_mcpu)
{
	if (settings->satisfaction_lower_pct == UNSET || settings->satisfaction_upper_pct == UNSET)
		return 0;
	if (settings->cpu_evict_policy == EVICT_BY_ALLOCATABLE) {
		if (allocatable_mcpu == UNSET)
			return 0;
		mean.batch_limit = newest.batch_limit = (double)MAX(allocatable_mcpu, 1);
	}
	int64_t by_mean = shortfall_mcpu(settings, mean);
	int64_t by_newest = shortfall_mcpu(settings, newest);
	return MIN(by_mean, by_newest);
}

int64_t release_by_usage(struct band band, int64_t capacity, int64_t used)
{
	if (band.upper_pct == UNSET || capacity <= 0 || used == UNSET)
		return 0;
	int64_t used_pct = amount_clamp((__int128)used * 100 / capacity);
	if (used_pct < band.upper_pct)
		return 0;
	return amount_pct(capacity, add_saturating(used_pct, -band_lower_pct(band)));
}

int64_t release_by_allocatable(struct band band, int64_t allocatable, int64_t requested)
{
	if (band.upper_pct == UNSET || allocatable == UNSET ||
	    (__int128)requested * 100 <= (__int128)allocatable * band.upper_pct)
		return 0;
	return add_saturating(requested, -amount_pct(allocatable, MAX(band_lower_pct(band), 0)));
}

int64_t peak_add(struct peak *peak, int64_t period_s, int64_t value)
{
	int64_t slot_s = MAX((period_s + PEAK_SLOTS - 1) / PEAK_SLOTS, 1);

	if (value == UNSET || slot_s != peak->slot_s)
		*peak = (struct peak){ .slot_s = slot_s };
	if (value == UNSET)
		return UNSET;

	int64_t *slot = &peak->slots[peak->seconds / slot_s % (PEAK_SLOTS + 1)];
	*slot = peak->seconds % slot_s == 0 ? value : MAX(*slot, value);
	if (++peak->seconds < period_s)
		return UNSET;
	for (size_t i = 0; i <= PEAK_SLOTS; i++)
		value = MAX(value, peak->slots[i]);
	return value;
}
