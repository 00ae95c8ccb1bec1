/* How much eviction has to release. Each function returns 0 when nothing need go. */
#pragma once

#include <stddef.h>

#include "policy/settings.h"

/* One second of CPU, or the mean of several, in millicores. */
struct cpu_reading {
	double node_used;
	double batch_used;
	double batch_request;
	double batch_limit; /* what batch work could have used */
};

/* The newest readings, as many as the window has seconds. Zero it to start. */
struct cpu_window {
	struct cpu_reading *ring;
	size_t size;
	size_t count;
	size_t next;
};

/* A change of window_s forgets the earlier readings. */
void cpu_window_add(struct cpu_window *window, int64_t window_s, struct cpu_reading reading);
void cpu_window_clear(struct cpu_window *window);
/* False until the readings cover a third of the window. */
bool cpu_window_mean(const struct cpu_window *window, struct cpu_reading *mean);

/*
 * The batch-cpu requests to release because batch pods get too little of them. Both the mean and
 * the newest reading must call for it. `allocatable_mcpu` stands in for their limits under
 * evictByAllocatable, where UNSET releases nothing.
 */
int64_t release_by_satisfaction(const struct threshold_settings *settings, struct cpu_reading mean,
                                struct cpu_reading newest, int64_t allocatable_mcpu);

/* The usage to release because the node's, in whole percent, has reached the band's top. */
int64_t release_by_usage(struct band band, int64_t capacity, int64_t used);

/* The requests to release because they exceed the band's top, as a share of allocatable. */
int64_t release_by_allocatable(struct band band, int64_t allocatable, int64_t requested);

#define PEAK_SLOTS 8

/* The highest value of a recent period. Zero it to start. */
struct peak {
	int64_t slots[PEAK_SLOTS + 1];
	int64_t slot_s;
	int64_t seconds;
};

/*
 * Takes one second's value and returns the highest of at least the last period_s. UNSET until it
 * has seen that long; an UNSET value or another period starts it again.
 */
int64_t peak_add(struct peak *peak, int64_t period_s, int64_t value);
