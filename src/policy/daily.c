#include "policy/daily.h"

#include "base/mem.h"

#define MIB (INT64_C(1) << 20)

static size_t slot_of(int64_t quarter)
{
	return (size_t)((quarter % DAILY_SLOTS + DAILY_SLOTS) % DAILY_SLOTS);
}

void daily_curve_add(struct daily_curve *curve, int64_t unix_s, int64_t used_bytes)
{
	int64_t quarter = unix_s / DAILY_SLOT_S;
	uint32_t *slot = &curve->mib[slot_of(quarter)];
	uint32_t mib = (uint32_t)CLAMP((used_bytes - 1) / MIB + 1, 1, UINT32_MAX);

	*slot = quarter == curve->newest ? MAX(*slot, mib) : mib;
	curve->newest = quarter;
}

/* The rise, and not the level, carries over to today: services come and go. */
static int64_t rise_mib(const struct daily_curve *curve, int64_t first, int64_t last)
{
	/* The first quarter's own highest value may hold the rise already, so the one before counts too. */
	int64_t base = curve->mib[slot_of(first - 1)], highest = 0;

	for (int64_t quarter = first; quarter <= last; quarter++) {
		int64_t mib = curve->mib[slot_of(quarter)];

		if (!base || (quarter == first && mib))
			base = MIN(base ?: mib, mib);
		highest = MAX(highest, mib);
	}
	return MAX(highest - base, 0);
}

int64_t daily_curve_rise_bytes(const struct daily_curve *curve, int64_t unix_s, int64_t ahead_s)
{
	static const int days_ago[] = { 1, 7 };
	int64_t first = unix_s / DAILY_SLOT_S, last = (unix_s + ahead_s) / DAILY_SLOT_S, mib = 0;

	for (size_t i = 0; ahead_s > 0 && i < ARRAY_LEN(days_ago); i++) {
		int64_t back = (int64_t)days_ago[i] * DAILY_SLOTS_A_DAY;

		mib = MAX(mib, rise_mib(curve, first - back, last - back));
	}
	return mib * MIB;
}
