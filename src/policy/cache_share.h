/* A resctrl group's share of the last-level cache and of memory bandwidth, as its schemata file has them. */
#pragma once

#include "base/buf.h"
#include "policy/qos_settings.h"

enum {
	CACHE_DOMAINS_MAX = 64
};

/* From resctrl's info directory. */
struct cache_hardware {
	int ways, min_ways;
	int64_t bandwidth_step, min_bandwidth;
	bool amd; /* bandwidth is in eighths of a GB/s, not in percent */
};

/* For each cache, by its id. */
struct cache_share {
	struct {
		uint8_t start_pct, end_pct, bandwidth_pct;
	} of[CACHE_DOMAINS_MAX];
};

struct cache_share cache_share_of(const struct resctrl_qos *qos);

/* Narrows `share` to what the annotation node.koordinator.sh/resctrl asks for. It is untouched on failure. */
int cache_share_narrow(struct cache_share *share, struct str annotation, struct err *err);

/* Appends what must be written to a group's schemata, which now reads `schemata`: nothing if it is right. */
int schemata_changes(struct str schemata, const struct cache_hardware *hardware,
                     const struct cache_share *share, struct buf *out, struct err *err);
