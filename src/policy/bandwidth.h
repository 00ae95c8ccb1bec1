/* How much of a link batch pods may use, in one direction. Rates are in bits a second. */
#pragma once

#include "policy/qos_settings.h"

enum direction {
	EGRESS, /* out of the pod */
	INGRESS,
	DIRECTIONS,
};

extern const char *const direction_names[DIRECTIONS];

/* No link, ceiling or pod's limit counts as less, so that a pod's queue empties in about a second. */
#define LEAST_RATE_BPS INT64_C(1000000)
/* Nor as more. */
#define MOST_RATE_BPS INT64_C(8000000000000)

struct bandwidth_bounds {
	int64_t link_bps;
	int64_t threshold_bps; /* for services and batch pods together */
	int64_t floor_bps, ceiling_bps;
};

struct bandwidth_bounds bandwidth_bounds(const struct network_qos *qos, enum direction direction,
                                         int64_t link_bps, int64_t threshold_pct);

/* Counters of bytes. */
struct traffic_sample {
	int64_t at_ns;
	int64_t link_bytes, batch_bytes;
};

/* All zeros is a meter that has seen nothing. */
struct traffic_meter {
	struct traffic_sample last;
	bool measured;
	int64_t services_bps; /* all that is not batch traffic, in the last interval */
	int64_t peak_bps;     /* the most of that lately; it halves in a second */
};

void traffic_meter_add(struct traffic_meter *meter, const struct bandwidth_bounds *bounds,
                       struct traffic_sample sample);

/* `current_bps` is the rate in force, or 0. It stays while nothing is measured, or little would change. */
int64_t bandwidth_budget_bps(const struct traffic_meter *meter, const struct bandwidth_bounds *bounds,
                             int64_t current_bps);

/* The most that batch pods may put on the link in one go, which a service's packet may then wait behind. */
int64_t bandwidth_burst_bytes(int64_t link_bps, int64_t mtu_bytes);
/* The length of a pod's queue at this rate. */
int64_t bandwidth_queue_bytes(int64_t rate_bps);
#define MOST_QUEUE_BYTES (INT64_C(4) << 20)
