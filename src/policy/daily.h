/*
 * The daily curve of the memory that is not batch work's. A histogram says how high usage goes, and this says
 * when: the batch offer can then be generous at night, and shrink before the morning.
 */
#pragma once

#include <stdint.h>

enum {
	DAILY_SLOT_S = 15 * 60,
	DAILY_SLOTS_A_DAY = 96,
	DAILY_SLOTS = 8 * DAILY_SLOTS_A_DAY, /* a week ago is still there while today is written */
};

/*
 * The highest usage in each quarter of an hour, in MiB rounded up; 0 where it is not known. The wall clock
 * picks the slot. One that the agent missed keeps what it had, which is of the same time on an older day.
 * All zeros is the start.
 */
struct daily_curve {
	uint32_t mib[DAILY_SLOTS];
	int64_t newest; /* the quarter of an hour last written, counted from 1970 */
};

void daily_curve_add(struct daily_curve *curve, int64_t unix_s, int64_t used_bytes);

/* How far usage rose within `ahead_s` of this time, yesterday or a week ago, whichever is more. */
int64_t daily_curve_rise_bytes(const struct daily_curve *curve, int64_t unix_s, int64_t ahead_s);
