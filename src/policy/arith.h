/* Arithmetic on amounts that pods' authors choose, and so may be as large as 2^63-1. */
#pragma once

#include "base/mem.h"

static inline int64_t amount_clamp(__int128 value)
{
	return value > INT64_MAX ? INT64_MAX : value < -INT64_MAX ? -INT64_MAX : (int64_t)value;
}

/* amount * pct / 100, truncated. */
static inline int64_t amount_pct(int64_t amount, int64_t pct)
{
	return amount_clamp((__int128)amount * pct / 100);
}

/* Truncates. Koordinator computes some terms in doubles, and we match it to the last unit. */
static inline int64_t amount_from_double(double value)
{
	return value >= 0x1p63 ? INT64_MAX : value <= -0x1p63 ? -INT64_MAX : (int64_t)value;
}
