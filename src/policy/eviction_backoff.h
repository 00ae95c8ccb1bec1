/*
 * Keeps eviction from looping. The scheduler may bind a victim's replacement to the same node at once, so
 * after an eviction replacements are spared for a while, which doubles each time that one has to go as well.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/backoff.h"

struct arrival {
	int64_t at_ns;  /* when the pod came to this node */
	uint64_t owner; /* the same for a pod and its replacements, as far as that can be told */
};

enum {
	EVICTED_OWNERS = 32
};

/* All zeros is the start. */
struct eviction_backoff {
	struct backoff waits;
	int64_t began_ns, until_ns;
	bool relieved; /* the shortage has ended since began_ns, at least for a moment */
	struct arrival evicted[EVICTED_OWNERS]; /* here at_ns is when its pod was evicted */
	size_t count;
};

void eviction_backoff_note_eviction(struct eviction_backoff *backoff, struct arrival victim, int64_t now_ns);

/* Call when no rule needs anything to go. */
void eviction_backoff_note_relief(struct eviction_backoff *backoff);

bool eviction_backoff_lasts(const struct eviction_backoff *backoff, int64_t now_ns);

/* It spares a pod that has come since it began, if the shortage has lasted or the pod's owner has lost one.
 */
bool eviction_backoff_spares(const struct eviction_backoff *backoff, struct arrival pod, int64_t now_ns);

/* Safety comes first: halfway from the threshold to the end, a pod that holds 1% is spared no longer. */
bool eviction_cannot_wait(int64_t threshold_pct, int64_t capacity_bytes, int64_t used_bytes,
                          int64_t pod_bytes);
