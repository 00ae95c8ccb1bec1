/* Rules for watching a host's memory and for bounding batch work that set no limit. */
#pragma once

#include "policy/settings.h"

/* The least usage that counts as pct percent of capacity. */
int64_t memory_threshold_bytes(int64_t capacity_bytes, int64_t pct);

/*
 * How long a watcher may sleep when usage is headroom_bytes short of its threshold (negative:
 * past it): from 50 ms when close, to 1 s when several GiB away.
 */
int64_t memory_look_again_ms(int64_t headroom_bytes);

struct memory_cap_input {
	int64_t cap_pct;   /* gleaner.memoryCapPercent; 0 is off */
	int64_t evict_pct; /* memoryEvictThresholdPercent */
	int64_t capacity_bytes;
	int64_t node_used_bytes;   /* MemTotal - MemAvailable, or UNSET */
	int64_t pod_used_bytes;    /* what reclaim cannot free; 0 if not sampled yet */
	int64_t pod_charged_bytes; /* memory.current or memory.usage_in_bytes, or UNSET */
	int64_t current_bytes;     /* the pod's limit now, or NO_LIMIT */
};

/*
 * The limit for the pod cgroup of a batch pod that has no memory limit: room to grow until the
 * node is cap_pct full. Never below what the pod is charged. Returns current_bytes when no write
 * is needed or a reading is unknown. Read pod_charged_bytes afresh before lowering a limit.
 */
int64_t memory_cap_bytes(const struct memory_cap_input *in);
