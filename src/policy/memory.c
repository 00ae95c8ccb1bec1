#include "policy/memory.h"

#include <stdlib.h>

#include "policy/arith.h"

#define MIB (INT64_C(1) << 20)

/* About 4 GiB/s. Faster growth is seen later, in proportion. */
#define FAST_FILL_BYTES_PER_MS (4 * MIB)
#define MIN_LOOK_MS 50
#define MAX_LOOK_MS 1000

/* Covers what a pod can allocate between our reading of its charge and our write. */
#define CAP_MARGIN_BYTES (128 * MIB)

int64_t memory_threshold_bytes(int64_t capacity_bytes, int64_t pct)
{
	return amount_clamp(((__int128)capacity_bytes * pct + 99) / 100);
}

int64_t memory_look_again_ms(int64_t headroom_bytes)
{
	return CLAMP(headroom_bytes / FAST_FILL_BYTES_PER_MS, MIN_LOOK_MS, MAX_LOOK_MS);
}

int64_t memory_cap_bytes(const struct memory_cap_input *in)
{
	if (in->cap_pct == 0)
		return NO_LIMIT;
	if (in->node_used_bytes == UNSET || in->pod_charged_bytes == UNSET)
		return in->current_bytes;

	/* Reaching the cap kills, so it stays clear of the threshold where eviction asks first. */
	int64_t ceiling_pct = MAX(in->cap_pct, (MAX(in->evict_pct, 0) + 100 + 1) / 2);
	int64_t free_bytes = amount_pct(in->capacity_bytes, ceiling_pct) - in->node_used_bytes;
	/* Page cache that the pod is charged for gives way to its growth, so it needs no room. */
	int64_t cap_bytes = add_saturating(in->pod_used_bytes, MAX(free_bytes, 0));
	int64_t least_bytes = add_saturating(in->pod_charged_bytes, CAP_MARGIN_BYTES);

	/* The margin never raises a cap, or a pod would creep up by one margin a second. */
	least_bytes = MIN(least_bytes, in->current_bytes);
	if (cap_bytes <= least_bytes && least_bytes == in->current_bytes)
		return in->current_bytes;
	cap_bytes = MAX(cap_bytes, least_bytes) / MIB * MIB;

	int64_t dead_band_bytes = MAX(free_bytes / 8, MIB);
	if (in->current_bytes != NO_LIMIT && llabs(cap_bytes - in->current_bytes) <= dead_band_bytes)
		return in->current_bytes;
	return cap_bytes;
}
