#include "policy/disk_space.h"

#include "policy/arith.h"

/* Eviction goes on this far past the margin, as it does for memory. */
#define SLACK_PCT 2

int64_t disk_headroom(struct disk_space space)
{
	return add_saturating(space.left, -amount_pct(space.capacity, space.margin_pct));
}

bool disk_holding_matters(struct disk_space space, int64_t held)
{
	return held > space.capacity / 1000;
}

int64_t disk_release(struct disk_space space, int64_t held)
{
	if (disk_headroom(space) >= 0 || held <= space.left || add_saturating(held, space.left) <= 0)
		return 0;
	int64_t to_clear_margin =
		add_saturating(amount_pct(space.capacity, SLACK_PCT), -disk_headroom(space));
	int64_t to_hold_less_than_is_left = amount_clamp(((__int128)held - space.left + 1) / 2);

	return MIN(to_clear_margin, to_hold_less_than_is_left);
}
