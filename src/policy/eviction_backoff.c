#include "policy/eviction_backoff.h"

#include "base/timestamp.h"
#include "policy/memory.h"

#define FIRST_NS (10 * NS_PER_S)
#define LONGEST_NS (600 * NS_PER_S)
/* Longer than the longest wait, so that a loop at that pace is still seen as one. */
#define REMEMBER_NS (2 * LONGEST_NS)

static bool is_replacement(const struct eviction_backoff *backoff, struct arrival pod, int64_t now_ns)
{
	if (!backoff->count || pod.at_ns < backoff->began_ns)
		return false;
	for (size_t i = 0; i < backoff->count && i < EVICTED_OWNERS; i++)
		if (backoff->evicted[i].owner == pod.owner &&
		    now_ns - backoff->evicted[i].at_ns < REMEMBER_NS)
			return true;
	return !backoff->relieved;
}

void eviction_backoff_note_eviction(struct eviction_backoff *backoff, struct arrival victim, int64_t now_ns)
{
	if (!eviction_backoff_lasts(backoff, now_ns)) {
		bool loops = is_replacement(backoff, victim, now_ns);

		if (now_ns - backoff->until_ns >= LONGEST_NS)
			backoff->waits = (struct backoff){ 0 };
		backoff->until_ns =
			now_ns + (loops ? backoff_next(&backoff->waits, 2 * FIRST_NS, LONGEST_NS) : FIRST_NS);
		backoff->began_ns = now_ns;
		backoff->relieved = false;
	}
	backoff->evicted[backoff->count++ % EVICTED_OWNERS] = (struct arrival){ now_ns, victim.owner };
}

void eviction_backoff_note_relief(struct eviction_backoff *backoff)
{
	backoff->relieved = true;
}

bool eviction_backoff_lasts(const struct eviction_backoff *backoff, int64_t now_ns)
{
	return now_ns < backoff->until_ns;
}

bool eviction_backoff_spares(const struct eviction_backoff *backoff, struct arrival pod, int64_t now_ns)
{
	return eviction_backoff_lasts(backoff, now_ns) && is_replacement(backoff, pod, now_ns);
}

bool eviction_cannot_wait(int64_t threshold_pct, int64_t capacity_bytes, int64_t used_bytes,
                          int64_t pod_bytes)
{
	return used_bytes >= memory_threshold_bytes(capacity_bytes, (threshold_pct + 100) / 2) &&
	       pod_bytes >= capacity_bytes / 100;
}
